"""The memory of `fire replay`, and the size of its report, for a bag and for one ten times as long."""

import tempfile
from dataclasses import replace
from pathlib import Path

from fire_perception.benchmark.commands import measure_command
from fire_perception.replay.scenario_bag import write_scenario_bag
from fire_simulation.scenarios import get_scenario


def main() -> None:
    """Print the measurements as a Markdown table."""
    print("| Bag | Its size | Peak memory | Report |\n|---|---|---|---|")
    for duration_s in (12, 120):
        with tempfile.TemporaryDirectory() as directory:
            bag, run_directory = Path(directory, "bag"), Path(directory, "run")
            write_scenario_bag(replace(get_scenario("growing_fire"), duration_s=duration_s), bag)
            *_, peak_mb = measure_command("replay", str(bag), "--out", str(run_directory))
            bag_mb = next(bag.glob("*.mcap")).stat().st_size >> 20
            report_kb = (run_directory / "report.html").stat().st_size >> 10
            print(f"| {duration_s} s | {bag_mb} MB | {peak_mb} MB | {report_kb} kB |")


if __name__ == "__main__":
    main()
