"""Fusion of flame, smoke and heat evidence into incidents and a status."""
