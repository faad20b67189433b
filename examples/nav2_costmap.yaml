# Marks burning areas as obstacles in Nav2. Merge it into your own costmaps; it has not been run with Nav2.
# The layer is separate so that a lidar, which does not detect flames, cannot clear its cells.
# They stay marked until the costmap is cleared, as by Nav2's clear_entirely services or its recovery behaviors.
# Nav2 filters heights twice, per source and per layer, and both minimums default to 0.
global_costmap:
  global_costmap:
    ros__parameters:
      plugins: [static_layer, obstacle_layer, fire_layer, inflation_layer]
      fire_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        footprint_clearing_enabled: false
        min_obstacle_height: -3.0
        max_obstacle_height: 3.0
        observation_sources: fire
        fire:
          topic: /fire/hazards
          data_type: PointCloud2
          sensor_frame: base_link  # the cloud is in `map`, so ranges would otherwise be measured from its origin
          marking: true
          clearing: false
          obstacle_max_range: 100.0
          min_obstacle_height: -3.0
          max_obstacle_height: 3.0

# The controller reads this one. Its layer repeats the one above, because ROS params files do not support YAML aliases.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [voxel_layer, fire_layer, inflation_layer]
      fire_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        footprint_clearing_enabled: false
        min_obstacle_height: -3.0
        max_obstacle_height: 3.0
        observation_sources: fire
        fire:
          topic: /fire/hazards
          data_type: PointCloud2
          sensor_frame: base_link
          marking: true
          clearing: false
          obstacle_max_range: 100.0
          min_obstacle_height: -3.0
          max_obstacle_height: 3.0
