"""Thermal camera driver, hotspot detector and known heat sources."""
