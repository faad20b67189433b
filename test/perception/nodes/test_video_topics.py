import threading

import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Header, String

from fire_common.errors import FireError
from fire_common.ros.frame_processor import FrameProcessor
from fire_common.ros.image_subscriber import ImageSubscriber, ReceivedFrame
from fire_common.ros.node import FireNode, NodeOptions
from fire_common.ros.node_container import NodeContainer
from fire_common.ros.packet_worker import MAX_QUEUED_PACKETS, PacketWorker
from fire_common.settings import Settings
from fire_perception.nodes.bag_player import BagPlayer
from support.videos import FFMPEG_PACKET, encode_packets, get_image_number, make_numbered_images, write_packet_bag
from support.waiting import wait_until


@pytest.fixture
def listener(graph):
    """Yield a container, its subscriber of the camera topic, the received frames and a function that spins."""
    with NodeContainer() as container:
        node, frames = FireNode(container, "listener", Settings, NodeOptions(graph.namespace)), []
        subscriber = ImageSubscriber.get_or_create(node, "camera/image_raw")
        subscriber.add_listener(frames.append)

        def spin_until(condition):
            graph.wait_until(condition, repeat=lambda: container.spin_for(0.02, lambda: False))

        yield container, subscriber, frames, spin_until


def make_message(index, data, codec="h264"):
    return CompressedImage(header=Header(frame_id=str(index)), format=codec, data=data)


def test_burst_of_packets_is_decoded_and_an_invalid_packet_is_reported(graph, listener):
    _, _, frames, spin_until = listener
    publisher = graph.node.create_publisher(CompressedImage, "camera/image_raw/ffmpeg", 64)
    spin_until(publisher.get_subscription_count)
    for index, data in [(-1, b"corrupt"), *encode_packets(make_numbered_images(30))]:
        publisher.publish(make_message(index, data))
    spin_until(lambda: len(frames) > 25)
    with pytest.raises(FireError, match="h264 packet is corrupt"):
        get_image_number(frames[0].bgr)
    assert [(frame.header.frame_id, get_image_number(frame.bgr)) for frame in frames[1:26]] == [
        (str(index), index) for index in range(25)
    ]


def test_bag_player_plays_packets_without_their_message_package(graph, listener, tmp_path):
    container, _, frames, _ = listener
    packets = encode_packets(make_numbered_images(10), "libx265")
    bag = write_packet_bag(tmp_path / "a.mcap", FFMPEG_PACKET, "hevc_nvenc", packets)
    BagPlayer(container, NodeOptions(graph.namespace, {"bag": str(bag)}))
    container.spin_for(60, lambda: len(frames) > 5)
    assert [get_image_number(frame.bgr) for frame in frames[:6]] == list(range(6))


def test_unsupported_topic_type_is_named(graph, listener):
    _, subscriber, _, spin_until = listener
    graph.node.create_publisher(String, "camera/image_raw/ffmpeg", 1)
    spin_until(lambda: "std_msgs/msg/String; it is not supported" in subscriber.describe_missing_frames())


def test_gray_camera_is_logged_once(listener, capfd):
    container, subscriber, _, _ = listener
    shapes = []
    processor = FrameProcessor(subscriber, lambda frame: shapes.append(frame.bgr.shape))
    processor.start_health_reports(container.nodes[0], "flame")
    for index in range(12):
        subscriber.deliver(ReceivedFrame(Header(), np.full((48, 64, 3), 100, np.uint8)))
        wait_until(lambda index=index: len(shapes) > index)
    container.spin_for(0.8, lambda: False)
    processor.stop()
    assert capfd.readouterr().err.count("camera/image_raw holds only grey") == 1


def test_overloaded_decoder_reports_the_loss_and_recovers():
    may_continue, contents = threading.Event(), []

    def on_frame(_, content):
        contents.append(content)
        if not isinstance(content, CompressedImage):
            may_continue.wait(60)

    worker, packets = PacketWorker(on_frame), encode_packets(make_numbered_images(30))
    for packet in packets[:5]:
        worker.submit(make_message(*packet))
    wait_until(lambda: contents)
    for packet in [*[packets[5]] * MAX_QUEUED_PACKETS, *packets[10:]]:
        worker.submit(make_message(*packet))
    assert isinstance(contents[1], CompressedImage)
    may_continue.set()
    wait_until(lambda: not isinstance(contents[-1], CompressedImage) and get_image_number(contents[-1]) > 25)
