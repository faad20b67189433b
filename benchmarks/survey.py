"""Measures how `fire survey` scales with ten times the stills: python benchmarks/survey.py [SMALL_COUNT]"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from fire_perception.benchmark.commands import measure_command
from fire_perception.benchmark.tables import print_markdown_table

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
from support import flights

SIZE = 640, 512
SPACING_M, CAPTURES_PER_LINE = 40, 25


def write_card(directory: Path, still_count: int) -> None:
    """Write pairs of a thermal TIFF and a color JPEG along survey lines, each pair over ten fires of its own."""
    rng = np.random.default_rng(0)
    for index in range(still_count // 2):
        fires = rng.uniform((-18, -14, 0.2, 220), (18, 14, 1.5, 600), (10, 4)).tolist()
        celsius = flights.render_view(flights.make_ground(*fires), (0, 0, 50), size=SIZE)
        line_index, column_index = divmod(index, CAPTURES_PER_LINE)
        position = SPACING_M * column_index, SPACING_M * line_index, 50
        bgr = cv2.applyColorMap(np.uint8(celsius.clip(0, 40) * 4), cv2.COLORMAP_SUMMER)
        flights.write_still(directory / f"DJI_{index:04}_T.tiff", celsius, position, second=index)
        flights.write_still(directory / f"DJI_{index:04}_V.JPG", cv2.resize(bgr, (1600, 1200)), position, second=index)


def measure_survey(still_count: int) -> tuple[float, float, float]:
    """Return the wall-clock seconds, CPU seconds and peak memory in MB of a survey of `still_count` stills."""
    with tempfile.TemporaryDirectory() as directory:
        write_card(Path(directory) / "card", still_count)
        return measure_command("survey", f"{directory}/card", f"--out={directory}/out")


def main() -> None:
    """Print the measurements for both counts, and their ratios."""
    small_count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    measure_survey(2)  # fills the compiled-model cache
    small_result, large_result = measure_survey(small_count), measure_survey(10 * small_count)
    rows = {
        str(small_count): small_result,
        str(10 * small_count): large_result,
        "Ratio": tuple(np.divide(large_result, small_result)),
    }
    print_markdown_table(
        ("Stills", "Time, s", "CPU time, s", "Peak memory, MB"),
        [(name, *(f"{value:.2f}" for value in values)) for name, values in rows.items()],
    )


if __name__ == "__main__":
    main()
