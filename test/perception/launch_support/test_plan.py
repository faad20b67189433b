"""The part of launching that needs no system ROS."""

import json
import pkgutil
import runpy
import sys
from types import SimpleNamespace

import pytest

from fire_common.errors import FireError
from fire_perception.config.loader import NODE_SETTINGS, load_configuration
from fire_perception.launch_support.plan import get_package_name, plan_processes
from support.command import ROOT

URL = "rtsp://admin:s3cret@127.0.0.1/live"


def make_request(composed=True, **arguments):
    return {
        "arguments": {"namespace": "robot", "preset": "", "params_file": "", "camera": "", "thermal": ""} | arguments,
        "default_sources": {"camera": "csi://0", "thermal": "/dev/video1"},
        "setting_names": [],
        "composed": composed,
        "use_sim_time": False,
    }


def test_the_composed_process_gets_its_sources_in_a_params_file(tmp_path):
    (process,) = plan_processes(make_request(camera=URL, thermal="none", preset="patrol"))
    assert process["arguments"] == ["run", "--preset=patrol"]
    (tmp_path / "overrides.yaml").write_text(json.dumps(process["overrides"]))
    configuration = load_configuration([tmp_path / "overrides.yaml"])
    assert configuration.get_values("camera_driver") == {"source": URL}
    assert configuration.get_values("fusion") == {"sensors": ["flame", "smoke"]}


def test_a_params_file_overrides_the_default_source_of_a_separate_process(tmp_path):
    (tmp_path / "params.yaml").write_text("thermal_driver: {ros__parameters: {source: /dev/video4}}")
    processes = plan_processes(make_request(composed=False, params_file=str(tmp_path / "params.yaml")))
    sources = {process["executable"]: process["parameters"].get("source") for process in processes}
    assert (sources["camera_driver"], sources["thermal_driver"]) == ("csi://0", "/dev/video4")


def test_a_simulation_is_isolated_in_separate_processes_too():
    processes = plan_processes(make_request(composed=False, namespace="", camera="sim:growing_fire", thermal="none"))
    assert {process["namespace"] for process in processes} == {"fire_replay"}
    assert all(("/tf", "/fire_replay/tf") in process["remappings"] for process in processes)


def test_recording_stays_in_the_root_namespace_on_request():
    processes = plan_processes(make_request(composed=False, namespace="/", camera="sim:growing_fire", thermal="none"))
    assert {process["namespace"] for process in processes} == {"/"}


def test_an_unknown_preset_is_rejected():
    with pytest.raises(FireError, match="Did you mean 'drone'"):
        plan_processes(make_request(preset="dorne"))


@pytest.mark.parametrize("node", NODE_SETTINGS)
def test_every_node_has_an_executable_in_setup_py(node, monkeypatch):
    options = {}
    monkeypatch.setitem(sys.modules, "setuptools", SimpleNamespace(setup=options.update, find_packages=list))
    runpy.run_path(str(ROOT / "src" / get_package_name(node) / "setup.py"))
    entry_points = dict(script.split(" = ") for script in options["entry_points"]["console_scripts"])
    assert callable(pkgutil.resolve_name(entry_points[node]))
