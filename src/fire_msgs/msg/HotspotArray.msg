# Every hotspot of one usable thermal frame. None is published for a frozen or rejected frame.
std_msgs/Header header    # copied from the image
uint32 width
uint32 height
float32[2] scene_shift    # pixels that the background has moved since the node started
bool camera_moved         # the view differs from the one at the node's start
Hotspot[] hotspots
uint8[] signature         # an opaque summary of the background, by which fusion recognizes a scene; may be empty
