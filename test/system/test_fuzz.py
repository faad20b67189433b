"""Fuzzes each parser with mutations of a valid file. It must return a result or raise FireError."""

import contextlib
import io
import os

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fire_common.detections import Stamp
from fire_common.errors import FireError
from fire_common.geometry.camera_model import CameraModel
from fire_common.io.files import read_image
from fire_perception.config import loader
from fire_perception.config.node_placement import plan_nodes
from fire_perception.fusion.incident_store import IncidentStore
from fire_perception.fusion.localization.homography import fit_homography
from fire_perception.scoring.truth import read_truth
from fire_thermal.heat_sources.heat_source import read_heat_sources
from fire_thermal.io.radiometric_files import read_radiometric_frames
from fire_thermal.pipeline import ThermalPipeline
from fire_thermal.settings import HotspotSettings
from fire_training.datasets.dataset import open_dataset
from support.calibration import CALIBRATION
from support.fusion_driver import FusionDriver, make_flame

EXAMPLE_COUNT = int(os.environ.get("FUZZ_EXAMPLES", 100))
TOKENS = [*",;:\n\r\t \0\"'#[]{}<>&*!-.e019é²", "null", ".nan", "nan", "inf", "1e999", "9" * 400, "&a ", "*a", "!!set "]
TOKENS += ["[]", "{}", "true", "2024-02-30", "<<: ", "/", "..", "\\", "1e-320", "? "]
SPLICES = st.tuples(
    st.integers(0, 4095), st.integers(0, 12), st.sampled_from(TOKENS).map(str.encode) | st.binary(max_size=3)
)
ROOM_CELSIUS = np.random.default_rng(0).normal(22, 0.5, (8, 10)).astype(np.float32)
PARAMS_YAML = """/**/fusion:
  ros__parameters:
    cameras: [front]
    ignore_boxes: ["front/camera 1 2 30 40"]
    homography: [4, 0, 0, 0, 4, 0, 0, 0, 1]
/**: {ros__parameters: {use_sim_time: true, source: a.mp4, min_score: 0.5}}
"""
COCO_JSON = """{"categories": [{"id": 7, "name": "fire"}],
"images": [{"id": 3, "file_name": "a.png", "width": 8, "height": 8}],
"annotations": [{"image_id": 3, "category_id": 7, "bbox": [1, 1, 4, 4], "segmentation": [[1, 1, 5, 1, 5, 5]]}]}"""
VOC_XML = """<annotation><size><width>8</width><height>8</height></size><object><name>fire</name>
<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></object></annotation>"""
YOLO_FILES = {
    "data.yaml": "val: [.]\nnames: {0: fire, 1: smoke}\n",
    "a.txt": "0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.4 0.1 0.4 0.4\n",
}


def encode_image(suffix, image):
    return cv2.imencode(suffix, image)[1].tobytes()


def serialize_array(write, array, **options):
    write(file := io.BytesIO(), array, **options)
    return file.getvalue()


def read_temperatures(path):
    return [
        ThermalPipeline(HotspotSettings()).process_frame(frame, 0, Stamp()) for frame in read_radiometric_frames(path)
    ]


def read_dataset(path):
    for name, text in (YOLO_FILES if path.suffix not in (".json", ".xml") else {}).items():
        if name != path.name:
            path.with_name(name).write_text(text)
    path.with_name("a.png").write_bytes(encode_image(".png", np.zeros((8, 8), np.uint8)))
    return open_dataset(path.parent).samples


def restore_incidents(path):
    store, driver = IncidentStore(""), FusionDriver()
    store.path.write_bytes(path.read_bytes())
    driver.fusion.restore_incidents(store.load(), 0)
    return driver.feed_frames(0.3, make_flame()).status.incidents


def make_incident_file(path):
    store, driver = IncidentStore(""), FusionDriver().feed_frames(3, make_flame())
    store.save((driver.fusion.export_incidents(driver.time_s), driver.time_s))
    return store.path.read_bytes()


CASES = {
    "params.yaml": (PARAMS_YAML, lambda path: plan_nodes(loader.load_configuration([path]))),
    "set.txt": (
        "fusion.ignore_places=['1 2 3 4']",
        lambda path: loader.load_configuration(assignments=[path.read_text("latin-1")]),
    ),
    "lens.yaml": (CALIBRATION, CameraModel.from_file),
    "heat.yaml": ("version: 1\nheat_sources:\n- {name: stove, max_c: 230, box: [6, 4, 92, 80]}\n", read_heat_sources),
    "truth.csv": ("source,start,end\nhall,62.5,1:30\n", lambda path: read_truth(path, ["hall.mp4"]).fires),
    "truth.yaml": ("fires:\n- {source: hall, start_s: 6, end_s: 9}\n", lambda path: read_truth(path, ["hall"]).fires),
    "pairs.csv": ("thermal_x,thermal_y,colour_x,colour_y\n1,1,4,4\n9,1,36,4\n9,8,36,32\n1,8,4,32\n", fit_homography),
    "incidents.json": (make_incident_file, restore_incidents),
    "room.csv": (serialize_array(np.savetxt, ROOM_CELSIUS, fmt="%.1f", delimiter=","), read_temperatures),
    "room.npy": (serialize_array(np.save, ROOM_CELSIUS), read_temperatures),
    "room.tiff": (encode_image(".tiff", ROOM_CELSIUS), read_temperatures),
    "room64.tiff": (encode_image(".tiff", ROOM_CELSIUS.astype(float)), read_temperatures),
    "photo.jpg": (encode_image(".jpg", np.zeros((8, 8, 3), np.uint8)), lambda path: read_image(path).size),
    **{name: (text, read_dataset) for name, text in (YOLO_FILES | {"a.json": COCO_JSON, "a.xml": VOC_XML}).items()},
    "manifest.csv": ("file,labelled,weight,split\na.png,flame,0.5,val\n", read_dataset),
}


@pytest.mark.parametrize("name", CASES)
def test_parser_raises_only_fire_error_on_corrupt_input(tmp_path, name):
    path, (valid_content, read) = tmp_path / name, CASES[name]
    if callable(valid_content):
        valid_content = valid_content(path)
    elif isinstance(valid_content, str):
        valid_content = valid_content.encode()
    path.write_bytes(valid_content)
    assert read(path)

    @settings(derandomize=True, deadline=None, database=None, max_examples=EXAMPLE_COUNT)
    @given(st.lists(SPLICES, min_size=1, max_size=4))
    def check_mutation(splices):
        data = bytearray(valid_content)
        for position, length, replacement in splices:
            start = position * 37 % (len(data) + 1)
            data[start : start + length] = replacement
        path.write_bytes(data)
        with contextlib.suppress(FireError):
            read(path)

    check_mutation()
