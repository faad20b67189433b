"""The detectors' results. Each class mirrors a message, whose definition describes its fields."""

from dataclasses import dataclass, field

from fire_common.boxes import Box, Pixel, Size

FLAME, SMOKE, HEAT = "flame", "smoke", "heat"
CAMERA, THERMAL = "camera", "thermal"  # sensor names
UNDECIDED_VERIFIER_SCORE = 0.5  # of a box that is not verified yet; a higher score accepts it


@dataclass(frozen=True, slots=True)
class Stamp:
    """The frame id and time of an image's header. It is used to look up poses, never to time alarms."""

    frame_id: str = ""
    time_s: float = 0.0


@dataclass(frozen=True, slots=True)
class Detection:
    """A flame or smoke box in source-image pixels, with a `score` from 0 to 1."""

    label: str
    score: float
    box: Box


@dataclass(frozen=True, slots=True)
class Scene:
    """An image's size, the cumulative `shift` of its background in pixels, and whether the camera has moved.

    `signature` is for `fire_common.geometry.scene_signature`; it is empty if the publisher computes none.
    """

    size: Size
    shift: Pixel = (0.0, 0.0)
    camera_moved: bool = False
    signature: bytes = field(default=b"", repr=False)


@dataclass(frozen=True, slots=True)
class Cue:
    """The temporal features of one detected box; see `fire_msgs/Cue`."""

    box: Box
    change: float
    rise_per_s: float
    pallor: float = 0.0
    verifier_score: float = -1.0


@dataclass(frozen=True, slots=True)
class VideoCues:
    """The cues of one image; see `fire_msgs/CueArray`. `searched_boxes` holds the tiles, or None without tiling."""

    scene: Scene
    cues: tuple[Cue, ...] = ()
    searched_boxes: tuple[Box, ...] | None = None


@dataclass(frozen=True, slots=True)
class Hotspot:
    """One region of abnormal heat; see `fire_msgs/Hotspot`."""

    id: int
    box: Box
    peak_pixel: Pixel
    peak_c: float
    mean_c: float
    area_px: int
    rise_c_per_s: float = 0.0
    growth_per_s: float = 0.0
    saturated: bool = False
    known_source: str = ""
    explains_flame: bool = False


@dataclass(frozen=True, slots=True)
class ThermalScan:
    """The hotspots of one thermal frame; see `fire_msgs/HotspotArray`."""

    scene: Scene
    hotspots: tuple[Hotspot, ...] = ()
