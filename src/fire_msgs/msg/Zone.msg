# A named region inside which incidents are held at `watch`. It is either a polygon or a sphere.
string name
string[] classes          # flame, smoke, heat; empty for all three
string sensor             # the fixed camera whose pixels `polygon` is in, such as front/camera; empty for the world frame
float64[] polygon         # x, y pairs. In the world frame they are in meters, and the zone has no height limit
geometry_msgs/Point position    # the sphere's center in the world frame, if `polygon` is empty
float64 radius_m
float64 expires_in_s      # 0 if it does not expire
