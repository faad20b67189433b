"""The recent scene signatures of one stream, which show whether its camera has moved or lost its view."""

import math
from collections import deque
from functools import lru_cache

from fire_common.detections import Scene
from fire_common.geometry.scene_signature import is_same_view
from fire_common.health import STALE_AFTER_S

FAULT_LATENCY_S = 3.0  # a detector reports an obscured or frozen camera within this time
_SAMPLE_PERIOD_S = 0.5


@lru_cache(maxsize=64)
def has_detail(signature: bytes) -> bool:
    """Return whether `signature` has enough structure to be recognized."""
    return bool(is_same_view(signature, signature))


class SceneHistory:
    """Samples the scenes of one stream. Unlike the detector's own reference image, it survives a detector restart."""

    def __init__(self) -> None:
        self.is_displaced = False  # the view differs from the initial one
        self._samples: deque[Scene] = deque(maxlen=round(FAULT_LATENCY_S / _SAMPLE_PERIOD_S) + 1)
        self._last_sample_s = -math.inf
        self._initial_view = b""  # refreshed while the view is unchanged, to follow the lighting

    @property
    def earlier_scene(self) -> Scene | None:
        """A scene from about `FAULT_LATENCY_S` ago, or from before the current fault; None without signatures."""
        return self._samples[0] if self._samples else None

    def add_scene(self, scene: Scene, time_s: float, *, is_blind: bool) -> None:
        """Update the history and `is_displaced` with `scene`."""
        self.is_displaced |= scene.camera_moved
        interval_s = abs(time_s - self._last_sample_s)
        if is_blind or not scene.signature or interval_s < _SAMPLE_PERIOD_S:
            return
        self._last_sample_s = time_s
        self._samples.append(scene)
        # A restarted detector reports no motion, so only the signature can show that the view is the initial one.
        if not scene.camera_moved and (self.is_displaced or interval_s > _SAMPLE_PERIOD_S + STALE_AFTER_S):
            is_unchanged = is_same_view(self._initial_view, scene.signature)
            self.is_displaced = self.is_displaced if is_unchanged is None else not is_unchanged
        if not self.is_displaced and has_detail(self._samples[0].signature):
            self._initial_view = self._samples[0].signature

    def has_lost_detail(self, scene: Scene) -> bool:
        """Return whether `scene` lacks the structure of `earlier_scene`, as when a lens has just been covered."""
        earlier_scene = self.earlier_scene
        return earlier_scene is not None and has_detail(earlier_scene.signature) and not has_detail(scene.signature)
