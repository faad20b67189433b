# A robot dispatched to a fire: high sensitivity, a short minimum range, and a longer delay before clearing.
/**/fusion:
  ros__parameters:
    sensitivity: high
    clear_after_s: 60.0
    nearest_m: 0.5
