"""Settings, zones and assets that change while a graph runs."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from fire_msgs.srv import ListZones
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.parameter import Parameter

from fire_perception.nodes.operator_services import ServiceClients
from fire_perception.operator.harmless import SuppressedRegion
from support.command import assert_rejected, run_fire
from support.thermal_publisher import ThermalSpotPublisher


def set_parameter(graph, node, name, value):
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    return graph.call_service(SetParameters, f"{node}/set_parameters", parameters=parameters).results[0]


def test_settings_change_while_running_or_are_rejected_with_the_reason(graph):
    scene = ThermalSpotPublisher(graph, 68)
    graph.start_fire_run("--set", "sensors=[heat,flame]")
    for node, name, value, expected_reason in [
        ("fusion", "world_frame", "odom", "needs a restart"),
        ("fusion", "use_sim_time", True, "needs a restart"),
        ("operator", "web", True, "needs a restart"),
        ("fusion", "flame_score", 7.0, "less than or equal to 1"),
        ("fusion", "ignore_places", ["1 2"], "is invalid"),
        ("fusion", "flame_score", None, "valid number"),
    ]:
        result = set_parameter(graph, node, name, value)
        assert not result.successful and expected_reason in result.reason
    assert set_parameter(graph, "fusion", "world_frame", "map").successful
    assert set_parameter(graph, "hotspot_detector", "threshold_c", 60).successful
    scene.wait_for_reason("warning", "68 °C")

    def run_set(*assignments):
        return run_fire("set", *assignments, "--namespace", graph.namespace)

    assert_rejected(run_set("threshold_c=500", "ignore_boxes=[side 1 1 5 5]"), "one of camera, thermal")
    assert_rejected(run_set("smoke_detector.min_score=0.5"), "matches no node")
    result = run_set("very_hot_c=65", "flame_detector.min_score=0.5", "ignore_places=[]")
    assert result.returncode == 0, result.stderr
    scene.wait_for_reason("alarm", "68 °C")
    assert (
        graph.call_service(GetParameters, "flame_detector/get_parameters", names=["min_score"]).values[0].double_value
        == 0.5
    )


@pytest.mark.long
def test_assets_and_zones_apply_expire_and_persist(graph, state_directory):
    def run_command(*arguments):
        result = run_fire(*arguments, "--namespace", graph.namespace)
        assert result.returncode == 0, result.stderr
        return result.stdout

    scene, arguments = (
        ThermalSpotPublisher(graph, 68, "front/"),
        ("--set", "sensors=[heat]", "--set", "cameras=[front]"),
    )
    process = graph.start_fire_run(*arguments)
    graph.wait_for_status()
    run_command("assets", "add", "bushing", "--position", 5, 0, 0, "--radius-m", 0.5, "--warning-c", 65)
    run_command("zones", "add", "bay", "--polygon", "20,0 24,0 24,3", "--class", "flame", "--expires-in", "2h")
    scene.wait_for_reason("warning", "The warning limit of 'bushing' is 65 °C.")

    region = SuppressedRegion(("heat",), "front/thermal", (70.0, 50.0, 90.0, 70.0))
    with ThreadPoolExecutor() as pool:  # the console's client, which blocks
        future = pool.submit(ServiceClients(graph.node).add_zone, "permit", region, 4.0)
        scene.wait_for_reason("watch", "inside the zone 'permit'")
        assert "added the zone 'permit'" in graph.wait_until(lambda: future.done() and future.result())
    scene.wait_for_reason("warning", "bushing")

    process.interrupt()
    process = graph.start_fire_run(*arguments, "--set", "keep_incidents=false")
    scene.wait_for_reason("warning", "bushing")
    (zone,) = map(json.loads, run_command("zones", "list", "--jsonl").splitlines())
    assert (zone["name"], zone["classes"]) == ("bay", ["flame"]) and 7000 < zone["expires_in_s"] < 7200
    run_command("zones", "remove", "bay")
    assert not graph.call_service(ListZones, "fire/zones/list").zones

    process.interrupt()
    (path,) = state_directory.glob("zones.*.json")
    path.write_text("{")
    graph.start_fire_run(*arguments)
    graph.wait_for_status(
        lambda status: status.state == "degraded" and str(path) in status.detail, repeat=scene.publish_frame
    )
    assert_rejected(run_fire("assets", "list", "--namespace", graph.namespace), "are not applied")
    assert path.read_text() == "{"
