"""Runs recordings through the whole pipeline without ROS."""
