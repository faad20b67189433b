"""The types of the TF settings that several nodes have."""

from typing import Annotated

from pydantic import Field

TOPIC_PATTERN = r"^(/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*)?$"  # empty, or a ROS topic name

TfTopic = Annotated[
    str,
    Field(
        pattern=TOPIC_PATTERN,
        description="The TF topic; `_static` is appended for static transforms. "
        "Empty uses `tf` in the innermost enclosing namespace that has messages, such as `/robot1/tf` or `/tf`.",
    ),
]
MavrosNamespace = Annotated[
    str,
    Field(
        pattern=r"^(/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*/?)?$",
        description="MAVROS's namespace, for its GPS fix and, if `/tf` lacks them, the vehicle's and gimbal's poses.",
    ),
]
TransformTimeout = Annotated[
    float,
    Field(
        ge=0, le=5, description="Seconds by which a transform may lag an image. Until then, the pose is extrapolated."
    ),
]
DEFAULT_TRANSFORM_TIMEOUT_S = 1.0
