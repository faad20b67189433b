# Equipment with its own temperature limits, as a sphere in the world frame.
string name
geometry_msgs/Point position
float64 radius_m
float64 warning_c         # heat from this temperature up is a warning
float64 alarm_c           # heat from this temperature up is an alarm; 0 leaves that to the general rules
