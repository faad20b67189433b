"""Decodes a live topic's video packets on a thread."""

import queue
import threading
from collections.abc import Callable
from typing import Any

from fire_common.errors import FireError
from fire_common.io.video_packets import PacketDecoder

MAX_QUEUED_PACKETS = 64
_IDLE_TIMEOUT_S = 1.0


class PacketWorker:
    """Decodes every packet, and passes the header and image of the newest frame to `on_frame`.

    An undecodable packet is passed on as its message, so that it is reported like any other invalid frame.
    """

    def __init__(self, on_frame: Callable[[Any, Any], None]) -> None:
        self._on_frame = on_frame
        self._decoder: PacketDecoder[Any] = PacketDecoder()
        self._messages: queue.Queue[Any] = queue.Queue()
        self._lock = threading.Lock()
        self._is_running = False

    def submit(self, message: Any) -> None:
        """Queue the `CompressedImage` `message` without blocking. A full queue is discarded and reported."""
        with self._lock:
            if self._messages.qsize() >= MAX_QUEUED_PACKETS:
                self._messages = queue.Queue()
                self._on_frame(message.header, message)
            self._messages.put(message)
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._decode_packets, name="video decoder", daemon=True).start()

    def _decode_packets(self) -> None:
        """Decode until the topic is idle, so that the thread needs no stop signal."""
        while True:
            try:
                self._decode_message(self._messages.get(timeout=_IDLE_TIMEOUT_S))
            except queue.Empty:
                with self._lock:
                    if self._messages.empty():
                        self._is_running = False
                        return

    def _decode_message(self, message: Any) -> None:
        try:
            for image, header in self._decoder.decode_packet(message, message.header)[-1:]:
                self._on_frame(header, image)
        except FireError:
            self._on_frame(message.header, message)
