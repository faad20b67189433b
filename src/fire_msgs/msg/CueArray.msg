# The temporal features of one image's detections. They are optional for fusion.
std_msgs/Header header    # copied from the image
uint32 width
uint32 height
float32[2] scene_shift    # pixels that the background has moved since the node started
bool camera_moved         # the view differs from the one at the node's start
Cue[] cues
uint8[] signature         # an opaque summary of the background, by which fusion recognizes a scene; may be empty
bool is_tiled             # small objects were searched for only inside `searched_boxes`
float32[] searched_boxes  # x1, y1, x2, y2 of each tile that was searched in this frame
