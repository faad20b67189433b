"""Encodes videos and video packets as other tools do."""

import struct
from fractions import Fraction

import av
import numpy as np
from mcap.writer import Writer

from support.bags import to_time_ns

FFMPEG_PACKET, COMPRESSED_IMAGE = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket", "sensor_msgs/msg/CompressedImage"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
_OPTIONS = {
    "libx264": {"preset": "ultrafast", "x264-params": "keyint=10:bframes=2"},
    "libx265": {"preset": "ultrafast", "x265-params": "keyint=10:log-level=none:pools=none:repeat-headers=1"},
}


def make_numbered_images(count, size=(64, 48)):
    """Return up to 32 orange images, each with a white stripe whose position is its index."""
    images = np.full((count, size[1], 32, size[0] // 32, 3), (30, 120, 220), np.uint8)
    images[range(count), :, range(count)] = 255
    return list(images.reshape(count, size[1], size[0], 3))


def get_image_number(image):
    """Return the index of an image from `make_numbered_images`."""
    return int(np.asarray(image).mean((0, 2)).reshape(32, -1).mean(1).argmax())


def encode_video(path, images, codec="libx264", timestamps=None, audio_s=0, container_format=None, **context_fields):
    """Write `images` at 10 Hz, or at `timestamps` in tenths of a second, and return `path`."""
    with av.open(str(path), "w", container_format) as container:
        stream = container.add_stream(codec, 10, _OPTIONS.get(codec, {}))
        height, width = images[0].shape[:2]
        for name, value in {"width": width, "height": height, **context_fields}.items():
            setattr(stream.codec_context, name, value)
        audio_stream = container.add_stream("pcm_s16le", 8000, layout="mono") if audio_s else None
        for image, timestamp in zip(images, timestamps or range(len(images)), strict=True):
            frame = av.VideoFrame.from_ndarray(image, "bgr24")
            frame.pts, frame.time_base = timestamp, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        for second in range(audio_s):
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), "s16", "mono")
            samples.sample_rate, samples.pts = 8000, 8000 * second
            container.mux(audio_stream.encode(samples))
    return path


def encode_packets(images, codec="libx264"):
    """Return the (image index, Annex B data) of each packet of `images`, in decoding order."""
    encoder = av.CodecContext.create(codec, "w")
    encoder.height, encoder.width = images[0].shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.options = "yuv420p", Fraction(1, 10), dict(_OPTIONS[codec])
    packets = []
    for index, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, "bgr24")
        frame.pts = index
        packets += encoder.encode(frame)
    return [(packet.pts, bytes(packet)) for packet in packets + encoder.encode()]


def serialize_packet(message_type, time_s, codec_name, data):
    """Return the message in CDR. The fields are listed here, so that the product's definitions are tested."""
    codec, packet = codec_name.encode() + b"\0", bytes(data)
    header = [*(("I", value) for value in divmod(to_time_ns(time_s), 10**9)), b"optical\0"]
    fields = {
        FFMPEG_PACKET: [("i", 64), ("i", 48), codec, ("Q", 0), ("B", 0), ("?", False), packet],
        COMPRESSED_IMAGE: [codec, packet],
    }.get(message_type, [packet, codec])
    body = b""
    for field in header + fields:
        (code, value), tail = (("I", len(field)), field) if isinstance(field, bytes) else (field, b"")
        body += bytes(-len(body) % struct.calcsize(code)) + struct.pack(f"<{code}", value) + tail
    return b"\0\1\0\0" + body


def write_packet_bag(path, message_type, codec_name, packets):
    """Write the result of `encode_packets` as a 10 Hz topic in an MCAP file, and return `path`."""
    with path.open("wb") as file:
        writer = Writer(file, use_chunking=False)
        writer.start("ros2")
        channel = writer.register_channel("/front/video", "cdr", writer.register_schema(message_type, "ros2msg", b""))
        for arrival_index, (index, data) in enumerate(packets):
            time_ns = to_time_ns(arrival_index / 10)
            writer.add_message(channel, time_ns, serialize_packet(message_type, index / 10, codec_name, data), time_ns)
        writer.finish()
    return path
