<?xml version="1.0"?>
<package format="3">
  <name>fire_thermal</name>
  <version>0.1.0</version>
  <description>Thermal camera driver, hotspot detector and known heat sources.</description>
  <maintainer email="maintainers@users.noreply.fireperception.example">Fire perception maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>fire_common</exec_depend>
  <exec_depend>fire_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
