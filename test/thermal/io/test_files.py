"""Radiometric files, and the driver's sources."""

import io

import cv2
import numpy as np
import PIL.Image
import pytest

from fire_common.errors import FireError, SourceLostError
from fire_thermal.io.radiometric_files import read_radiometric_frames
from fire_thermal.io.sources import open_thermal_source
from fire_thermal.settings import ThermalDriverSettings
from support.thermal_scenes import STOVE, PipelineDriver, make_room_frame, to_counts

SCENE = make_room_frame(STOVE).round(2)
LOG_FRAMES = np.array([make_room_frame(((5, 6, 8, 9), 150 + step), size=(32, 24)) for step in range(3)]).round(2)
HEADER = ",".join(f"P{number:03}" for number in range(768))


def format_csv(rows, pattern="{row}"):
    text = (",".join(f"{value:.2f}" for value in row.ravel()) for row in rows)
    return "".join(pattern.format(row=row, index=index) + "\n" for index, row in enumerate(text))


def to_european_csv(text):
    return text.replace(",", ";").replace(".", ",").replace("\n", ";\r\n")


def encode_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def encode_image(suffix, image):
    return cv2.imencode(suffix, image)[1].tobytes()


def process_file(path, content=None):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    driver = PipelineDriver()
    return [driver.process(frame) for frame in read_radiometric_frames(path)]


LOG_CSV = f"Time,RT,{HEADER}\n" + format_csv(LOG_FRAMES, "2020-06-26 15:43:2{index},0,{row}")
VALID_FILES = {
    "float.tiff": (encode_image(".tiff", SCENE), [SCENE]),
    "double.TIF": (encode_image(".tiff", SCENE.astype(np.float64)), [SCENE]),
    "counts.tiff": (encode_image(".tiff", to_counts(SCENE)), [SCENE]),
    "counts.png": (encode_image(".png", to_counts(SCENE)), [SCENE]),
    "big_endian.npy": (encode_npy(SCENE.astype(">f8")), [SCENE]),
    "counts.npy": (encode_npy(to_counts(SCENE).astype(np.int64)[..., None]), [SCENE]),
    "stack.npy": (encode_npy(LOG_FRAMES), LOG_FRAMES),
    "flat.npy": (encode_npy(LOG_FRAMES.reshape(3, 768)), LOG_FRAMES),
    "logged.csv": (LOG_CSV, LOG_FRAMES),
    "windows.csv": ("\ufeffMLX90640 log\r\n\r\n" + to_european_csv(LOG_CSV) + ";;;\r\n", LOG_FRAMES),
    "appended.csv": (LOG_CSV + LOG_CSV, [*LOG_FRAMES, *LOG_FRAMES]),
    "tabs.tsv": (LOG_CSV.replace(",", "\t").lower(), LOG_FRAMES),
    "trailing.csv": (f"{HEADER},Ta\n" + format_csv(LOG_FRAMES, "{row},31.5"), LOG_FRAMES),
    "bare.csv": (format_csv(LOG_FRAMES, "[{row}]").replace(",", ", "), LOG_FRAMES),
    "millis.csv": (format_csv(LOG_FRAMES, "9000{index},{row},"), LOG_FRAMES),
    "grid.csv": (format_csv(SCENE), [SCENE]),
    "spaces.csv": (format_csv(SCENE).replace(",", "  "), [SCENE]),
    "counts.csv": (format_csv(to_counts(SCENE)), [SCENE]),
    "pandas.csv": ("," + ",".join(map(str, range(160))) + "\n" + format_csv(SCENE, "{index},{row}"), [SCENE]),
    "export.csv": (to_european_csv("File:,a.jpg\n\nFrame 1" + format_csv(SCENE, ",{row}")), [SCENE]),
    "frames.csv": (
        "".join(f"Frame {index}\n{format_csv(frame)}\n" for index, frame in enumerate(LOG_FRAMES)),
        LOG_FRAMES,
    ),
    "blocks.csv": ("\n".join(format_csv(frame) for frame in LOG_FRAMES), LOG_FRAMES),
}


@pytest.mark.parametrize("name", VALID_FILES)
def test_file_yields_expected_temperatures(tmp_path, name):
    content, expected = VALID_FILES[name]
    np.testing.assert_allclose(
        [reading.celsius for reading in process_file(tmp_path / name, content)], expected, atol=0.011
    )


def test_multipage_tiff_yields_one_frame_per_page(tmp_path):
    cv2.imwritemulti(str(tmp_path / "pages.tiff"), list(LOG_FRAMES))
    np.testing.assert_array_equal([reading.celsius for reading in process_file(tmp_path / "pages.tiff")], LOG_FRAMES)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"])
def test_compressed_tiff_is_decoded(tmp_path, compression):
    PIL.Image.fromarray(SCENE).save(tmp_path / "scene.tiff", compression=compression)
    np.testing.assert_array_equal(list(read_radiometric_frames(tmp_path / "scene.tiff")), [SCENE])


INVALID_FILES = {
    "shades.png": (encode_image(".png", np.zeros((9, 9), np.uint8)), "8-bit"),
    "photo.jpg": (encode_image(".jpg", np.zeros((9, 9, 3), np.uint8)), "not temperatures"),
    "corrupt.jpg": (b"\xff\xd8\xff\xe1\0\x0fFLIR\0", "corrupt|Truncated"),
    "video.mp4": (b"", "8-bit"),
    "empty.tiff": (b"", "corrupt"),
    "cut.tiff": (encode_image(".tiff", SCENE)[:900], "corrupt"),
    "cut.png": (encode_image(".png", to_counts(SCENE))[:900], "corrupt"),
    "huge.png": (encode_image(".png", np.zeros((2100, 2100), np.uint16)), "limit"),
    "cut.npy": (encode_npy(SCENE)[:900], "corrupt"),
    "objects.npy": (encode_npy(np.array([{}])), "another format"),
    "series.npy": (encode_npy(np.arange(50.0)), "shape"),
    "empty.csv": ("", "no rows"),
    "utf16.csv": (LOG_CSV.encode("utf-16"), "UTF-8"),
    "cut.csv": (LOG_CSV[:-2000], "line 4 is truncated"),
    "word.csv": (LOG_CSV[:-6] + "err\n", "line 4: 'err' is not a number"),
    "ragged.csv": (format_csv(SCENE)[:-70], "line 120 has"),
    "unnamed.csv": (format_csv(LOG_FRAMES[[0, 1, 0]] + np.array([0, 9, 0])[:, None, None], "{row},31.5"), "which 768"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_file_is_rejected_with_cause(tmp_path, name):
    content, expected_message = INVALID_FILES[name]
    with pytest.raises(FireError, match=expected_message):
        process_file(tmp_path / name, content)


@pytest.mark.parametrize(
    ("name", "frames", "peak_c", "hotspots"),
    [
        ("burn_7.tiff", 1, 475.9, range(1, 13)),
        ("burn_8.tiff", 1, 595.9, [2]),
        ("mug_lepton.png", 1, 65.5, [0]),
        ("bird_flir.jpg", 1, 35.2, [0]),
        ("people_mlx90640.csv", 200, 34.6, [0]),
    ],
)
def test_real_recording_yields_expected_hotspots(shared_data, name, frames, peak_c, hotspots):
    readings = process_file(shared_data / "thermal" / name)
    assert len(readings) == frames
    assert max(reading.celsius.max() for reading in readings) == pytest.approx(peak_c, abs=0.06)
    for reading in readings:
        assert len(reading.scan.hotspots) in hotspots and not reading.scan.scene.camera_moved
        assert not reading.fault or (len(reading.scan.hotspots) == 12 and "max_hotspots" in reading.fault.detail)
        assert all(
            hotspot.peak_c == reading.celsius.max() and not hotspot.saturated for hotspot in reading.scan.hotspots[:1]
        )


def test_driver_plays_directory_in_natural_order_as_celsius(tmp_path):
    for name, frame in zip(("2.png", "10.png", "11.png"), LOG_FRAMES, strict=True):
        cv2.imwrite(str(tmp_path / name), to_counts(frame, 0.1, -100))
    source, _ = open_thermal_source(
        ThermalDriverSettings(source=str(tmp_path), profile="optris", file_rate_hz=200), pytest.fail
    )
    frames = [frame for frame, _ in source.open()]
    np.testing.assert_allclose(frames, LOG_FRAMES, atol=0.051)
    assert frames[0].dtype == np.float32
    with pytest.raises(FireError, match=r"2\.png: .*optris"):
        open_thermal_source(ThermalDriverSettings(source=str(tmp_path)), pytest.fail)


def test_missing_file_is_fatal_and_missing_device_is_retried(tmp_path):
    with pytest.raises(FireError, match="does not exist"):
        open_thermal_source(ThermalDriverSettings(source=str(tmp_path / "absent.tiff")), pytest.fail)
    source, _ = open_thermal_source(ThermalDriverSettings(source="/dev/video9999", profile="p2pro"), pytest.fail)
    with pytest.raises(SourceLostError, match="no such device"):
        next(source.open())


def test_mistyped_url_is_rejected_without_its_password():
    with pytest.raises(FireError, match="does not exist") as error:
        open_thermal_source(ThermalDriverSettings(source="rstp://admin:secret@127.0.0.1/live"), pytest.fail)
    assert "secret" not in str(error.value)


def test_spreadsheet_log_is_reordered_and_missing_column_is_rejected(tmp_path):
    frame = 20 + np.arange(768) % 7
    rows = [[f"P{index:03}" for index in range(768)], frame, frame]

    def save_and_read(rows, *labels):
        (tmp_path / "log.csv").write_text(
            "\n".join(",".join(map(str, [label, *row])) for label, row in zip(labels, rows, strict=True))
        )
        return np.array(list(read_radiometric_frames(tmp_path / "log.csv")))

    assert (save_and_read([row[::-1] for row in rows], "Time", "a", "Total") == [frame.reshape(24, 32)]).all()
    with pytest.raises(FireError, match="names 767 pixels"):
        save_and_read([row[:-1] for row in rows], "Time", "a", "b")
