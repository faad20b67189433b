<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's stock shared-memory segment holds 512 KiB, less than one frame. This one holds a 4K frame. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_frames</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_frames" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_frames</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
