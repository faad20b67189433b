"""Measures the fraction of a standard rclpy publisher's frames that produce detections, and their latency.

python benchmarks/transport.py [--best-effort] [--size 1280x720] [--seconds 20] [-- OPTIONS OF fire run]
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import rclpy
from fire_msgs.msg import FireStatus
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from fire_common.ros.messages import build_image_message
from fire_common.transforms import seconds
from fire_perception.inference.backends.self_test import SELF_TEST_IMAGE

RATE_HZ = 30


def main() -> None:
    """Start `fire run`, measure it, and time its shutdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--best-effort", action="store_true")
    parser.add_argument("--size", default="1280x720")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_args()

    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    namespace = f"/transport_{os.getpid()}"
    fire_executable = Path(sys.executable).with_name("fire")
    state_directory = tempfile.TemporaryDirectory()
    graph_process = subprocess.Popen(
        [fire_executable, "run", "--no-thermal", "--namespace", namespace, *arguments.options],
        stdout=sys.stderr,
        env=os.environ | {"FIRE_STATE_DIR": state_directory.name},
    )
    try:
        measure_transport(namespace, arguments)
    finally:
        interrupt_time_s = time.monotonic()
        graph_process.send_signal(signal.SIGINT)
        print(f"Ctrl-C: exit code {graph_process.wait(10)} after {time.monotonic() - interrupt_time_s:.2f} s")
        state_directory.cleanup()


def measure_transport(namespace: str, arguments: argparse.Namespace) -> None:
    """Publish images in `namespace`, and print the delivery rate, latency and final status."""
    rclpy.init()
    node = rclpy.create_node("stock_camera", namespace=namespace)
    reliability = ReliabilityPolicy.BEST_EFFORT if arguments.best_effort else ReliabilityPolicy.RELIABLE
    publisher = node.create_publisher(Image, "camera/image_raw", QoSProfile(depth=10, reliability=reliability))
    latencies, statuses = [], []
    node.create_subscription(
        Detection2DArray,
        "fire/flame/detections",
        lambda message: latencies.append(time.time() - seconds(message.header.stamp)),
        100,
    )
    node.create_subscription(FireStatus, "fire/status", statuses.append, 10)

    def spin_until(deadline: float) -> None:
        while (remaining_s := deadline - time.monotonic()) > 0:
            rclpy.spin_once(node, timeout_sec=remaining_s)

    discovery_deadline_s = time.monotonic() + 30
    while not (publisher.get_subscription_count() and statuses) and time.monotonic() < discovery_deadline_s:
        spin_until(time.monotonic() + 0.1)
    image = cv2.resize(cv2.imread(str(SELF_TEST_IMAGE)), tuple(map(int, arguments.size.split("x"))))
    images = [image, cv2.add(image, np.ones_like(image))]
    frame_count, start_s = round(arguments.seconds * RATE_HZ), time.monotonic()
    for index in range(frame_count):
        publisher.publish(build_image_message(Header(stamp=node.get_clock().now().to_msg()), images[index % 2]))
        spin_until(start_s + (index + 1) / RATE_HZ)
    last_status = statuses[-1]
    spin_until(time.monotonic() + 1)
    print(f"{len(latencies)} of {frame_count} frames processed ({len(latencies) / frame_count:.1%})")
    if latencies:
        print(
            "from stamp to detections: p50 {:.1f} ms, p99 {:.1f} ms".format(*np.percentile(latencies, [50, 99]) * 1e3)
        )
    print(f"status: {last_status.state}. {last_status.sensors[0].detail}")


if __name__ == "__main__":
    main()
