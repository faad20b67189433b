"""Data types, geometry, settings, I/O and ROS node base classes for fire perception."""
