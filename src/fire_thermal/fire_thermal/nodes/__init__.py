"""The ROS side of the thermal package."""
