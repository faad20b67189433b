"""Checks whether ROS 2 is installed, without importing it."""

from importlib.util import find_spec

from fire_common.errors import FireError

ROS_PACKAGES = ("rclpy", "vision_msgs", "tf2_msgs", "fire_msgs")
ROS_REMEDY = "run `make setup` in a clone and use its .venv/bin/fire, or source a colcon workspace with this project"


def find_missing_ros_packages() -> list[str]:
    """Return the entries of `ROS_PACKAGES` that cannot be imported."""
    return [name for name in ROS_PACKAGES if not find_spec(name)]


def require_ros() -> None:
    """Raise FireError, naming the missing packages, unless ROS 2 is available."""
    if missing_packages := find_missing_ros_packages():
        raise FireError(f"this command needs ROS 2, and {', '.join(missing_packages)} cannot be imported: {ROS_REMEDY}")
