<?xml version="1.0"?>
<package format="3">
  <name>fire_simulation</name>
  <version>0.1.0</version>
  <description>Simulated color and thermal scenes with ground truth, for fire perception.</description>
  <maintainer email="maintainers@users.noreply.fireperception.example">Fire perception maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>fire_common</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
