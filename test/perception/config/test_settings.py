import pytest

from fire_common.errors import FireError
from fire_perception.config import loader
from fire_perception.config.node_placement import plan_nodes
from fire_perception.fusion.settings import FusionSettings

FUSION_YAML = "fusion:\n  ros__parameters:\n    sensitivity: high\n"


def load_params_text(tmp_path, text, **options):
    (tmp_path / "params.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return loader.load_configuration([tmp_path / "params.yaml"], **options)


@pytest.mark.parametrize(
    "text",
    [
        FUSION_YAML,
        "\ufeff# ours\r\n\r\n" + FUSION_YAML.replace("\n", "\r\n"),
        FUSION_YAML.encode("utf-16"),
        FUSION_YAML.replace("fusion", "/**"),
        FUSION_YAML + "amcl:\n  ros__parameters:\n    alpha1: 0.2\n",
    ],
)
def test_params_file_loads_with_any_encoding_wildcard_or_foreign_node(tmp_path, text):
    assert load_params_text(tmp_path, text).get_values("fusion") == {"sensitivity": "high"}


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        (FUSION_YAML.replace("sensitivity", "sensitivty"), "Did you mean 'sensitivity'"),
        (FUSION_YAML.replace("fusion", "fussion"), "Did you mean 'fusion'"),
        (FUSION_YAML.replace("high", "max"), "'low', 'normal' or 'high'"),
        (FUSION_YAML.replace("__", "_"), "two underscores"),
        (FUSION_YAML.replace("    ", "\t"), "not valid YAML"),
        (FUSION_YAML + "    ignore_boxes: [camera 9 9 1 1]", "the top left first"),
        (FUSION_YAML + "    homography: [1, 2]", "nine numbers"),
        (FUSION_YAML + "    very_hot_c: .nan", "very_hot_c cannot be nan"),
        (FUSION_YAML + FUSION_YAML.replace("sensitivity: high", "max_incidents: 3"), "'fusion' twice"),
        ("", "expected a node's name"),
        ("[" * 5000, "nested too deeply"),
        ("#" * (2 << 20), "1 MiB"),
    ],
    ids=range(12),
)
def test_invalid_params_file_is_rejected_with_cause(tmp_path, text, expected_error):
    with pytest.raises(FireError, match=expected_error):
        load_params_text(tmp_path, text)


def test_precedence_is_assignment_then_file_then_preset(tmp_path):
    text = FUSION_YAML.replace("high", "low") + "    nearest_m: 3"
    values = load_params_text(tmp_path, text, preset="firefighting", assignments=["nearest_m=4"]).get_values("fusion")
    assert values == {"sensitivity": "low", "nearest_m": 4, "clear_after_s": 60}


@pytest.mark.parametrize("preset", sorted(path.stem for path in loader.PRESET_DIRECTORY.glob("*.yaml")))
def test_every_preset_plans_detectors_and_fusion(preset):
    assert {"flame_detector", "smoke_detector", "fusion"} <= {
        placement.node for placement in plan_nodes(loader.load_configuration(preset=preset))
    }


def test_each_camera_has_separate_nodes_and_settings():
    assignments = ["cameras=[front, rear]", "sensors=[flame, front/heat]", "rear/camera_driver.source=/dev/video2"]
    node_paths = {
        f"{placement.namespace}/{placement.node}"
        for placement in plan_nodes(loader.load_configuration(assignments=assignments), "bot")
    }
    expected_names = (
        "front/flame_detector front/hotspot_detector rear/camera_driver rear/flame_detector fusion operator"
    )
    assert node_paths == {f"/bot/{name}" for name in expected_names.split()}


def test_choice_is_case_insensitive():
    assert FusionSettings.from_values({"sensitivity": "HIGH"}).sensitivity == "high"


def test_camera_typo_is_rejected_but_unused_camera_is_accepted():
    def plan_with_camera(camera):
        return plan_nodes(
            loader.load_configuration(assignments=["cameras=[rear, cam1]", f"{camera}/camera_driver.source=0"])
        )

    assert plan_with_camera("cam2") and plan_with_camera("rear_b")
    with pytest.raises(FireError, match="Did you mean 'rear'"):
        plan_with_camera("raer")
