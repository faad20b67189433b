# A battery-powered patrol robot: inference runs at 5 Hz until there is a detection.
/**/flame_detector:
  ros__parameters:
    idle_rate_hz: 5.0
/**/smoke_detector:
  ros__parameters:
    idle_rate_hz: 5.0
