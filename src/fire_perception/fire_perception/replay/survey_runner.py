"""Surveys a directory of stills, and returns the same kind of result as the replay of a recording."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from fire_common.errors import FireError
from fire_common.io.files import format_path
from fire_perception.replay import snapshots
from fire_perception.replay.inputs import has_aerial_stills, is_bag, list_images, list_stills
from fire_perception.replay.options import ReplayOptions
from fire_perception.replay.result import InputResult, Timeline, get_snapshot_path
from fire_perception.survey.findings import build_incident, get_primary_finding, group_findings
from fire_perception.survey.still_survey import StillSurvey

_MAX_SNAPSHOT_INCIDENTS = 40


def list_survey_stills(path: Path, options: ReplayOptions) -> list[Path]:
    """Return the stills of the input `path`, or an empty list if it is a recording."""
    if not path.is_dir() or is_bag(path):
        return []
    if options.is_survey:
        return list_stills(path, options.flight.terrain)
    images = list_images(path) if has_aerial_stills(path) else []
    return [image for image in images if str(image.resolve()) != options.flight.terrain]


def survey_stills(
    paths: Sequence[Path], source: str, options: ReplayOptions, result_directory: Path, advance: Callable[[], None]
) -> InputResult:
    """Return the result of the stills at `paths`, and write the incidents' images to `result_directory`."""
    with closing(StillSurvey(paths, options, options.flight)) as survey:
        survey.process_stills(advance)
        if not survey.frame_counts:
            raise FireError("; ".join(survey.list_warnings()))
        groups = group_findings(survey.findings)
        groups.sort(key=lambda group: max(finding.urgency for finding in group), reverse=True)
        origin = next(iter(survey.flight_path), None)
        incidents, files_by_incident = [], {}
        for index, group in enumerate(groups):
            state = build_incident(str(uuid.uuid5(uuid.NAMESPACE_URL, f"{source}#{index}")), group, origin)
            primary_path = get_primary_finding(group).path
            incidents.append(state)
            files_by_incident[state.incident] = [
                format_path(path) for path in dict.fromkeys([primary_path, *(finding.path for finding in group)])
            ]
            if index < _MAX_SNAPSHOT_INCIDENTS:
                with suppress(FireError):
                    image = snapshots.annotate_frame(*next(survey.analyze_still(primary_path, state.sensor)))
                    snapshot_path = get_snapshot_path(result_directory, state.incident, state.sensor)
                    snapshot_path.write_bytes(snapshots.encode_thumbnail(image))
    return InputResult(
        source=source,
        duration_s=survey.duration_s,
        frames=survey.frame_counts,
        topics={},
        warnings=survey.list_warnings(),
        truth=None,
        changes=sorted(incidents, key=lambda state: state.time_s),
        incidents=incidents,
        outages=[],
        blind=[],
        timeline=Timeline(),
        start_time=survey.start_time,
        flight_path=survey.flight_path,
        burning_areas=survey.fire_map.list_areas(),
        is_incomplete=survey.unreadable_count > 0,
        stills=files_by_incident,
    )
