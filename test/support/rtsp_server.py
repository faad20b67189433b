"""A minimal loopback RTSP server: MPEG-4 video over interleaved RTP. Usage: rtsp_server.py PORT VIDEO.avi"""

import contextlib
import itertools
import re
import socketserver
import struct
import sys
import time

import cv2

RATE_HZ = 10
PAYLOAD_TYPE, PAYLOAD_BYTES = 96, 1400
GROUP_OF_PICTURES = b"\0\0\1\xb3"  # in an AVI file, the headers come before the first one
SDP_TEMPLATE = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 MP4V-ES/90000\r\na=fmtp:96 config={}\r\na=control:video\r\n"


def read_packets(path):
    """Return the codec headers and the compressed frames of the video at `path`."""
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
    frames = []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame.tobytes())
    return frames[0].partition(GROUP_OF_PICTURES)[0], frames


class RtspRequestHandler(socketserver.StreamRequestHandler):
    """Answers one client's RTSP requests, and streams the video in a loop after PLAY."""

    def handle(self):
        with contextlib.suppress(OSError):
            while request := b"".join(itertools.takewhile(bytes.strip, self.rfile)).decode():
                body = SDP_TEMPLATE.format(HEADERS.hex()) if request.startswith("DESCRIBE") else ""
                status = "461 Unsupported Transport" if "client_port" in request else "200 OK"
                lines = [f"RTSP/1.0 {status}", re.search(r"CSeq: *\d+", request)[0], "Session: 1"]
                if request.startswith("SETUP"):
                    lines.append("Transport: RTP/AVP/TCP;unicast;interleaved=0-1")
                self.wfile.write("\r\n".join([*lines, f"Content-Length: {len(body)}", "", body]).encode())
                if request.startswith("PLAY"):
                    self.stream_video()

    def stream_video(self):
        """Send the frames as RTP packets at `RATE_HZ`, until the client disconnects."""
        sequence = itertools.count()
        for index, frame in enumerate(itertools.cycle(FRAMES)):
            for start in range(0, len(frame), PAYLOAD_BYTES):
                marker_bit = 128 if start + PAYLOAD_BYTES >= len(frame) else 0
                rtp_header = struct.pack(
                    ">BBHII", 128, PAYLOAD_TYPE | marker_bit, next(sequence) % 65536, index * 90000 // RATE_HZ, 1
                )
                packet = rtp_header + frame[start : start + PAYLOAD_BYTES]
                self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
            time.sleep(1 / RATE_HZ)


if __name__ == "__main__":
    HEADERS, FRAMES = read_packets(sys.argv[2])
    socketserver.ThreadingTCPServer.allow_reuse_address = True
    socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), RtspRequestHandler).serve_forever()
