"""The rules that map an incident's evidence to a level and a reason. docs/alarms.md describes them."""

from collections.abc import Callable
from typing import NamedTuple

from fire_common.detections import FLAME, SMOKE
from fire_common.health import HealthState
from fire_perception.fusion.scene_history import FAULT_LATENCY_S
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.state import Level
from fire_perception.fusion.tracking.incident import KINDS, Incident
from fire_perception.fusion.tracking.track import HeatTrack, Track, VisualTrack

_MIN_OBSERVED_S = 0.25  # a briefer track is not published, unless it reaches `glimpse_score`
_MUTUAL_CONFIRM_S = 1.0  # two kinds of evidence confirm each other once each has accumulated this much
_VERIFIED_TIME_FACTOR = 0.6  # on `flame_confirm_s` and `smoke_confirm_s`, while the verifier is confident
_PLAUSIBLE_WARNING_S = 15.0
_UNCONFIRMED_TIMEOUT_S = 3.0
_OUT_OF_VIEW_WATCH_TIMEOUT_S = 20.0  # the longest interval between two passes whose evidence adds up
_UNSEEN_WARNING_TIMEOUT_S = 300.0


class LevelDecision(NamedTuple):
    """The level that the current evidence supports, and the reason to publish."""

    level: Level
    reason: str = ""
    is_suppressed: bool = False  # by an ignore zone or a known heat source


def evaluate_level(
    active_tracks: list[Track], settings: FusionSettings, is_cold: Callable[[Track], bool]
) -> LevelDecision:
    """Return the most urgent decision that `active_tracks` support. `is_cold` tests a flame for missing heat."""
    heat_tracks = [track for track in active_tracks if isinstance(track, HeatTrack)]
    visual_tracks = [
        track for track in active_tracks if isinstance(track, VisualTrack) and not track.suppression_reason
    ]
    smoke_tracks = [track for track in visual_tracks if track.kind == SMOKE]
    confirming_heat = [track for track in heat_tracks if not track.may_be_sun]
    decisions = [
        *(
            _evaluate_flame(track, confirming_heat, smoke_tracks, is_cold, settings)
            for track in visual_tracks
            if track.kind == FLAME
        ),
        *(_evaluate_smoke(track, confirming_heat, settings) for track in smoke_tracks),
        *(_evaluate_heat(track, settings) for track in heat_tracks if not track.suppression_reason),
        *(
            LevelDecision(Level.WATCH, track.suppression_reason, True)
            for track in active_tracks
            if track.suppression_reason and track.observed_s >= _MIN_OBSERVED_S
        ),
    ]
    return max(
        decisions,
        key=lambda decision: (decision.level.rank, not decision.is_suppressed),
        default=LevelDecision(Level.NONE),
    )


def collect_evidence_kinds(incident: Incident, active_tracks: list[Track], level: Level) -> tuple[str, ...]:
    """Return the evidence kinds of `incident` so far. A brief track adds its kind only if `level` is a rise."""
    is_raised = level.rank > incident.level.rank
    kinds = {track.kind for track in active_tracks if is_raised or track.observed_s >= _MIN_OBSERVED_S}
    return tuple(kind for kind in KINDS if kind in kinds or kind in incident.evidence)


def get_clear_reason(incident: Incident, settings: FusionSettings, time_s: float) -> str:
    """Return why `incident` is to be cleared at `time_s`, or an empty string if it stays open."""
    unseen_s, tracks = time_s - incident.last_seen_s, incident.tracks.values()
    if unseen_s < min(_UNCONFIRMED_TIMEOUT_S, settings.clear_after_s) or incident.get_active_tracks(time_s):
        return ""
    if incident.level.rank < Level.WARNING.rank:
        if unseen_s < _OUT_OF_VIEW_WATCH_TIMEOUT_S and any(
            track.has_left_view and track.accumulated_evidence_s > 0 for track in tracks
        ):
            return ""
        return "No longer tracked, and never confirmed. This is not an all-clear."
    # For each kind of the incident's evidence, a camera must have observed the location without detecting it.
    # That lasts longer than a fault takes to be reported, so that frames of a faulty camera cannot be enough.
    required_s = max(settings.clear_after_s, FAULT_LATENCY_S)
    clear_tracks = [track for track in tracks if track.clear_s >= required_s]
    if {track.kind for track in clear_tracks} >= set(incident.evidence) and unseen_s >= required_s:
        if all(track.channel.has_signatures for track in clear_tracks):
            return f"Its place has been in view and clear for {required_s:g} s."
        return f"Not detected for {required_s:g} s. Its detector cannot confirm that the view is unobstructed."
    has_measured_heat = any(
        isinstance(track, HeatTrack) and track.kind in incident.evidence and not track.may_be_sun for track in tracks
    )
    is_expired_warning = incident.level == Level.WARNING and unseen_s > max(_UNSEEN_WARNING_TIMEOUT_S, required_s)
    if (
        is_expired_warning
        and not has_measured_heat
        and all(track.channel.get_state(time_s) == HealthState.OK for track in tracks)
    ):
        return "Timed out after minutes out of view, and never confirmed. This is not an all-clear."
    return ""


def is_rekindled(incident: Incident, active_tracks: list[Track], level: Level, settings: FusionSettings) -> bool:
    """Return whether evidence that reappeared after an absence supports the `level` that `incident` already has."""
    return level == incident.level and any(
        track.has_reappeared
        and not track.suppression_reason
        and (
            track.accumulated_evidence_s >= settings.hot_flame_confirm_s
            or (level == Level.WARNING and track.streak_s >= _MIN_OBSERVED_S)
        )
        for track in active_tracks
    )


def _evaluate_flame(
    flame: VisualTrack,
    heat_tracks: list[HeatTrack],
    smoke_tracks: list[VisualTrack],
    is_cold: Callable[[Track], bool],
    settings: FusionSettings,
) -> LevelDecision:
    evidence_s = _get_evidence_s(flame, heat_tracks)
    scaled_evidence_s = evidence_s / settings.time_scale
    if scaled_evidence_s >= settings.hot_flame_confirm_s:
        for heat in heat_tracks:
            is_enrolled_flame = heat.hotspot and heat.hotspot.explains_flame
            may_be_vehicle = heat.is_below_combustion_temperature and (flame.is_moving or heat.is_moving)
            if not is_enrolled_flame and not may_be_vehicle:
                return LevelDecision(Level.ALARM, f"Flame, confirmed by heat of {_format_temperature(heat)}.")
    if scaled_evidence_s >= _MUTUAL_CONFIRM_S and any(
        _get_evidence_s(smoke, heat_tracks) / settings.time_scale >= _MUTUAL_CONFIRM_S for smoke in smoke_tracks
    ):
        return LevelDecision(Level.ALARM, "Flame and smoke at the same place.")
    confirm_s = _get_confirm_s(flame, settings.flame_confirm_s)
    if scaled_evidence_s < confirm_s and evidence_s < settings.cold_flame_confirm_s:
        return _evaluate_unconfirmed(flame, settings)
    if not is_cold(flame):
        return LevelDecision(Level.ALARM, f"Flame, seen clearly for {evidence_s:.0f} s.")
    if flame.has_grown:
        return LevelDecision(Level.ALARM, "A growing flame. It shows no heat, so it may be behind glass.")
    if evidence_s >= settings.cold_flame_confirm_s:  # the same at every sensitivity
        return LevelDecision(Level.ALARM, f"Flame for {evidence_s:.0f} s. It shows no heat, so it may be behind glass.")
    return LevelDecision(Level.WARNING, "A flame without heat: a screen, a reflection, or a fire behind glass.")


def _evaluate_smoke(smoke: VisualTrack, heat_tracks: list[HeatTrack], settings: FusionSettings) -> LevelDecision:
    evidence_s = _get_evidence_s(smoke, heat_tracks)
    scaled_evidence_s = evidence_s / settings.time_scale
    if scaled_evidence_s >= _get_confirm_s(smoke, settings.smoke_confirm_s):
        return LevelDecision(Level.ALARM, f"Smoke, seen clearly for {evidence_s:.0f} s.")
    for heat in heat_tracks:
        if (
            scaled_evidence_s >= 2 * _MUTUAL_CONFIRM_S
            and heat.unexplained_s >= _MUTUAL_CONFIRM_S
            and not heat.is_moving
        ):
            return LevelDecision(Level.ALARM, f"Smoke from heat of {_format_temperature(heat)}.")
    return _evaluate_unconfirmed(smoke, settings)


def _get_evidence_s(track: VisualTrack, heat_tracks: list[HeatTrack]) -> float:
    """Return the evidence of `track`. The verifier withholds none from a candidate that coincides with heat."""
    return track.accumulated_evidence_s + (track.withheld_evidence_s if heat_tracks else 0.0)


def _get_confirm_s(track: VisualTrack, confirm_s: float) -> float:
    return confirm_s * _VERIFIED_TIME_FACTOR if track.is_verified else confirm_s


def _evaluate_unconfirmed(track: VisualTrack, settings: FusionSettings) -> LevelDecision:
    if track.is_rejected and track.observed_s >= _MIN_OBSERVED_S:
        return LevelDecision(
            Level.WATCH,
            f"Possible {track.kind}, held by the verifier as a look-alike: it scores {track.verifier_score:.2f}, "
            f"and the detector {track.score:.2f}.",
        )
    if track.may_warn_from_one_frame and track.score >= settings.glimpse_score * settings.score_scale:
        return LevelDecision(Level.WARNING, f"A strong glimpse of {track.kind}, not yet confirmed.")
    if track.plausible_s >= _PLAUSIBLE_WARNING_S:
        return LevelDecision(
            Level.WARNING, f"Something has looked like {track.kind} for {track.plausible_s:.0f} s, but not clearly."
        )
    return (
        LevelDecision(Level.WATCH, f"Possible {track.kind}, not yet confirmed.")
        if track.observed_s >= _MIN_OBSERVED_S
        else LevelDecision(Level.NONE)
    )


def _evaluate_heat(heat: HeatTrack, settings: FusionSettings) -> LevelDecision:
    if heat.accumulated_evidence_s / settings.time_scale >= settings.heat_confirm_s:
        return LevelDecision(
            Level.ALARM, f"Unexplained heat of {_format_temperature(heat)}{', and growing' if heat.has_grown else ''}."
        )
    if heat.may_be_sun:
        return LevelDecision(
            Level.WARNING, f"A small, steady source of {_format_temperature(heat)} overhead, which may be the sun."
        )
    if heat.unexplained_s >= _MIN_OBSERVED_S or not heat.is_below_combustion_temperature:
        return LevelDecision(Level.WARNING, f"Unexplained heat of {_format_temperature(heat)}.")
    return LevelDecision(Level.NONE)


def _format_temperature(heat: HeatTrack) -> str:
    assert heat.hotspot is not None
    return f"{'at least ' if heat.hotspot.saturated else ''}{heat.hotspot.peak_c:.0f} °C"
