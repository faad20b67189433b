"""False alarms, missed fires and time to alarm for heat alone, vision alone and both.

python benchmarks/alarms.py [--seeds N] [CLIPS]. Clips named clear_* are fire-free; the others burn from their start.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from fire_common.detections import CAMERA, THERMAL
from fire_perception.pipeline.events import CameraResult, ThermalResult
from fire_perception.replay.event_log import read_event_log
from fire_perception.replay.fusion_replayer import FusionReplayer
from fire_perception.replay.options import ReplayOptions
from fire_perception.replay.result import EVENTS_FILE
from fire_perception.replay.runner import replay_input
from fire_perception.replay.scenario_bag import write_scenario_bag
from fire_perception.replay.simulated_truth import TrueFire
from fire_perception.scoring import metrics
from fire_simulation.scenarios import get_scenarios

SENSOR_CONFIGURATIONS = {
    "Heat alone": ([THERMAL], CameraResult),
    "Vision alone": ([CAMERA], ThermalResult),
    "Both": ([CAMERA, THERMAL], ()),
}
SCENARIOS_BY_EVIDENCE = {
    "Flame with heat": ("growing_fire", "shutter_freeze", "moving_robot", "stove_catches_fire"),
    "Flame with no thermal camera": ("flame_only", "thermal_dropout"),
    "Smoke alone": ("smoke_only",),
}


def evaluate_sensor_configurations(
    path: Path, fires: list[TrueFire] | None = None
) -> dict[str, metrics.InputEvaluation]:
    """Replay `path` once, fuse its events again for each sensor configuration, and return the evaluations by name."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        options, directory = ReplayOptions(), Path(temporary_directory, "result")
        result = replay_input(path, path.name, options, directory)
        events = list(read_event_log(directory / EVENTS_FILE))
    evaluations = {}
    for name, (sensors, excluded_event_type) in SENSOR_CONFIGURATIONS.items():
        replayer = FusionReplayer(options.fusion, sensors, path.name)
        for event in events:
            if not isinstance(event, excluded_event_type):
                replayer.process_event(event)
        truth = result.truth.fires if result.truth else fires
        evaluations[name] = metrics.score_alarms(
            replayer.changes, replayer.observations, truth, result.duration_s, [], 0
        )
    return evaluations


def print_row(inputs: str, sensors: str, evaluations: list[metrics.InputEvaluation]) -> None:
    """Print the aggregate of `evaluations` as a Markdown table row."""
    scores = metrics.aggregate_scores(evaluations)
    fire_free_count = sum(not evaluation.fires for evaluation in evaluations)
    cells = f"{scores.false_alarms} in {fire_free_count}", f"{scores.missed} of {scores.fires}"
    print(f"| {inputs} | {sensors} | {' | '.join(cells)} | {scores.median_time_to_alarm_s:.1f} s |")


def main() -> None:
    """Print the accuracy and time-to-alarm tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="?", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments, simulated_results = parser.parse_args(), []
    for seed in range(1, arguments.seeds + 1):  # the tests use seed 0
        scenarios = get_scenarios(seed)
        for name in (name for name, scenario in scenarios.items() if scenario.duration_s < 60):
            with tempfile.TemporaryDirectory() as directory:
                write_scenario_bag(scenarios[name], Path(directory, name))
                simulated_results.append((name, evaluate_sensor_configurations(Path(directory, name))))
    print("| Inputs | Sensors | False alarms in fire-free inputs | Missed fires | Median time to alarm |")
    print("|---" * 5 + "|")
    for sensors in SENSOR_CONFIGURATIONS:
        print_row("Simulated", sensors, [evaluations[sensors] for _, evaluations in simulated_results])
    if arguments.clips:
        clips = sorted(arguments.clips.iterdir())
        clip_results = [
            evaluate_sensor_configurations(clip, [] if clip.name.startswith("clear_") else [TrueFire(0)])
            for clip in clips
        ]
        print_row("Real clips", "Vision alone", [evaluations["Vision alone"] for evaluations in clip_results])
    print("\n| Simulated evidence | Median time to alarm |\n|---|---|")
    for evidence, names in SCENARIOS_BY_EVIDENCE.items():
        delays_s = [
            evaluations["Both"].fires[0].time_to_alarm_s or float("inf")
            for name, evaluations in simulated_results
            if name in names
        ]
        print(f"| {evidence} | {median(delays_s):.1f} s |")


if __name__ == "__main__":
    main()
