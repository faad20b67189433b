"""Decodes image topics that carry video packets, in which a frame depends on the earlier packets."""

from types import SimpleNamespace
from typing import Any, Generic, TypeVar

from fire_common.errors import FireError
from fire_common.io.images import MAX_PIXELS, get_video_codec
from fire_common.io.lazy_image import LazyImage

TagT = TypeVar("TagT")

_FOXGLOVE_FIELDS = "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
# The message types that are equivalent to a `CompressedImage`, with their fields.
PACKET_TYPE_DEFINITIONS = {
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": (
        "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\n"
        "uint64 pts\nuint8 flags\nbool is_bigendian\nuint8[] data"
    ),
    "foxglove_msgs/msg/CompressedVideo": _FOXGLOVE_FIELDS,
    "foxglove_msgs/msg/CompressedImage": _FOXGLOVE_FIELDS,
}
COLOR_TRANSPORTS = ("/compressed", "/ffmpeg", "/foxglove")  # the suffixes of image_transport's topics
_MAX_REORDERED_PACKETS = 16  # the limit of H.264 and H.265
_DECODER_NAMES = {"av1": "libdav1d"}  # FFmpeg's decoder named `av1` requires hardware


def to_compressed_image(message: Any) -> Any:
    """Return `message`, of a type in `PACKET_TYPE_DEFINITIONS`, with the fields of a `CompressedImage`."""
    if hasattr(message, "header"):  # `encoding` is the codec or encoder, optionally followed by pixel formats
        return SimpleNamespace(header=message.header, format=message.encoding, data=message.data)
    header = SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)
    return SimpleNamespace(header=header, format=message.format, data=message.data)


class PacketDecoder(Generic[TagT]):
    """Decodes the packets of one topic, which it must receive completely and in order."""

    def __init__(self) -> None:
        self._codec: str | None = None
        self._context: Any = None
        self._tags: dict[int, TagT] = {}  # by packet index, until the packet's frame is decoded
        self._packet_index = self._packets_since_frame = 0

    def decode_packet(self, message: Any, tag: TagT) -> list[tuple[LazyImage, TagT]]:
        """Return the frames that the `CompressedImage` `message` completes, each with the `tag` of its own packet.

        Raise FireError if the packet cannot be decoded. Later packets may still be valid.
        """
        import av

        if (codec := get_video_codec(message)) != self._codec and codec:
            self._codec, self._context = codec, av.CodecContext.create(_DECODER_NAMES.get(codec, codec), "r")
            self._context.options = {"max_pixels": str(MAX_PIXELS)}
        if not len(message.data):  # an empty packet would end the stream
            raise FireError(f"the {self._codec} packet is empty")
        packet = av.Packet(bytes(message.data))
        packet.pts = self._packet_index = self._packet_index + 1
        self._tags[self._packet_index] = tag
        self._tags.pop(self._packet_index - 4 * _MAX_REORDERED_PACKETS, None)
        frames = self._decode_frames(packet)
        self._packets_since_frame = 0 if frames else self._packets_since_frame + 1
        if self._packets_since_frame > _MAX_REORDERED_PACKETS:
            raise FireError(f"no {self._codec} key frame has arrived: shorten the encoder's key frame interval")
        return frames

    def flush(self) -> list[tuple[LazyImage, TagT]]:
        """Return the frames that are still held for reordering at the end of the topic."""
        return self._decode_frames(None) if self._context else []

    def _decode_frames(self, packet: Any) -> list[tuple[LazyImage, TagT]]:
        import av

        try:
            frames = self._context.decode(packet)
        except av.FFmpegError:
            raise FireError(f"the {self._codec} packet is corrupt or precedes the first key frame") from None
        return [(LazyImage(frame), self._tags.pop(frame.pts)) for frame in frames if frame.pts in self._tags]
