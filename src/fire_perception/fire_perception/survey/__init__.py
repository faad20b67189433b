"""Drone flights: camera poses from DJI files, the terrain, surveys of stills, and the map of burning ground."""
