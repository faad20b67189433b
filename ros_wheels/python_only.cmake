# Loaded through CMAKE_PROJECT_INCLUDE. Omits the C++ type support, which rclpy does not use and which is half the build.
macro(remove_cpp_type_support variable access)
  if("${access}" STREQUAL "MODIFIED_ACCESS")
    list(FILTER ${variable} EXCLUDE REGEX "^rosidl_typesupport(_[a-z]+)?_cpp:")
  endif()
endmacro()
variable_watch(AMENT_EXTENSIONS_rosidl_generate_idl_interfaces remove_cpp_type_support)
