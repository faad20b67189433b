"""FLIR, DJI and GeoTIFF files, and CSV files with units or metadata."""

import contextlib
import io
import subprocess

import cv2
import numpy as np
import pytest
import tifffile

from fire_common.errors import FireError
from fire_thermal.io import dji
from fire_thermal.io.radiometric_files import is_radiometric_file, read_radiometric_frames
from fire_thermal.io.sources import open_thermal_source
from fire_thermal.settings import ThermalDriverSettings
from support.executables import require_executable
from support.radiometric_files import encode_dji_jpeg, encode_fff, encode_flir_jpeg, encode_jpeg
from support.thermal_scenes import STOVE, PipelineDriver, make_room_frame, to_counts

SCENE = make_room_frame(STOVE)
IS_MISSING = np.tri(120, 160, -60, bool)[::-1]
FAKE_DJI_SDK = """
static int handle_target;
int dirp_create_from_rjpeg(const unsigned char *data, int size, void **handle) {
    *handle = &handle_target;
    return data[0] == 0xFF && data[size - 1] == 0xD9 ? 0 : -7;
}
int dirp_get_rjpeg_resolution(void *handle, int *size) { size[0] = 16; size[1] = 8; return handle != &handle_target; }
int dirp_measure_ex(void *handle, float *celsius, int size) {
    for (int index = 0; index < size / 4; index++) celsius[index] = 280 + index;
    return handle != &handle_target;
}
int dirp_destroy(void *handle) { return 0; }
"""


def read_celsius(path, content=None, **settings):
    if content is not None:
        path.write_bytes(content)
    driver = PipelineDriver(**settings)
    return [driver.process(frame).celsius for frame in read_radiometric_frames(path)]


def encode_csv(header, values, value_format="%.2f", delimiter=",", encoding="utf-8"):
    np.savetxt(text := io.StringIO(), values, value_format, delimiter, header=header, comments="")
    return text.getvalue().encode(encoding)


@pytest.mark.parametrize("index_order", "<>")
@pytest.mark.parametrize("record_order", "<>")
@pytest.mark.parametrize("storage", ["raw", "png", "swapped_png"])
def test_flir_jpeg_is_read_in_any_byte_order(tmp_path, index_order, record_order, storage):
    content = encode_flir_jpeg(SCENE, index_order=index_order, record_order=record_order, storage=storage)
    np.testing.assert_allclose(read_celsius(tmp_path / "a.JPG", content, profile="fahrenheit"), [SCENE], atol=0.05)


@pytest.mark.parametrize(("name", "storage"), [("a.seq", "raw"), ("a.csq", "jpeg_ls")])
def test_flir_sequence_yields_every_frame_and_rejects_corruption(tmp_path, name, storage):
    scenes = [SCENE + 280, SCENE, SCENE + 5]
    blocks = [encode_fff(scene, "<", storage=storage) for scene in scenes]
    np.testing.assert_allclose(read_celsius(tmp_path / name, bytes(7).join(blocks)), scenes, atol=0.05)
    with pytest.raises(FireError, match="frame 2 is corrupt or truncated"):
        read_celsius(tmp_path / name, b"".join(blocks)[:-100])
    with pytest.raises(FireError, match="after 1 frame"):
        read_celsius(tmp_path / name, blocks[0] + blocks[1][4:] + blocks[2])


@pytest.mark.parametrize("storage", ["raw", "png", "jpeg_ls"])
def test_corrupt_flir_data_raises_only_fire_error(tmp_path, storage):
    rng, block = np.random.default_rng(0), encode_fff(SCENE[:16, :16], storage=storage)
    offsets = [*range(256), *range(0x388, 0x390), *range(0x480, 0x4E0)]
    accepted_count = 0
    for _ in range(150):
        content = np.frombuffer(block, np.uint8).copy()
        content[rng.choice(offsets, 4)] = rng.integers(0, 256, 4)
        with contextlib.suppress(FireError):
            accepted_count += len(read_celsius(tmp_path / "a.seq", content.tobytes()))
    assert 0 < accepted_count < 150


def test_dji_jpeg_without_sdk_is_rejected_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(dji, "SDK_LIBRARY", str(tmp_path / "libdirp.so"))
    with pytest.raises(FireError, match="DJI Thermal SDK"):
        read_celsius(tmp_path / "a.jpg", encode_dji_jpeg())


def test_dji_jpeg_is_read_through_sdk(tmp_path, monkeypatch):
    command = [require_executable("cc"), "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libdirp.so"]
    subprocess.run(command, input=FAKE_DJI_SDK.encode(), check=True)
    monkeypatch.setattr(dji, "SDK_LIBRARY", str(tmp_path / "libdirp.so"))
    expected = 280 + np.arange(128).reshape(1, 8, 16)
    np.testing.assert_allclose(read_celsius(tmp_path / "a.jpg", encode_dji_jpeg()), expected, atol=0.001)
    with pytest.raises(FireError, match="dirp_create_from_rjpeg returned -7"):
        read_celsius(tmp_path / "a.jpg", encode_dji_jpeg() + b"\0")


@pytest.mark.parametrize(
    ("samples", "nodata", "nodata_text"),
    [
        (SCENE, 3.4e38, "3.4e38"),
        (SCENE, np.finfo(np.float32).min, "-3.40282e+38"),
        (SCENE.astype(np.float64), -9999, "-9999"),
        (SCENE, np.nan, "nan"),
        (to_counts(SCENE), 0, "0"),
        (to_counts(SCENE), 65535, "65535"),
    ],
)
def test_geotiff_nodata_is_excluded_and_overviews_are_no_frames(tmp_path, samples, nodata, nodata_text):
    samples = np.where(IS_MISSING, samples.dtype.type(nodata), samples)
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(samples, tile=(64, 64), compression="lzw", extratags=[(42113, "s", 0, nodata_text, False)])
        writer.write(samples[::2, ::2], subfiletype=1)
    np.testing.assert_allclose(read_celsius(tmp_path / "a.tif"), [np.where(IS_MISSING, np.nan, SCENE)], atol=0.01)


@pytest.mark.parametrize("layout", ["contig", "separate", "mask"])
def test_geotiff_alpha_or_mask_is_excluded(tmp_path, layout):
    samples = np.where(IS_MISSING, np.float32(0), SCENE)
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        if layout == "mask":
            writer.write(samples)
            writer.write(~IS_MISSING, subfiletype=4, photometric="mask")
        else:
            bands = np.stack([samples, np.float32(255) * ~IS_MISSING], axis=-1 if layout == "contig" else 0)
            writer.write(bands, photometric="minisblack", planarconfig=layout, extrasamples=["unassalpha"])
    np.testing.assert_array_equal(read_celsius(tmp_path / "a.tif"), [np.where(IS_MISSING, np.nan, SCENE)])


def test_geotiff_scale_and_unit_are_applied(tmp_path):
    metadata = (
        '<GDALMetadata><Item name="SCALE" sample="0" role="scale">0.04</Item>'
        '<Item name="UNITTYPE" sample="0" role="unittype">K</Item></GDALMetadata>'
    )
    tifffile.imwrite(tmp_path / "a.tif", to_counts(SCENE, 0.04), extratags=[(42112, "s", 0, metadata, False)])
    np.testing.assert_allclose(read_celsius(tmp_path / "a.tif"), [SCENE], atol=0.03)


def test_tiff_with_missing_page_is_rejected(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), [SCENE] * 3)
    with pytest.raises(FireError, match="truncated"):
        read_celsius(tmp_path / "a.tif", (tmp_path / "a.tif").read_bytes()[:-5000])


FAHRENHEIT_SCENE, KELVIN_SCENE = SCENE * 1.8 + 32, SCENE + 273.15
METADATA_ROWS = "Width,Height,Emissivity,Distance,Ambient,Reflected,Humidity,Max,Min\n160,120,0.95,1,25,25,50,200,18"
CSV_FILES = {
    "title": encode_csv("Temperature (°F)", FAHRENHEIT_SCENE),
    "windows": encode_csv("Temperature [°F]", FAHRENHEIT_SCENE, encoding="cp1252"),
    "word": encode_csv("# degrees Fahrenheit", FAHRENHEIT_SCENE),
    "field": encode_csv("Model,X1,Unit,F\nAmbient,20,°C", FAHRENHEIT_SCENE),
    "assignment": encode_csv("TempUnit = degF", FAHRENHEIT_SCENE, delimiter="\t"),
    "cells": encode_csv("", FAHRENHEIT_SCENE, "%.2f°F"),
    "kelvin": encode_csv("Units:;K", KELVIN_SCENE, delimiter=";"),
    "kelvin_title": encode_csv("Temperature (K)", KELVIN_SCENE),
    "parameter": encode_csv("Reflected temperature (°F),68\nAtmospheric temp.:,68,°F\nModel,F", SCENE),
    "metadata": encode_csv(f"Model,X1,Unit,°C\n{METADATA_ROWS}", SCENE),
    "unit_after_metadata": encode_csv(f"{METADATA_ROWS}\nUnit,℉", FAHRENHEIT_SCENE),
}


@pytest.mark.parametrize("name", CSV_FILES)
def test_csv_unit_and_metadata_are_understood(tmp_path, name):
    np.testing.assert_allclose(read_celsius(tmp_path / "a.csv", CSV_FILES[name]), [SCENE], atol=0.01)


def test_csv_with_conflicting_units_is_rejected(tmp_path):
    with pytest.raises(FireError, match="celsius, fahrenheit"):
        read_celsius(tmp_path / "a.csv", encode_csv("Temperature (°F)\nUnit: °C", SCENE))


def test_files_are_classified_and_driver_names_skipped_ones(tmp_path):
    radiometric_files = {
        "1.jpg": encode_flir_jpeg(SCENE),
        "2.png": cv2.imencode(".png", to_counts(SCENE))[1].tobytes(),
        "3.tiff": cv2.imencode(".tiff", SCENE)[1].tobytes(),
        "4.seq": encode_fff(SCENE),
        "5.csv": CSV_FILES["title"],
    }
    other_files = {
        "photo.jpg": encode_jpeg([(7, b"DJI-DBG\0")]),
        "color.tiff": cv2.imencode(".tiff", np.zeros((9, 9, 3), np.uint16))[1].tobytes(),
        "gray.png": cv2.imencode(".png", np.zeros((9, 9), np.uint8))[1].tobytes(),
        "truth.csv": b"source,start,end\n",
        "empty.seq": b"",
        "clip.mp4": b"",
        ".hidden.png": b"",
    }
    for name, content in (radiometric_files | other_files).items():
        (tmp_path / name).write_bytes(content)
        assert is_radiometric_file(tmp_path / name) == (name in radiometric_files), name
    warnings = []
    source, _ = open_thermal_source(ThermalDriverSettings(source=str(tmp_path), file_rate_hz=200), warnings.append)
    np.testing.assert_allclose([frame for frame, _ in source.open()], [SCENE] * 5, atol=0.05)
    assert {warning.split(": ")[0] for warning in warnings} == {f"skipped {tmp_path / name}" for name in other_files}
    (tmp_path / "dji.jpg").write_bytes(encode_dji_jpeg())
    assert is_radiometric_file(tmp_path / "dji.jpg")
