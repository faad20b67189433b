"""What a node's process loads, and how it serves callbacks and receives frames."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from std_msgs.msg import Header

from fire_common.ros.image_subscriber import ImageSubscriber
from fire_common.ros.node import FireNode, NodeOptions
from fire_common.ros.node_container import NodeContainer
from fire_common.settings import Settings

SOCKET_BUFFER_BYTES = int(Path("/proc/sys/net/core/rmem_max").read_text())
STOCK_PUBLISHER = """
import itertools, sys, time, rclpy, rclpy.qos
from sensor_msgs.msg import Image
rclpy.init()
publisher = rclpy.create_node("camera").create_publisher(Image, sys.argv[1], rclpy.qos.qos_profile_sensor_data)
message = Image()
message.data.frombytes(bytes(1280 * 720 * 3))
for index in itertools.count():
    message.header.frame_id = str(index)
    publisher.publish(message)
    time.sleep(0.2)
"""


@pytest.fixture
def node(graph, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with NodeContainer() as container:
        yield FireNode(container, "receiver", Settings, NodeOptions(graph.namespace))


def start_stock_publisher(graph, topic):
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_PROFILES_FILE")}
    graph.start_process(sys.executable, "-c", STOCK_PUBLISHER, topic, env=environment)


@pytest.mark.parametrize("module", ["fusion", "operator_node", "camera_driver", "notifier"])
def test_node_without_a_model_imports_no_model_code(module):
    code = f"import sys, fire_perception.nodes.graph, fire_perception.nodes.{module}; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"openvino", "onnxruntime", "google.protobuf", "fire_perception.inference.detector"} & set(modules)


def test_subscription_destroyed_by_an_earlier_callback_is_skipped(node):
    received, publisher = [], node.create_publisher(Header, "events", 10)

    def destroy_second_subscription(message):
        received.append(("first", message.frame_id))
        node.destroy_subscription(second_subscription)

    node.create_subscription(Header, "events", destroy_second_subscription, 10)
    second_subscription = node.create_subscription(Header, "events", lambda _: received.append("second"), 10)
    node.container.spin_for(30, lambda: publisher.get_subscription_count() == 2)
    for frame_id in "ab":
        publisher.publish(Header(frame_id=frame_id))
    node.container.spin_for(30, lambda: len(received) >= 2)
    assert received == [("first", "a"), ("first", "b")]


def test_error_in_a_timer_callback_is_raised(node):
    node.create_steady_timer(0.01, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        node.container.spin_for(30)


@pytest.mark.skipif(SOCKET_BUFFER_BYTES < 1280 * 720 * 3, reason="net.core.rmem_max is below the size of a frame")
def test_each_720p_frame_of_a_stock_best_effort_publisher_arrives_once(graph, node):
    frame_ids, subscriber = [], ImageSubscriber.get_or_create(node, "camera/image_raw")
    subscriber.add_listener(lambda frame: frame_ids.append(frame.header.frame_id))
    start_stock_publisher(graph, subscriber.topic)
    node.container.spin_for(60, lambda: len(frame_ids) >= 10)
    first_index = int(frame_ids[0])
    assert frame_ids[:10] == [str(first_index + offset) for offset in range(10)]


def test_stock_frames_larger_than_the_socket_buffer_still_arrive(graph, node, monkeypatch):
    monkeypatch.setattr("fire_common.ros.transport._UDP_BUFFER_BYTES", 2 << 20)
    frame_ids, subscriber = [], ImageSubscriber.get_or_create(node, "camera/image_raw")
    subscriber.add_listener(lambda frame: frame_ids.append(frame.header.frame_id))
    start_stock_publisher(graph, subscriber.topic)
    node.container.spin_for(60, lambda: len(set(frame_ids)) >= 8)
    assert len(set(frame_ids)) >= 8 and subscriber.max_udp_frame_bytes < 1280 * 720 * 3
