import numpy as np
import pytest

from fire_common import boxes
from fire_common.detections import Stamp
from fire_common.errors import FireError
from fire_common.geometry.camera_model import CameraModel
from fire_perception.config import loader
from fire_perception.fusion.localization.homography import fit_homography
from fire_perception.fusion.localization.registration import Registration
from support.command import run_fire
from support.fusion_driver import COLOR_SIZE, THERMAL_SIZE, FusionDriver, make_flame, make_hotspot

THERMAL_POINTS = [(10, 10), (150, 12), (148, 110), (12, 108), (80, 60), (40, 90)]
PAIRS = [(x, y, 4 * x + 0.5, 4 * y - 3) for x, y in THERMAL_POINTS]


def write_pairs(path, pairs=PAIRS, separator=",", header=("thermal_x", "thermal_y", "colour_x", "colour_y")):
    path.write_text("\n".join(separator.join(map(str, row)) for row in [header, *pairs]))
    return path


def test_register_command_writes_usable_params_file(tmp_path):
    (tmp_path / "params.yaml").write_text(run_fire("register", write_pairs(tmp_path / "pairs.csv")).stdout)
    values = loader.load_configuration([tmp_path / "params.yaml"]).get_values("fusion")
    np.testing.assert_allclose(values["homography"], [4, 0, 0.5, 0, 4, -3, 0, 0, 1], atol=1e-4)
    assert FusionDriver(**values).feed_frames(1, make_flame(), make_hotspot()).status.incidents[0].evidence == (
        "flame",
        "heat",
    )


def test_german_spreadsheet_gives_same_homography(tmp_path):
    pairs = [[str(value).replace(".", ",") for value in pair] for pair in PAIRS]
    path = write_pairs(tmp_path / "pairs.csv", pairs, ";", ("Thermal X", "Thermal Y", "Color X", "Color Y"))
    path.write_text("\ufeffPaare\r\n\r\n" + path.read_text())
    np.testing.assert_allclose(fit_homography(path)[0], fit_homography(write_pairs(tmp_path / "clean.csv"))[0])


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        (PAIRS[:3], "at least 4"),
        ([(x, x, x, x) for x in range(0, 50, 10)], "along one line"),
        ([*PAIRS, (100, 30, 90, 400)], "disagree"),
        ([(10, 10, 600, 45), (150, 12, 40, 37), *PAIRS[2:4]], "swapped"),
        ([*PAIRS, (1, 2, "x", 4)], "line 8: 'x'"),
    ],
)
def test_invalid_pairs_are_rejected(tmp_path, pairs, cause):
    with pytest.raises(FireError, match=cause):
        fit_homography(write_pairs(tmp_path / "pairs.csv", pairs))


def test_footprint_covers_parallax_at_every_range():
    driver = FusionDriver(registration_error=0).feed_frames(0.1)
    rig, channels = driver.fusion.rig, driver.fusion.channels
    rig.cameras |= {
        "camera": CameraModel(COLOR_SIZE, 600, 600, 320, 240),
        "thermal": CameraModel(THERMAL_SIZE, 150, 150, 80, 60),
    }
    rig.transforms.add("camera", "thermal", 0, (0.2, 0, 0, 0, 0, 0, 1), static=True)
    color, thermal = channels["", "flame"], channels["", "heat"]
    color.stamp, thermal.stamp = Stamp("camera"), Stamp("thermal")
    footprint = Registration(driver.fusion.settings, rig).compute_footprint((300, 220, 340, 260), color, thermal)
    for range_m in (1.01, 3, 100):
        assert (
            boxes.compute_fraction_inside(boxes.shift_box((75, 55, 85, 65), -150 * 0.2 / range_m, 0), footprint.box)
            > 0.99
        )
    assert footprint.box[2] < 86
