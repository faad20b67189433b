# The authoritative state of all incidents and sensors. Published at 2 Hz or more; treat its absence as blind.
string OK="ok"
string DEGRADED="degraded"
string BLIND="blind"
string NONE="none"

std_msgs/Header header
string state              # ok, degraded or blind
string level              # of the most urgent open incident, or none. "none" is no all-clear unless state is ok
string detail             # why the state is not ok, and which inputs localization lacks
FireAlarm[] incidents     # open incidents, the most urgent first
SensorHealth[] sensors
