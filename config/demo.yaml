# The simulated scene of `fire demo` and demo.launch.py.
/**/camera_driver:
  ros__parameters:
    source: sim:growing_fire
/**/thermal_driver:
  ros__parameters:
    source: sim:growing_fire
/**/fusion:
  ros__parameters:
    # Registers the two simulated cameras.
    homography: [3.344, 0.0, 52.45, 0.0, 3.344, -8.66, 0.0, 0.0, 1.0]
    # The robot is parked, so a position needs the height of the pallets.
    use_ground_plane: true
    ground_z_m: 0.2
    ground_error_m: 0.05
