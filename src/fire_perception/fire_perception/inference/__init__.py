"""Flame and smoke detection in color images."""
