string OK="ok"
string DEGRADED="degraded"
string BLIND="blind"

string name               # flame, smoke or heat, after the camera's name where there are several: front/flame
string state
string detail             # the cause and its remedy, if the state is not ok
string backend            # the inference backend, or the thermal profile
uint64 frames             # processed since the node started
uint64 dropped            # skipped for a newer frame, rejected, or lost in transport
float32 rate_hz
