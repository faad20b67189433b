# A heat source that an operator declared harmless, up to the size and temperature given here.
string name
string frame_id           # empty for a box in the thermal image of a fixed camera, else the world frame
float32[4] box            # x1, y1, x2, y2 in thermal-image pixels
geometry_msgs/Point position
float32 radius_m
float32 max_c
bool with_flame           # it burns with an open flame, as a gas hob does
float64 lifespan_s        # it expires after this long without a match; 0 selects the default
float64 expires_in_s      # filled in by the list service
