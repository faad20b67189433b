# Keeps Nav2 out of burning areas, and releases each area when its incident clears. Merge it into your own parameters.
# It is checked against the source of Nav2's KeepoutFilter from Humble on, but has not been run with Nav2.
# Start nav2_map_server's costmap_filter_info_server under the name below, and add it to a lifecycle manager.
# No map_server is needed for the mask. Filters are not inflated: add the robot's radius to `hazard_margin_m`.
fire_filter_info_server:
  ros__parameters:
    type: 0  # keep-out
    filter_info_topic: /fire/keepout_filter_info
    mask_topic: /fire/keepout_mask
    base: 0.0
    multiplier: 1.0

global_costmap:
  global_costmap:
    ros__parameters:
      filters: [fire_filter]
      fire_filter:
        plugin: nav2_costmap_2d::KeepoutFilter
        filter_info_topic: /fire/keepout_filter_info

local_costmap:
  local_costmap:
    ros__parameters:
      filters: [fire_filter]
      fire_filter:
        plugin: nav2_costmap_2d::KeepoutFilter
        filter_info_topic: /fire/keepout_filter_info
