# The complete state of one incident: one fire tracked over time.
string WATCH="watch"
string WARNING="warning"
string ALARM="alarm"
string CLEARED="cleared"

std_msgs/Header header    # the time of this state, and the world frame
string incident           # a UUID
uint32 sequence           # counts this incident's changes from 1
string level
string[] evidence         # flame, smoke, heat
string reason
bool acknowledged
string merged_into        # set when it was cleared because it is the same fire as that incident
builtin_interfaces/Time first_seen
builtin_interfaces/Time last_seen

string sensor             # the sensor whose image contains the box: camera, thermal, front/camera
float32[4] box            # x1, y1, x2, y2
float32 score             # 0 if only heat was detected
float32 peak_c            # NaN if no heat was detected

bool has_bearing
geometry_msgs/Point bearing_origin
geometry_msgs/Vector3 bearing          # a unit vector from the camera toward the fire
bool has_position
geometry_msgs/Point position
float64[9] position_covariance         # square metres, row-major
float32 radius_m
bool has_gps
float64 latitude
float64 longitude
