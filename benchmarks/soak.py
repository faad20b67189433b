"""Soak test in ten intervals, with intermittent fires. It fails if memory or time grows after the second interval.

Memory is the process's anonymous resident set: the kernel may reclaim the pages of libraries, which would hide a leak.

python benchmarks/soak.py algorithms [FRAMES] | graph [MINUTES]
"""

import itertools
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator

import numpy as np

from fire_common.detections import Stamp
from fire_common.transforms import seconds
from fire_perception.benchmark.commands import FIRE_COMMAND
from fire_perception.benchmark.measurements import read_cpu_time_s, read_memory_mb
from fire_perception.config.isolation import isolate_graph
from fire_perception.fusion.fusion import Fusion
from fire_perception.inference.detector import Detector
from fire_perception.pipeline.camera_stage import CameraStage
from fire_perception.pipeline.fusion_stage import FusionStage
from fire_perception.pipeline.thermal_stage import ThermalStage
from fire_simulation.cameras import SimulatedCamera
from fire_simulation.scenarios import get_scenario
from fire_thermal.settings import HotspotSettings

INTERVAL_COUNT, RATE_HZ = 10, 30
MAX_GROWTH_MB, MAX_SLOWDOWN = 10, 1.3

IntervalResult = tuple[list[float], float, float, int]  # seconds per frame, total CPU seconds, MB, alarm count


def run_algorithm_soak(frame_count: float = 1e6) -> Iterator[IntervalResult]:
    """Yield each interval of `frame_count` frames, half color and half thermal. Stateless inference is precomputed."""
    detector = Detector()
    cameras = [SimulatedCamera(get_scenario("growing_fire"), name) for name in ("camera", "thermal")]
    idle_frames, fire_frames = (
        [
            (
                detector.process_frame(cameras[0].render_image(start + index / RATE_HZ)),
                cameras[1].render_image(start + index / RATE_HZ),
            )
            for index in range(50)
        ]
        for start in (0, 8)
    )
    loop = enumerate(itertools.cycle(idle_frames * 16 + fire_frames * 4))
    camera_stage, thermal_stage = CameraStage(detector), ThermalStage(HotspotSettings())
    fusion_stage = FusionStage(Fusion())
    for _ in range(INTERVAL_COUNT):
        times, alarms = [], set()
        for index, (inference, celsius) in itertools.islice(loop, int(frame_count) // 2 // INTERVAL_COUNT):
            started_s, time_s = time.thread_time(), index / RATE_HZ
            stamp = Stamp("", time_s)
            changes = fusion_stage.process_event(thermal_stage.process_frame(celsius, time_s, stamp)[0])
            changes += fusion_stage.process_event(camera_stage.process_inference(inference, time_s, stamp))
            alarms |= {change.incident for change in changes if change.level == "alarm"}
            times.append(time.thread_time() - started_s)
        yield times, sum(times), read_memory_mb(os.getpid(), "RssAnon"), len(alarms)


def run_graph_soak(minutes: float = 60) -> Iterator[IntervalResult]:
    """Yield each interval of the looped demo scene with all nodes. Each alarm saves evidence and is later cleared."""
    from fire_msgs.msg import FireAlarm
    from fire_msgs.srv import IncidentRequest
    from vision_msgs.msg import Detection2DArray

    from fire_common.ros.node import FireNode, NodeOptions
    from fire_common.ros.node_container import NodeContainer
    from fire_common.settings import Settings

    namespace = f"/fire_soak_{os.getpid()}"
    settings = [f"--set={text}" for text in ("loop=true", "keep_incidents=true", "evidence_quota_mb=20")]
    command = [*FIRE_COMMAND, "run", "--preset=demo", f"--namespace={namespace}", *settings, *isolate_graph(namespace)]
    with tempfile.TemporaryDirectory() as state_directory, NodeContainer() as container:
        output_options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(command, env=os.environ | {"FIRE_STATE_DIR": state_directory}, **output_options)
        node, times, alarms = FireNode(container, "soak", Settings, NodeOptions(namespace)), [], set()

        def record_alarm(message: FireAlarm) -> None:
            if message.level == "alarm":
                alarms.add(message.incident)

        node.create_subscription(
            Detection2DArray,
            "fire/flame/detections",
            lambda message: times.append(time.time() - seconds(message.header.stamp)),
            10,
        )
        node.create_subscription(FireAlarm, "fire/alarms", record_alarm, 10)
        clear_client = node.create_client(IncidentRequest, "fire/clear")
        node.create_steady_timer(20, lambda: clear_client.call_async(IncidentRequest.Request(incident="all")))
        try:
            container.spin(lambda: bool(times) or process.poll() is not None)
            for _ in range(INTERVAL_COUNT):
                deadline_s, start_cpu_s = time.monotonic() + 60 * minutes / INTERVAL_COUNT, read_cpu_time_s(process.pid)
                container.spin(lambda deadline_s=deadline_s: time.monotonic() > deadline_s)
                yield (
                    times,
                    read_cpu_time_s(process.pid) - start_cpu_s,
                    read_memory_mb(process.pid, "RssAnon"),
                    len(alarms),
                )
                times.clear()
                alarms.clear()
        finally:
            process.terminate()
            process.wait()


def time_reference_workload(times_ms: list[float]) -> None:
    """Append a fixed workload's time to `times_ms` twice a second: a shared machine's speed varies by 50%."""
    while True:
        started_s = time.thread_time()
        sorted(str(number) for number in range(5000))
        times_ms.append(1000 * (time.thread_time() - started_s))
        time.sleep(0.5)


def main() -> None:
    """Run the selected soak test, printing each interval's row as it completes."""
    intervals, rows = (
        {"algorithms": run_algorithm_soak, "graph": run_graph_soak}[sys.argv[1]](*map(float, sys.argv[2:])),
        [],
    )
    reference_times_ms: list[float] = []
    threading.Thread(target=time_reference_workload, args=[reference_times_ms], daemon=True).start()
    print("| Interval | Frames | Alarms | Median ms | p99 ms | CPU ms per frame | Reference ms | MB |")
    print("|---" * 8 + "|")
    for number, (times, cpu_s, megabytes, alarms) in enumerate(intervals, 1):
        cpu_ms, reference_ms = 1000 * cpu_s / len(times), np.mean(reference_times_ms)
        del reference_times_ms[:-1]
        rows.append((cpu_ms, reference_ms, megabytes, alarms))
        figures = [*(1000 * np.percentile(times, (50, 99))), cpu_ms, reference_ms]
        cells = number, len(times), alarms, *(f"{value:.2f}" for value in figures), round(megabytes)
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    (early_ms, early_reference_ms, early_mb, _), (late_ms, late_reference_ms, late_mb, _) = rows[1], rows[-1]
    machine_slowdown = max(late_reference_ms / early_reference_ms, 1)
    if late_ms > MAX_SLOWDOWN * machine_slowdown * early_ms or late_mb > early_mb + MAX_GROWTH_MB:
        sys.exit("time or memory grew")
    if not all(alarms for *_, alarms in rows):
        sys.exit("the alarms stopped")


if __name__ == "__main__":
    main()
