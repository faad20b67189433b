"""Synthetic FLIR and DJI files."""

import struct

import av
import cv2
import numpy as np

PLANCK_R1, PLANCK_R2, PLANCK_B, PLANCK_F, PLANCK_O = 21106.77, 0.125, 1501.0, 1.0, -7340


def _compute_signal(celsius):
    return PLANCK_R1 / PLANCK_R2 / (np.exp(PLANCK_B / (np.float64(celsius) + 273.15)) - PLANCK_F)


def _encode_jpeg_ls(counts):
    encoder = av.CodecContext.create("jpegls", "w")
    encoder.height, encoder.width = counts.shape
    encoder.pix_fmt = "gray16le"
    (packet,) = encoder.encode(av.VideoFrame.from_ndarray(counts, "gray16le"))
    return bytes(packet)


def encode_fff(celsius, index_order=">", record_order="<", storage="raw", emissivity=0.9):
    """Return an FFF block of `celsius`, seen through no air in surroundings of 20 °C.

    `storage` is raw, png, swapped_png or jpeg_ls.
    """
    signal = emissivity * _compute_signal(celsius) + (1 - emissivity) * _compute_signal(20)
    counts = (signal - PLANCK_O).round().astype(np.uint16)
    camera_info = bytearray(0x400)
    struct.pack_into(f"{record_order}H", camera_info, 0, 2)
    struct.pack_into(f"{record_order}8f", camera_info, 0x20, emissivity, 0, 293.15, 293.15, 293.15, 1, 0, 0.5)
    struct.pack_into(f"{record_order}3f", camera_info, 0x58, PLANCK_R1, PLANCK_B, PLANCK_F)
    struct.pack_into(f"{record_order}5f", camera_info, 0x70, 0.006569, 0.01262, -0.002276, -0.00667, 1.9)
    struct.pack_into(f"{record_order}if", camera_info, 0x308, PLANCK_O, PLANCK_R2)
    if storage == "raw":
        payload = counts.astype(f"{record_order}u2").tobytes()
    elif storage == "jpeg_ls":
        payload = _encode_jpeg_ls(counts)
    else:
        payload = cv2.imencode(".png", counts.byteswap() if storage == "swapped_png" else counts)[1].tobytes()
    raw_data = struct.pack(f"{record_order}3H26x", 2, *counts.shape[::-1]) + payload
    return b"".join(
        [
            struct.pack(f"{index_order}20s3I32x", b"FFF\0", 100, 64, 2),
            struct.pack(f"{index_order}H10xII12x", 0x20, 128, len(camera_info)),
            struct.pack(f"{index_order}H10xII12x", 0x01, 128 + len(camera_info), len(raw_data)),
            camera_info,
            raw_data,
        ]
    )


def encode_jpeg(segments=()):
    """Return a black JPEG with `segments` of (application number, content)."""
    jpeg = cv2.imencode(".jpg", np.zeros((16, 16, 3), np.uint8))[1].tobytes()
    headers = (struct.pack(">BBH", 0xFF, 0xE0 + number, len(content) + 2) + content for number, content in segments)
    return jpeg[:2] + b"".join(headers) + jpeg[2:]


def encode_flir_jpeg(celsius, **options):
    """Return a FLIR radiometric JPEG of `celsius`; see `encode_fff` for `options`."""
    block = encode_fff(celsius, **options)
    chunks = [block[start : start + 20000] for start in range(0, len(block), 20000)]
    return encode_jpeg((1, b"FLIR\0\1" + bytes([index, len(chunks) - 1]) + chunk) for index, chunk in enumerate(chunks))


def encode_dji_jpeg():
    """Return a JPEG with the segments of a DJI R-JPEG, and no valid counts."""
    return encode_jpeg([(3, bytes(40000)), (4, b"\xff\xd2\xd1\xffiirp")])
