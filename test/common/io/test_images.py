"""Decoding of image messages and image files."""

import io
import struct
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image
import pillow_heif
import pytest

from fire_common.errors import FireError
from fire_common.io import images
from support.images import make_fire_image

ORANGE = (30, 120, 220)
BGR_IMAGE = np.full((8, 12, 3), ORANGE, np.uint8)


def make_message(samples, encoding, padding=0, big_endian=False):
    height, width = samples.shape[:2]
    rows = samples.astype(samples.dtype.newbyteorder(">" if big_endian else "<")).reshape(height, -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    fields = {"height": height, "width": width, "step": rows.shape[1], "is_bigendian": big_endian}
    return SimpleNamespace(encoding=encoding, data=rows.tobytes(), **fields)


def make_packed_yuv(order):
    values = dict(zip("yuv", (136, 74, 178), strict=True))  # ORANGE in BT.601's limited range
    return np.tile(np.uint8([values[name] for name in order]), (8, 6)).reshape(8, 12, 2)


def make_bayer_mosaic(pattern):
    return np.tile(np.uint8([ORANGE["bgr".index(color)] for color in pattern]).reshape(2, 2), (4, 6))


SAMPLES_BY_ENCODING = {
    "bgr8": BGR_IMAGE,
    "rgb8": BGR_IMAGE[..., ::-1],
    "bgra8": cv2.cvtColor(BGR_IMAGE, cv2.COLOR_BGR2BGRA),
    "rgba8": cv2.cvtColor(BGR_IMAGE, cv2.COLOR_BGR2RGBA),
    "yuv422_yuy2": make_packed_yuv("yuyv"),
    "yuyv": make_packed_yuv("yuyv"),
    "yuv422": make_packed_yuv("uyvy"),
    "uyvy": make_packed_yuv("uyvy"),
    **{f"bayer_{pattern}8": make_bayer_mosaic(pattern) for pattern in ("rggb", "bggr", "grbg", "gbrg")},
    "bayer_rggb16": make_bayer_mosaic("rggb").astype(np.uint16) << 8,
}


@pytest.mark.parametrize("padding", [0, 6])
@pytest.mark.parametrize("encoding", SAMPLES_BY_ENCODING)
def test_to_bgr_preserves_color_of_every_encoding(encoding, padding):
    np.testing.assert_allclose(
        images.to_bgr(make_message(SAMPLES_BY_ENCODING[encoding], encoding, padding)), BGR_IMAGE, atol=4
    )


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_mono16_decodes_at_any_bit_depth_and_byte_order(bits, big_endian):
    gray = np.arange(160, 256, dtype=np.uint16).reshape(8, 12)
    message = make_message(gray << (bits - 8), "mono16", 4, big_endian)
    assert (images.to_array(message) == gray << (bits - 8)).all()
    assert (images.to_bgr(message) == gray[..., None]).all()


def test_to_bgr_decodes_mono8_and_png():
    assert (images.to_bgr(make_message(BGR_IMAGE[..., 1], "mono8")) == 120).all()
    assert (images.to_bgr(SimpleNamespace(format="png", data=cv2.imencode(".png", BGR_IMAGE)[1])) == BGR_IMAGE).all()


def test_bgr8_is_not_copied():
    message = make_message(BGR_IMAGE, "bgr8")
    assert np.shares_memory(images.to_bgr(message), np.frombuffer(message.data, np.uint8))


@pytest.mark.parametrize(
    ("overrides", "expected_error"),
    [
        ({"step": 12}, "step is 12"),
        ({"data": b"short"}, "data size is 5"),
        ({"width": 0}, "empty"),
        ({"width": 60000, "height": 60000}, "megapixels"),
        ({"encoding": "32FC1"}, "32FC1"),
    ],
)
def test_invalid_image_is_rejected_with_cause(overrides, expected_error):
    with pytest.raises(FireError, match=expected_error):
        images.to_bgr(SimpleNamespace(**vars(make_message(BGR_IMAGE, "bgr8")) | overrides))


@pytest.mark.parametrize("side", [9000, 60000])
def test_decompression_bomb_is_rejected_from_header(side):
    png = bytearray(cv2.imencode(".png", BGR_IMAGE)[1].tobytes())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(FireError, match="megapixels"):
        images.to_bgr(SimpleNamespace(format="png", data=bytes(png)))


@pytest.mark.parametrize("encoding", ["bgr8", "rgb8", "rgba8", "bayer_grbg8"])
def test_conversions_match_cv_bridge(encoding):
    bridge = pytest.importorskip("cv_bridge", reason="no ROS 2 build of cv_bridge is installed").CvBridge()
    message = bridge.cv2_to_imgmsg(np.ascontiguousarray(SAMPLES_BY_ENCODING[encoding]), encoding)
    assert (images.to_bgr(message) == bridge.imgmsg_to_cv2(message, "bgr8")).all()
    assert (images.to_array(message) == bridge.imgmsg_to_cv2(message)).all()


@pytest.mark.parametrize("encoding", ["yuv422", "yuv422_yuy2"])
def test_mislabeled_yuyv_and_uyvy_decode_correctly(encoding):
    luma, u, v = cv2.split(cv2.cvtColor(make_fire_image(), cv2.COLOR_BGR2YUV))
    yuyv = np.dstack([luma, np.where(np.arange(luma.shape[1]) % 2, v, u)])
    for samples in (yuyv, yuyv[..., ::-1]):
        assert (images.to_bgr(make_message(samples, encoding)) == cv2.cvtColor(yuyv, cv2.COLOR_YUV2BGR_YUY2)).all()


def make_compressed_message(samples, message_format, suffix=".png", prefix=b""):
    return SimpleNamespace(format=message_format, data=prefix + cv2.imencode(suffix, samples)[1].tobytes())


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "grbg", "gbrg"])
@pytest.mark.parametrize("bits", [8, 16])
def test_compressed_bayer_is_demosaiced(pattern, bits):
    mosaic = make_bayer_mosaic(pattern) if bits == 8 else make_bayer_mosaic(pattern).astype(np.uint16) << 4
    assert (images.to_bgr(make_compressed_message(mosaic, f"bayer_{pattern}{bits}; png compressed ")) == ORANGE).all()


def test_bayer_that_was_demosaiced_before_compression_is_unchanged():
    assert (images.to_bgr(make_compressed_message(BGR_IMAGE, "bayer_rggb8; png compressed bgr8")) == ORANGE).all()


@pytest.mark.parametrize(("encoding", "chroma"), [("nv12", (74, 178)), ("nv21", (178, 74)), ("NV12", (74, 178))])
@pytest.mark.parametrize(("padding", "step"), [(0, 12), (4, 16), (0, 18)])
def test_semiplanar_yuv_is_converted(encoding, chroma, padding, step):
    planes = np.vstack([np.full((8, 12), 136, np.uint8), np.tile(np.uint8(chroma), (4, 6))])
    message = SimpleNamespace(**vars(make_message(planes, encoding, padding)) | {"height": 8, "step": step})
    np.testing.assert_allclose(images.to_bgr(message), BGR_IMAGE, atol=4)
    message.data = message.data[:-1]
    with pytest.raises(FireError, match="are not a 12x8"):
        images.to_bgr(message)


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".ppm"])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_file_is_scaled_by_its_bit_depth(suffix, bits):
    data = cv2.imencode(suffix, (BGR_IMAGE // 2).astype(np.uint16) << (bits - 8))[1]
    assert (images.decode_color(data) == BGR_IMAGE // 2).all()


def test_heic_is_decoded_upright_and_truncation_is_rejected():
    source, file, exif = np.zeros((64, 128, 3), np.uint8), io.BytesIO(), PIL.Image.Exif()
    source[:, :64], exif[0x0112] = ORANGE, 6
    pillow_heif.from_bytes("BGR", (128, 64), source.tobytes()).save(file, quality=90, exif=exif.tobytes())
    assert cv2.absdiff(images.decode_color(file.getvalue()), np.rot90(source, -1).copy()).mean() < 3
    with pytest.raises(FireError, match=r"truncated|known format"):
        images.decode_color(file.getvalue()[: file.getvalue().index(b"mdat") + 20])


def test_compressed_depth_png_gives_millimeters_or_meters():
    samples, header = np.uint16([[0, 4041], [1011, 2021]]), struct.pack("<iff", 0, 10100, -1009)
    assert (images.to_array(make_compressed_message(samples, "16UC1; compressedDepth", prefix=header)) == samples).all()
    depth_m = images.to_array(make_compressed_message(samples, "32FC1; compressedDepth png", prefix=header))
    np.testing.assert_allclose(depth_m, [[np.nan, 2], [5, 10 / 3]], rtol=1e-6)


def test_compressed_depth_rvl_is_decoded():
    # 1 zero, 2 values (+100, -1); 2 zeros, 1 value (+3).
    data = bytes(12) + struct.pack("<4I", 3, 2, 0x12893121, 0x60000000)
    message = SimpleNamespace(format="16UC1; compressedDepth rvl", data=data)
    assert images.to_array(message).tolist() == [[0, 100, 99], [0, 0, 102]]
    message.data = data[:-4]
    with pytest.raises(FireError, match="truncated"):
        images.to_array(message)
