"""The scenes in which a track was observed, by which its location is recognized later."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer

from fire_common import boxes
from fire_common.boxes import Box, Size
from fire_common.detections import Scene
from fire_common.geometry.scene_signature import locate_region
from fire_perception.fusion.scene_history import has_detail

_MAX_REFERENCES = 6
_RECORD_PERIOD_S = 1.0  # also the longest time that a detector takes to report camera motion
_RETAINED_SAMPLE_PERIOD = 4  # every fourth reference is kept for longer, which preserves other viewpoints

_HexBytes = Annotated[
    bytes,
    BeforeValidator(lambda value: bytes.fromhex(value) if isinstance(value, str) else value),
    PlainSerializer(bytes.hex, when_used="json"),
]


@dataclass(frozen=True)
class SceneReference:
    """The `box` of a fire in an image of `size` with `signature`. The field names are keys of the saved incidents."""

    signature: _HexBytes
    box: Box
    size: Size

    def locate_box(self, scene: Scene) -> Box | None:
        """Return `box` in the pixels of `scene`, or None unless it is visible there in the same surroundings."""
        box = locate_region(self.signature, scene.signature, self.box, self.size)
        return box and boxes.scale_box(box, scene.size[0] / self.size[0], scene.size[1] / self.size[1])


class SceneReferences:
    """A bounded sample of the scenes of one track, from before its first observation to its latest."""

    def __init__(self, references: Iterable[SceneReference] = (), earlier_scene: Scene | None = None) -> None:
        self.references = list(references)
        self._earlier_scene = earlier_scene  # from before the fire changed the lighting or hid its surroundings
        self._last_record_s: float | None = None
        self._search_index = self._record_count = 0

    @property
    def is_recognizable(self) -> bool:
        """Whether any reference has enough structure to be recognized."""
        return any(has_detail(reference.signature) for reference in self.references)

    def record_observation(self, scene: Scene, box: Box, time_s: float, *, has_camera_moved: bool) -> None:
        """Add `box` in `scene` as a reference, at most once per `_RECORD_PERIOD_S`."""
        if self._last_record_s is not None and time_s - self._last_record_s < _RECORD_PERIOD_S:
            return
        reference = SceneReference(scene.signature, box, scene.size)
        if earlier_scene := self._earlier_scene:
            is_fixed_view = self._last_record_s is not None and not has_camera_moved
            if earlier_box := box if is_fixed_view else reference.locate_box(earlier_scene):
                self.references.insert(0, SceneReference(earlier_scene.signature, earlier_box, earlier_scene.size))
                self._earlier_scene = None
        self._last_record_s = time_s
        self.references.append(reference)
        self._record_count += 1
        while len(self.references) > _MAX_REFERENCES:  # the first two are always kept
            del self.references[-2 if self._record_count % _RETAINED_SAMPLE_PERIOD else 2]

    def locate_box(self, scene: Scene, *, is_exhaustive: bool = False) -> Box | None:
        """Return the fire's location in `scene`, or None if it is not recognized.

        Unless `is_exhaustive`, only the newest reference and one other are compared, in round-robin order.
        """
        count = len(self.references)
        if not count:
            return None
        index = self._search_index % count
        for candidate_index in reversed(range(count)) if is_exhaustive else dict.fromkeys((index, count - 1)):
            if box := self.references[candidate_index].locate_box(scene):
                self._search_index = candidate_index
                return box
        self._search_index = index + 1
        return None

    def is_other_scene(self, scene: Scene) -> bool:
        """Return whether `scene` and the references both have structure, and none of them matches it."""
        return self.is_recognizable and has_detail(scene.signature) and not self.locate_box(scene, is_exhaustive=True)
