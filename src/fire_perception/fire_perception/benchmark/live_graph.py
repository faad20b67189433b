"""Times the live graph for `fire bench`: from a frame's capture until its detections reach another process."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack

from rclpy.publisher import Publisher
from vision_msgs.msg import Detection2DArray

from fire_common.detections import FLAME, SMOKE
from fire_common.errors import FireError
from fire_common.ros.messages import build_message
from fire_common.ros.node import FireNode, NodeOptions
from fire_common.ros.node_container import NodeContainer
from fire_common.settings import Settings
from fire_common.transforms import seconds
from fire_perception.benchmark.commands import FIRE_COMMAND
from fire_perception.benchmark.measurements import BenchmarkResult, measure_resources
from fire_perception.nodes.messages import parse_evidence
from fire_perception.pipeline.evidence import DetectionEvidence

_START_TIMEOUT_S = 120.0
_WARM_UP_FRAMES = 45  # until the verifier has loaded


def time_graph(
    result: BenchmarkResult, options: Sequence[str], duration_s: float, ros_args: Sequence[str], namespace: str
) -> None:
    """Run the graph in `namespace` for `duration_s`, and record its latency and resource use in `result`."""
    labels = (FLAME, SMOKE)[: result.streams]
    node_names = ["camera_driver", *(f"{label}_detector" for label in labels), "fusion", "operator"]
    with ExitStack() as stack:
        log_file = stack.enter_context(tempfile.TemporaryFile("w+"))
        environment = os.environ | {"FIRE_STATE_DIR": stack.enter_context(tempfile.TemporaryDirectory())}
        processes, started_s = [], time.time()
        for group in node_names if result.interface == "separate" else [",".join(node_names)]:
            arguments = [*FIRE_COMMAND, "run", "--nodes", group, "--namespace", namespace, *options, *ros_args]
            processes.append(
                stack.enter_context(subprocess.Popen(arguments, stdout=log_file, stderr=log_file, env=environment))
            )
            stack.callback(processes[-1].terminate)
        container = stack.enter_context(NodeContainer())
        node = FireNode(container, "stopwatch", Settings, NodeOptions(namespace))
        received: list[tuple[float, Detection2DArray]] = []
        node.create_subscription(
            Detection2DArray,
            f"fire/{labels[-1]}/detections",
            lambda message: received.append((time.time(), message)),
            10,
        )
        container.spin_for(
            _START_TIMEOUT_S, lambda: len(received) > _WARM_UP_FRAMES or any(process.poll() for process in processes)
        )
        if len(received) <= _WARM_UP_FRAMES:
            log_file.seek(0)
            raise FireError(f"the graph published no detections: {log_file.read().strip()}")
        result.startup_s = round(received[0][0] - started_s, 2)
        received.clear()
        with measure_resources(result, [process.pid for process in processes]):
            container.spin_for(duration_s)
        result.fps = round(len(received) / duration_s, 1)
        if received:
            result.add_times(
                "total", [receive_time_s - seconds(message.header.stamp) for receive_time_s, message in received]
            )
            result.add_times(
                "publish", _time_publishing(node.create_publisher(Detection2DArray, "timed", 10), labels[-1], received)
            )


def _time_publishing(publisher: Publisher, label: str, received: list[tuple[float, Detection2DArray]]) -> list[float]:
    """Return the seconds taken to rebuild and publish each `received` message."""
    times = []
    for _, message in received:
        evidence = parse_evidence(message, label)
        assert isinstance(evidence, DetectionEvidence)
        started_s = time.perf_counter()
        publisher.publish(build_message(Detection2DArray, evidence.encode(message.header)))
        times.append(time.perf_counter() - started_s)
    return times
