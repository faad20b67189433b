<?xml version="1.0"?>
<package format="3">
  <name>fire_common</name>
  <version>0.1.0</version>
  <description>Frames, boxes, geometry, settings and node base classes for fire perception.</description>
  <maintainer email="maintainers@users.noreply.fireperception.example">Fire perception maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>fire_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <!-- `make setup` installs the other Python libraries from pyproject.toml. Ubuntu's are missing or too old. -->
  <exec_depend>python3-venv</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
