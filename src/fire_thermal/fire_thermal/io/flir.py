"""Reads FLIR's FFF format: one block in a radiometric JPEG, or one per frame in a .seq or .csq file.

The offsets are those of ExifTool's "FLIR Tags" page. flyr reads only JPEGs with a big-endian index and little-endian
records, which excludes Zenmuse cameras and sequences.
"""

import math
import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from fire_common.errors import FireError
from fire_common.io.images import decode_compressed
from fire_thermal.radiometry.declaration import declare_celsius
from fire_thermal.radiometry.frame_layout import MAX_PIXELS, validate_image_size
from fire_thermal.radiometry.profiles import ABSOLUTE_ZERO_C

FFF_MAGIC = b"FFF\0"
_RAW_DATA_RECORD, _CAMERA_INFO_RECORD = 0x01, 0x20
_INDEX_ENTRY_SIZE = _RAW_HEADER_SIZE = 32
_MAX_RECORD_COUNT = 1024
_MAX_PADDING_BYTES = 8192  # a longer gap between two blocks is a frame whose header was lost
_MIN_DISCONTINUITY_COUNTS = 128


@dataclass(frozen=True)
class _Calibration:
    """The Planck constants, and the linear map from a count to the signal that the object itself emits."""

    planck_r: float
    planck_b: float
    planck_f: float
    signal_per_count: float
    signal_offset: float

    @classmethod
    def from_record(cls, record: bytes) -> "_Calibration":
        """Parse a camera information record, correcting for emissivity, the atmosphere and an external window."""
        byte_order = _get_record_byte_order(record)
        emissivity, distance_m, reflected_k, air_k, window_k, window_transmission, _, humidity = struct.unpack_from(
            f"{byte_order}8f", record, 0x20
        )
        planck_r1, planck_b, planck_f = struct.unpack_from(f"{byte_order}3f", record, 0x58)
        alpha1, alpha2, beta1, beta2, air_weight = struct.unpack_from(f"{byte_order}5f", record, 0x70)
        planck_o, planck_r2 = struct.unpack_from(f"{byte_order}if", record, 0x308)
        planck_r, air_c = planck_r1 / planck_r2, air_k + ABSOLUTE_ZERO_C
        water_content = (humidity / 100 if humidity > 2 else humidity) * math.exp(
            1.5587 + 0.06939 * air_c - 2.7816e-4 * air_c**2 + 6.8455e-7 * air_c**3
        )
        # The window is assumed to be halfway, so this is the transmission of each half of the path.
        air_transmission = sum(
            weight * math.exp(-math.sqrt(distance_m / 2) * (alpha + beta * math.sqrt(water_content)))
            for weight, alpha, beta in ((air_weight, alpha1, beta1), (1 - air_weight, alpha2, beta2))
        )
        path_transmission = air_transmission**2 * window_transmission
        background_signal = sum(
            weight * planck_r / (math.exp(planck_b / kelvin) - planck_f)
            for weight, kelvin in (
                ((1 - emissivity) * path_transmission, reflected_k),
                ((1 - air_transmission) * (1 + window_transmission * air_transmission), air_k),
                ((1 - window_transmission) * air_transmission, window_k),
            )
            if weight
        )
        signal_per_count = 1 / (emissivity * path_transmission)
        if not (signal_per_count > 0 and planck_r > 0 and planck_b > 0):
            raise FireError(f"its FLIR calibration is invalid: emissivity={emissivity:g}, Planck B={planck_b:g}")
        return cls(planck_r, planck_b, planck_f, signal_per_count, (planck_o - background_signal) * signal_per_count)

    def convert_to_celsius(self, counts: np.ndarray) -> np.ndarray:
        """Return `counts` in °C: NaN below the range of the Planck curve, and infinity above it."""
        with np.errstate(all="ignore"):
            signal = counts * np.float32(self.signal_per_count) + np.float32(self.signal_offset)
            signal[signal <= 0] = np.nan
            return self.planck_b / np.log(np.maximum(self.planck_r / signal + self.planck_f, 1)) + ABSOLUTE_ZERO_C


def decode_flir_frames(data: bytes | mmap.mmap) -> Iterator[np.ndarray]:
    """Yield the frame of each FFF block in `data`, in declared °C."""
    calibration, frame_count = None, 0
    block_start = data.find(FFF_MAGIC)
    while block_start >= 0:
        try:
            records, block_end = _read_records(data, block_start)
            if _CAMERA_INFO_RECORD in records:
                calibration = _Calibration.from_record(records[_CAMERA_INFO_RECORD])
            counts = _decode_counts(records[_RAW_DATA_RECORD]) if _RAW_DATA_RECORD in records else None
        except (struct.error, ArithmeticError, ValueError) as error:
            raise FireError(f"the FLIR data of frame {frame_count} is corrupt or truncated: {error}") from None
        if counts is not None:
            if calibration is None:
                raise FireError("its FLIR data has no calibration, so its counts are not temperatures")
            frame_count += 1
            yield declare_celsius(calibration.convert_to_celsius(counts))
        block_start = data.find(FFF_MAGIC, block_end)
        if (len(data) if block_start < 0 else block_start) - block_end > _MAX_PADDING_BYTES:
            raise FireError(f"the FLIR data after {frame_count} frame(s) is corrupt: it has no FFF header")
    if not frame_count:
        raise FireError("it holds no FLIR frame: it is corrupt, not radiometric or in another format")


def _read_records(data: bytes | mmap.mmap, block_start: int) -> tuple[dict[int, bytes], int]:
    """Return the image and calibration records of the block at `block_start` by type, and the block's end offset."""
    byte_order = ">" if struct.unpack_from(">I", data, block_start + 0x14)[0] < 0x10000 else "<"  # the version is 1xx
    index_offset, record_count = struct.unpack_from(f"{byte_order}II", data, block_start + 0x18)
    if record_count > _MAX_RECORD_COUNT:
        raise ValueError(f"its index has {record_count} records, over the limit of {_MAX_RECORD_COUNT}")
    index_start = block_start + index_offset
    index_end = index_start + record_count * _INDEX_ENTRY_SIZE
    records: dict[int, bytes] = {}
    block_end = max(index_end, block_start + len(FFF_MAGIC))
    for entry_start in range(index_start, index_end, _INDEX_ENTRY_SIZE):
        record_type, offset, length = struct.unpack_from(f"{byte_order}H10xII", data, entry_start)
        record_end = block_start + offset + length
        if record_type:
            block_end = max(block_end, record_end)
        if record_type in (_RAW_DATA_RECORD, _CAMERA_INFO_RECORD):
            if record_end > len(data):
                raise ValueError(f"{record_end - len(data)} bytes are missing")
            records.setdefault(record_type, data[block_start + offset : record_end])
    return records, block_end


def _get_record_byte_order(record: bytes) -> str:
    """Return the `struct` byte order of `record`, whose first 16-bit word is 2."""
    return ">" if record[:1] == b"\0" else "<"


def _decode_counts(record: bytes) -> np.ndarray:
    """Return the 16-bit image of a raw data record, which is stored as PNG, as JPEG-LS or uncompressed."""
    byte_order = _get_record_byte_order(record)
    width, height = struct.unpack_from(f"{byte_order}HH", record, 2)
    validate_image_size(width, height)
    payload = record[_RAW_HEADER_SIZE:]
    if payload.startswith(b"\x89PNG"):
        counts = _correct_byte_order(decode_compressed(payload, cv2.IMREAD_UNCHANGED).byteswap())
    elif payload.startswith(b"\xff\xd8\xff"):
        counts = _decode_jpeg_ls(payload)
    else:
        counts = _correct_byte_order(np.frombuffer(payload, f"{byte_order}u2", width * height).reshape(height, width))
    if counts.shape != (height, width) or counts.itemsize != 2:
        raise ValueError(f"its image is {counts.dtype} of shape {counts.shape}, not 16-bit {width}x{height}")
    return counts


def _decode_jpeg_ls(payload: bytes) -> np.ndarray:
    import av

    decoder = av.CodecContext.create("jpegls", "r")
    decoder.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "explode"}
    try:
        (frame,) = decoder.decode(av.Packet(payload))  # type: ignore[attr-defined]
    except av.FFmpegError as error:
        raise ValueError(error) from None
    return np.asarray(frame.to_ndarray())


def _correct_byte_order(counts: np.ndarray) -> np.ndarray:
    """Return `counts`, byte-swapped if that is much smoother. Cameras differ in the order, and do not declare it."""
    rows = counts[:: max(len(counts) // 16, 1)]
    discontinuity_count, swapped_discontinuity_count = (
        np.count_nonzero(np.abs(np.diff(candidate.astype(np.int32))) >= _MIN_DISCONTINUITY_COUNTS)
        for candidate in (rows, rows.byteswap())
    )
    return counts.byteswap() if 2 * swapped_discontinuity_count < discontinuity_count else counts
