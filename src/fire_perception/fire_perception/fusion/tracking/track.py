"""The history of one incident in one channel. Durations are in seconds, so they are independent of the frame rate."""

import math
from dataclasses import dataclass

import numpy as np

from fire_common import boxes
from fire_common.boxes import Box
from fire_common.detections import FLAME, HEAT, UNDECIDED_VERIFIER_SCORE, Hotspot
from fire_common.health import HealthState
from fire_perception.fusion.channel import Channel
from fire_perception.fusion.localization.registration import Footprint
from fire_perception.fusion.scene_history import FAULT_LATENCY_S
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.tracking.heat_growth import BASELINE_WINDOW_S, HeatGrowthDetector
from fire_perception.fusion.tracking.scene_references import SceneReferences
from fire_perception.fusion.tracking.sun import has_sun_geometry

_ACTIVE_TIMEOUT_S = 1.5  # flicker and brief occlusion do not interrupt a track
_DECAY_RATE = 0.5  # seconds of evidence lost per second without an observation
_ACCEPTED_DECAY_RATE = 0.15  # a weak candidate is reported only in the frames in which the verifier accepts it
_OUT_OF_VIEW_DECAY_RATE = 0.02  # so that the passes of a turning camera add up
_EVIDENCE_HEADROOM_S = 5.0  # beyond the longest confirmation time
_STATIC_CHANGE, _DYNAMIC_CHANGE = 0.1, 0.24
_PALLOR_PENALTY = 0.75  # on the activity without a verifier score, and on the rate unless the verifier accepts it
_PALE_LIMIT = 0.5
_REJECTION_SCORE, _CONFIDENT_SCORE = 0.2, 0.85  # of the verifier
_VERIFIED_DETECTOR_SCORES = 0.25, 0.55  # the detector scores equivalent to an undecided and a confident verifier
_MAX_UNCONFIDENT_SCORE_GAIN = 2.5  # glare in a monochrome image is often accepted, but has a very low detector score
_VERIFIER_SCORE_TIMEOUT_S = 0.5  # a cue may arrive after its detection
_MIN_SMOKE_RISE_PER_S = 0.03
_SCORE_RAMP = 0.05  # a score counts in full this far above its threshold
_FLAME_GROWTH_RATIO = 2.5
_ANCHOR_TIMEOUT_S = 0.5
_MAX_SKIPPED_S = 10.0  # the longest time between two searches of a tile that keeps a track active
_MAX_EVIDENCE_PER_SEARCH_S = 1.0
_MAX_STEADY_PEAK_CHANGE, _MAX_STEADY_AREA_CHANGE = 0.02, 0.08  # mean relative deviations of heat that does not flicker
_COMBUSTION_C = 400.0  # no exhaust or brake is this hot
_MOVING_EVIDENCE_RATE = 0.2  # for an object that moves past a stationary camera
_MIN_MOVING_WIDTHS_PER_S = 0.5
_CENTER_TIME_CONSTANTS_S = (0.2, 1.2)


@dataclass(frozen=True, slots=True)
class Observation:
    """A detection or hotspot in one frame. The field names are keys of the saved incidents."""

    box: Box
    score: float = 0.0
    hotspot: Hotspot | None = None

    @property
    def area(self) -> float:
        """The area in pixels of the hotspot, or else of the box."""
        return self.hotspot.area_px if self.hotspot else boxes.compute_area(self.box)


def _smooth_exponentially(old: float, new: float, elapsed_s: float, time_constant_s: float) -> float:
    return old + (new - old) * (1 - math.exp(-elapsed_s / time_constant_s))


def _compute_evidence_limit_s(settings: FusionSettings) -> float:
    return _EVIDENCE_HEADROOM_S + max(settings.time_scale, 1) * max(
        settings.cold_flame_confirm_s, settings.flame_confirm_s, settings.smoke_confirm_s, settings.heat_confirm_s
    )


class Track:
    """Integrates observations into `accumulated_evidence_s`, which rises on strong evidence and otherwise decays."""

    def __init__(self, channel: Channel, first_observation: Observation, time_s: float) -> None:
        self.channel, self.box, self.hotspot = channel, first_observation.box, first_observation.hotspot
        self.anchor_box = self.box  # the original part of a fire that is detected as several boxes
        self.last_seen_s = self._anchor_seen_s = time_s
        self.observed_s = self.accumulated_evidence_s = 0.0
        self.streak_s = 0.0  # the part of `observed_s` since the track was last inactive
        self.suppression_reason = ""  # the ignore zone or known heat source that explains it
        self.clear_s = 0.0  # how long its location has been in view without an observation
        self.absent_s = 0.0  # the same, but not reset by the incident's other tracks
        self.skipped_s = 0.0  # since the tile that contains it was last searched
        self.scene_references = SceneReferences(earlier_scene=channel.scene_history.earlier_scene)
        self.is_recognized = False  # its location was visible at `last_recognition_s`
        self.last_recognition_s = -math.inf
        self.has_left_view = False  # the camera has turned away from it since the latest observation
        self.has_reappeared = False  # after an absence, and this has not been published yet
        self.evidence_rate = 0.0  # seconds of evidence per second, at the latest observation
        self._was_healthy = True
        self.score = 0.0
        self.footprint: Footprint | None = None  # of flame or smoke, in the same camera's thermal image
        self._area = first_observation.area
        self.is_moving = False  # typical of a person or a vehicle, and rare for a fire
        self._smoothed_centers = [boxes.compute_center(first_observation.box)] * 2

    @property
    def kind(self) -> str:
        """The kind of evidence: flame, smoke or heat."""
        return self.channel.kind

    def is_active(self, time_s: float) -> bool:
        """Return whether the latest observation is recent at `time_s`, allowing for the frame period and tiling."""
        timeout_s = max(_ACTIVE_TIMEOUT_S, 2 * self.channel.rate_monitor.period_s)
        return time_s - self.last_seen_s <= timeout_s + self.skipped_s

    def shift_box(self, dx: float, dy: float) -> None:
        """Shift the box by (`dx`, `dy`) pixels to compensate for camera motion."""
        self.box, self.anchor_box = boxes.shift_box(self.box, dx, dy), boxes.shift_box(self.anchor_box, dx, dy)
        self._smoothed_centers = [(x + dx, y + dy) for x, y in self._smoothed_centers]

    def scale_box(self, scale_x: float, scale_y: float) -> None:
        """Scale the box and areas after a change of resolution, so that it does not count as growth."""
        self.box, self.anchor_box = (boxes.scale_box(box, scale_x, scale_y) for box in (self.box, self.anchor_box))
        self._smoothed_centers = [(x * scale_x, y * scale_y) for x, y in self._smoothed_centers]
        self._scale_areas(scale_x * scale_y)

    def _scale_areas(self, factor: float) -> None:
        self._area *= factor

    def update_anchor(self, part_boxes: list[Box], time_s: float) -> None:
        """Move `anchor_box` to the best of `part_boxes`, but not to a neighbor because of a brief miss."""
        best_box = max(part_boxes, key=lambda box: boxes.compute_iou(box, self.anchor_box))
        is_expired = time_s - self._anchor_seen_s > _ANCHOR_TIMEOUT_S
        if is_expired or boxes.compute_intersection(best_box, self.anchor_box):
            self.anchor_box, self._anchor_seen_s = best_box, time_s

    def record_skip(self, elapsed_s: float) -> None:
        """Record a frame that did not search the location. The next search accounts for its `elapsed_s`."""
        self.skipped_s = min(self.skipped_s + elapsed_s, _MAX_SKIPPED_S)

    def record_miss(self, elapsed_s: float, health: HealthState, *, is_visible: bool, is_out_of_view: bool) -> None:
        """Record a frame of `elapsed_s` without an observation. It is clear time if `is_visible` and `health` is ok."""
        elapsed_s, self.skipped_s = elapsed_s + self.skipped_s, 0.0
        if health != HealthState.BLIND:
            decay_rate = _OUT_OF_VIEW_DECAY_RATE if is_out_of_view else self._get_miss_decay_rate()
            self.accumulated_evidence_s = max(self.accumulated_evidence_s - decay_rate * elapsed_s, 0.0)
        self.has_left_view |= is_out_of_view
        is_healthy = health == HealthState.OK
        if is_healthy and is_visible:
            self.clear_s += elapsed_s
            self.absent_s += elapsed_s
        elif self._was_healthy and not is_healthy:  # the fault began before it was reported
            self.clear_s = max(self.clear_s - FAULT_LATENCY_S, 0.0)
        self._was_healthy = is_healthy

    def _get_miss_decay_rate(self) -> float:
        """Return the seconds of evidence lost per second in view without an observation."""
        return _DECAY_RATE

    def record_observation(
        self, observation: Observation, time_s: float, elapsed_s: float, settings: FusionSettings, *, is_supported: bool
    ) -> None:
        """Integrate `observation` over `elapsed_s`. `is_supported` means that another kind of evidence confirms it."""
        self.box, self.score, self.hotspot = observation.box, observation.score, observation.hotspot
        self.streak_s = self.streak_s + elapsed_s if self.is_active(time_s) else 0.0
        elapsed_s = max(elapsed_s, min(elapsed_s + self.skipped_s, _MAX_EVIDENCE_PER_SEARCH_S))
        self.last_seen_s, self.skipped_s, self.absent_s = time_s, 0.0, 0.0
        self.is_recognized = self.has_left_view = False
        self.observed_s += elapsed_s
        self._area = _smooth_exponentially(self._area, observation.area, elapsed_s, 0.7)
        self._update_motion(elapsed_s)
        evidence_rate = self._update_evidence_rate(elapsed_s, settings, is_supported)
        self.evidence_rate = evidence_rate = -_DECAY_RATE if self.suppression_reason else evidence_rate
        limit_s = _compute_evidence_limit_s(settings)
        self.accumulated_evidence_s = min(max(self.accumulated_evidence_s + evidence_rate * elapsed_s, 0.0), limit_s)

    def _update_evidence_rate(self, elapsed_s: float, settings: FusionSettings, is_supported: bool) -> float:
        """Update the kind's own statistics, and return the seconds of evidence gained per second."""
        raise NotImplementedError

    def _update_motion(self, elapsed_s: float) -> None:
        """Detect motion from two smoothed centers that lag a second apart. Flicker hardly separates them."""
        x, y = boxes.compute_center(self.box)
        self._smoothed_centers = [
            (
                _smooth_exponentially(old_x, x, elapsed_s, time_constant_s),
                _smooth_exponentially(old_y, y, elapsed_s, time_constant_s),
            )
            for (old_x, old_y), time_constant_s in zip(self._smoothed_centers, _CENTER_TIME_CONSTANTS_S, strict=True)
        ]
        width = max(self.box[2] - self.box[0], 4.0)
        self.is_moving = (
            math.dist(*self._smoothed_centers) > _MIN_MOVING_WIDTHS_PER_S * width and not self.channel.is_moving
        )


class VisualTrack(Track):
    """A flame or smoke track. The more its content changes, the lower its score threshold.

    While the verifier rejects it, its evidence goes to `withheld_evidence_s`, which counts only beside heat.
    """

    def __init__(self, channel: Channel, first_observation: Observation, time_s: float) -> None:
        super().__init__(channel, first_observation, time_s)
        self.plausible_s = 0.0  # time with a score above the threshold for changing content
        self.verifier_score: float | None = None
        self.withheld_evidence_s = 0.0
        self._verified_at_s = -math.inf
        self._change: float | None = None
        self._rise_per_s = self._pallor = 0.0
        self._baseline_area = self._area

    @property
    def has_grown(self) -> bool:
        """Whether the area has grown by `_FLAME_GROWTH_RATIO` from its baseline."""
        return self._area >= _FLAME_GROWTH_RATIO * self._baseline_area

    @property
    def is_rejected(self) -> bool:
        """Whether the verifier classifies it as a look-alike."""
        return self.verifier_score is not None and self.verifier_score < _REJECTION_SCORE

    @property
    def is_accepted(self) -> bool:
        """Whether the verifier classifies it as flame or smoke."""
        return self.verifier_score is not None and self.verifier_score > UNDECIDED_VERIFIER_SCORE

    @property
    def may_warn(self) -> bool:
        """Whether it can raise a warning without being confirmed: the verifier accepts it, or gives no score."""
        return self.verifier_score is None or self.is_accepted

    @property
    def may_warn_from_one_frame(self) -> bool:
        """Whether a high detector score is enough for a warning. Without warm color, the verifier must be confident."""
        return self.verifier_score is None or (self.is_verified if self._pallor > _PALE_LIMIT else self.is_accepted)

    @property
    def is_verified(self) -> bool:
        """Whether the verifier is confident that it is flame or smoke."""
        return self.verifier_score is not None and self.verifier_score >= _CONFIDENT_SCORE

    def record_miss(self, elapsed_s: float, health: HealthState, *, is_visible: bool, is_out_of_view: bool) -> None:
        """Record a frame without an observation, in which the withheld evidence decays too."""
        super().record_miss(elapsed_s, health, is_visible=is_visible, is_out_of_view=is_out_of_view)
        self.withheld_evidence_s = max(self.withheld_evidence_s - _DECAY_RATE * elapsed_s, 0.0)

    def _get_miss_decay_rate(self) -> float:
        return _ACCEPTED_DECAY_RATE if self.is_accepted else _DECAY_RATE

    def _scale_areas(self, factor: float) -> None:
        super()._scale_areas(factor)
        self._baseline_area *= factor

    def _update_evidence_rate(self, elapsed_s: float, settings: FusionSettings, is_supported: bool) -> float:
        if self.observed_s < BASELINE_WINDOW_S:
            self._baseline_area = max(self._baseline_area, self._area)
        self._update_verifier_score()
        rate = self._compute_detector_rate(elapsed_s, settings, is_supported)
        if self.is_rejected and not self.suppression_reason:
            lost_s = min(_DECAY_RATE / 2 * elapsed_s, self.accumulated_evidence_s)  # moves to the withheld evidence
            withheld_s = self.withheld_evidence_s + lost_s + rate * elapsed_s
            self.withheld_evidence_s = min(max(withheld_s, 0.0), _compute_evidence_limit_s(settings))
            return -_DECAY_RATE / 2
        if rate < 0 or self.suppression_reason:
            self.withheld_evidence_s = max(self.withheld_evidence_s - _DECAY_RATE * elapsed_s, 0.0)
        return rate

    def _update_verifier_score(self) -> None:
        score = self.channel.find_verifier_score(self.box)
        if score is not None or self.last_seen_s - self._verified_at_s > _VERIFIER_SCORE_TIMEOUT_S:
            self.verifier_score = score
        if score is not None:
            self._verified_at_s = self.last_seen_s

    def _compute_effective_score(self) -> float:
        """Return the detector's score, raised if the verifier accepts the candidate."""
        if self.verifier_score is None or not self.is_accepted:
            return self.score
        verifier_range = UNDECIDED_VERIFIER_SCORE, _CONFIDENT_SCORE
        score = max(self.score, float(np.interp(self.verifier_score, verifier_range, _VERIFIED_DETECTOR_SCORES)))
        return score if self.is_verified else min(score, _MAX_UNCONFIDENT_SCORE_GAIN * self.score)

    def _compute_detector_rate(self, elapsed_s: float, settings: FusionSettings, is_supported: bool) -> float:
        """Return the seconds of evidence per second that the score and the temporal features support."""
        score = self._compute_effective_score()
        if cue := self.channel.find_cue(self.box):
            self._change = (
                cue.change if self._change is None else _smooth_exponentially(self._change, cue.change, elapsed_s, 0.5)
            )
            self._rise_per_s = _smooth_exponentially(self._rise_per_s, cue.rise_per_s, elapsed_s, 1.5)
            self._pallor = cue.pallor
        color_factor = 1 - _PALLOR_PENALTY * self._pallor
        dynamic_threshold = settings.flame_score if self.kind == FLAME else settings.smoke_score
        if score >= dynamic_threshold * settings.score_scale and self.may_warn and not self.suppression_reason:
            self.plausible_s += elapsed_s
        if is_supported or (self.kind != FLAME and self._rise_per_s > _MIN_SMOKE_RISE_PER_S):
            activity = 1.0
        elif self._change is None:  # no cue: a small box, a frozen image, or another detector's boxes
            activity = 0.7
        else:
            activity = min(max((self._change - _STATIC_CHANGE) / (_DYNAMIC_CHANGE - _STATIC_CHANGE), 0.0), 1.0)
            activity *= color_factor if self.verifier_score is None else 1.0
        static_threshold = max(settings.still_score, dynamic_threshold)
        threshold = (static_threshold + (dynamic_threshold - static_threshold) * activity) * settings.score_scale
        is_passing = (
            self.kind == FLAME
            and self.is_moving
            and not self.is_verified
            and score < static_threshold * settings.score_scale
        )
        rate = 0.5 + (score - threshold) / (2 * _SCORE_RAMP)
        max_rate = _MOVING_EVIDENCE_RATE if is_passing else 1.0
        if not self.may_warn and not is_supported:
            max_rate = min(max_rate, color_factor)
        return min(max(rate, -_DECAY_RATE / 2), max_rate)


class HeatTrack(Track):
    """A hotspot track. It accumulates evidence while the heat is unexplained and very hot, saturated or grown."""

    def __init__(self, channel: Channel, first_observation: Observation, time_s: float) -> None:
        super().__init__(channel, first_observation, time_s)
        self.unexplained_s = 0.0
        self.may_be_sun = False
        self.has_finite_range = False  # a position has been estimated, which is impossible for the sun
        self._peak_c = first_observation.hotspot.peak_c if first_observation.hotspot else 0.0
        self._growth_detector = HeatGrowthDetector(self._peak_c, self._area)
        self._flicker = 0.0  # from 1 up, the heat is not steady

    @property
    def has_grown(self) -> bool:
        """Whether the peak or the area has grown by more than a change of range explains."""
        return self._growth_detector.has_grown

    def _scale_areas(self, factor: float) -> None:
        super()._scale_areas(factor)
        self._growth_detector.scale_areas(factor)

    @property
    def is_below_combustion_temperature(self) -> bool:
        """Whether the peak is low enough to be an exhaust or a brake."""
        return self.hotspot is not None and self.hotspot.peak_c < _COMBUSTION_C

    def _update_evidence_rate(self, elapsed_s: float, settings: FusionSettings, is_supported: bool) -> float:
        hotspot = self.hotspot
        assert hotspot is not None
        self._peak_c = _smooth_exponentially(self._peak_c, hotspot.peak_c, elapsed_s, 0.7)
        self._growth_detector.update(
            self.channel, self.box, self._peak_c, self._area, elapsed_s, is_moving=self.is_moving
        )
        self.unexplained_s = 0.0 if self.suppression_reason else self.unexplained_s + elapsed_s
        is_very_hot = hotspot.saturated or hotspot.peak_c >= settings.very_hot_c
        self._update_flicker(hotspot, elapsed_s)
        self.may_be_sun = (
            is_very_hot
            and self._flicker < 1
            and not (self.has_grown or self.has_finite_range)
            and has_sun_geometry(self.box, self.channel.view)
        )
        if self.may_be_sun or not (self.has_grown or is_very_hot):
            return -_DECAY_RATE
        return _MOVING_EVIDENCE_RATE if self.is_moving and self.is_below_combustion_temperature else 1.0

    def _update_flicker(self, hotspot: Hotspot, elapsed_s: float) -> None:
        if self.channel.is_moving:  # a small steady source also fluctuates as it crosses pixels
            return
        deviation = max(
            abs(hotspot.peak_c - self._peak_c) / max(self._peak_c, 1) / _MAX_STEADY_PEAK_CHANGE,
            (abs(hotspot.area_px - self._area) - 1) / max(self._area, 1) / _MAX_STEADY_AREA_CHANGE,
        )
        self._flicker = _smooth_exponentially(self._flicker, min(deviation, 3), elapsed_s, 1.0)


def create_track(channel: Channel, first_observation: Observation, time_s: float) -> Track:
    """Return a track of the class that suits `channel`, starting with `first_observation`."""
    return (HeatTrack if channel.kind == HEAT else VisualTrack)(channel, first_observation, time_s)
