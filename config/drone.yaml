# A drone above open ground. `map` is the east-north-up frame of MAVROS, with its origin at the take-off point.
/**/camera_driver:
  ros__parameters:
    width_px: 1920
    height_px: 1080
/**/flame_detector:
  ros__parameters:
    tiles_per_frame: 8
/**/smoke_detector:
  ros__parameters:
    tiles_per_frame: 8
/**/hotspot_detector:
  ros__parameters:
    mavros_namespace: mavros
/**/fusion:
  ros__parameters:
    nearest_m: 10.0
    use_ground_plane: true
    pose_error_m: 0.3
    enu_frame: map
    mavros_namespace: mavros
