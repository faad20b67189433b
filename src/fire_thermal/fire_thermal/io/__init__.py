"""Radiometric files and thermal camera sources."""
