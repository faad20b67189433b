# One region of abnormal heat, in thermal-image pixels.
uint32 id                 # stable while the region is tracked
float32[4] box            # x1, y1, x2, y2
float32[2] peak_pixel     # x, y
float32 peak_c
float32 mean_c
uint32 area_px
float32 rise_c_per_s
float32 growth_per_s      # relative change of area: 0.1 is 10% a second
bool saturated            # the sensor is at its maximum, so peak_c is a lower bound
string known_source       # name of the enrolled heat source that explains it, or empty
bool explains_flame       # that source was enrolled with an open flame
