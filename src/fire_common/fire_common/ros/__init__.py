"""Node base classes and message conversion: the only subpackage of `fire_common` that imports ROS."""
