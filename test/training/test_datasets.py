import json

import numpy as np
import pytest
from PIL import Image

from fire_common.errors import FireError
from fire_common.io.files import read_image
from fire_training.datasets.dataset import open_dataset
from fire_training.datasets.sample import filter_by_box_area, filter_readable, hold_out_fire_free
from support.training_scenes import write_image, write_text

BLANK_IMAGE = np.zeros((40, 80, 3), np.uint8)
EXPECTED_BOX = [0.25, 0.25, 0.75, 0.5]
YOLO_BOX = "0.5 0.375 0.5 0.25"
NAMES_YAML = "names: [fire, smoke]\n"


def write_files(root, files):
    """Write `files`, a mapping of relative path to text, under `root`. A text of None writes an image."""
    for name, text in files.items():
        if text is None:
            write_image(root / name, BLANK_IMAGE)
        else:
            write_text(root / name, text)
    return root


def make_coco_json(name="a.jpg", size=(80, 40), **annotation):
    return json.dumps(
        {
            "categories": [{"id": 0, "name": "my-project"}, {"id": 7, "name": "Fire"}],
            "images": [{"id": 3, "file_name": name, "width": size[0], "height": size[1]}],
            "annotations": [{"image_id": 3, "category_id": 7, **(annotation or {"bbox": [20, 10, 40, 10]})}],
        }
    )


def make_voc_xml(size=(80, 40)):
    return (
        f"<annotation><filename>old name.jpg</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
        "<object><name>fire</name><bndbox><xmin>20</xmin><ymin>10</ymin><xmax>60.0</xmax><ymax>20</ymax></bndbox>"
        "</object></annotation>"
    )


def make_yolo_files(label_text, names=NAMES_YAML):
    return {"data.yaml": names, "val/a.jpg": None, "val/a.txt": label_text}


LAYOUTS = {
    "ultralytics": {
        "data.yaml": "path: /home/someone/set\nval: images/val\nnames: {0: smoke, 1: flame}",
        "images/val/a.jpg": None,
        "labels/val/a.txt": f"1 {YOLO_BOX}",
    },
    "roboflow": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\nnames: ['Fire']",
        "README.roboflow.txt": "Exported",
        "valid/images/a_jpg.rf.1f.JPG": None,
        "valid/labels/a_jpg.rf.1f.txt": f"0 {YOLO_BOX}",
        "valid/images/._a.jpg": "left by macOS",
    },
    "list file": {
        "data.yaml": f"val: held.txt\n{NAMES_YAML}",
        "held.txt": "C:\\set\\images\\a.jpg\r\n",
        "images/a.jpg": None,
        "labels/a.txt": f"0 {YOLO_BOX}",
    },
    "labelImg": {"val/classes.txt": "smoke\nfire\n", "val/a.png": None, "val/a.txt": f"1 {YOLO_BOX}"},
    "track id": make_yolo_files(f"0 {YOLO_BOX} 17"),
    "polygon": make_yolo_files("0 0.25 0.3 0.5 0.25 0.75 0.5"),
    "notepad": make_yolo_files(f"\ufeff0.0\t{YOLO_BOX} \r\n\r\n0 {YOLO_BOX}\r\n"),
    "other classes": make_yolo_files(f"0 0.1 0.1 0.1 0.1\n1 {YOLO_BOX}", "names: [fire hydrant, fire]"),
    "coco": {"annotations/instances_val2017.json": make_coco_json(), "val2017/a.jpg": None},
    "roboflow coco": {"valid/_annotations.coco.json": make_coco_json(), "valid/a.jpg": None, "train/a.jpg": None},
    "coco polygon": {
        "val.json": make_coco_json("D:\\x\\a.jpg", segmentation=[[20, 10, 60, 10, 40, 20]]),
        "images/a.jpg": None,
    },
    "voc": {"Annotations/a.xml": make_voc_xml(), "JPEGImages/a.jpg": None, "ImageSets/Main/val.txt": "a\n"},
    "voc without sizes": {"valid/a.xml": make_voc_xml((0, 0)), "valid/a.jpg": None},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_same_box(tmp_path, layout):
    (sample,) = open_dataset(write_files(tmp_path, LAYOUTS[layout])).samples
    assert (sample.labels, sample.split) == (("flame",), "val")
    assert sample.boxes[0] == pytest.approx(EXPECTED_BOX)


def test_dataset_without_class_names_requires_the_names_option(tmp_path):
    write_files(tmp_path, {"test/images/a.jpg": None, "test/labels/a.txt": f"0 {YOLO_BOX}"})
    with pytest.raises(FireError, match="--names smoke,fire"):
        open_dataset(tmp_path)
    assert [sample.labels for sample in open_dataset(tmp_path, ["smoke", "fire"]).get_split()] == [("smoke",)]


def test_empty_and_missing_label_files_mean_fire_free(tmp_path, caplog):
    write_files(tmp_path, make_yolo_files(f"0 {YOLO_BOX}") | {"val/b.jpg": None, "val/b.txt": "", "val/c.jpg": None})
    assert [sample.fire_free for sample in open_dataset(tmp_path).samples] == [False, True, True]
    assert "1 of 3 images have no label file" in caplog.text


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("labeled_as", ["stored", "displayed"])
def test_boxes_follow_exif_rotation(tmp_path, orientation, labeled_as):
    stored_image = BLANK_IMAGE.copy()
    stored_image[8:16, 8:32] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored_image).save(tmp_path / "a.jpg", exif=exif)
    displayed_image = read_image(tmp_path / "a.jpg")

    def find_bright_box(image):
        y, x = np.nonzero(image[..., 0] > 128)
        return np.array([x.min(), y.min(), x.max() + 1, y.max() + 1])

    labeled_image = stored_image if labeled_as == "stored" else displayed_image
    x1, y1, x2, y2 = find_bright_box(labeled_image).tolist()
    write_text(
        tmp_path / "labels.json", make_coco_json(size=labeled_image.shape[1::-1], bbox=[x1, y1, x2 - x1, y2 - y1])
    )
    assert open_dataset(tmp_path).samples[0].boxes[0] == pytest.approx(
        find_bright_box(displayed_image) / (40, 80, 40, 80)
    )


def test_manifest_and_class_names_set_the_labeled_classes(tmp_path):
    manifest = "My photos\r\nFile;labelled;weight;scene\r\na.jpg;flame;0,5;yard\r\n;;;\r\n"
    write_files(tmp_path, make_yolo_files(f"0 {YOLO_BOX}") | {"val/b.jpg": None, "manifest.csv": manifest})
    listed, unlisted = open_dataset(tmp_path).samples
    assert (listed.labeled_classes, listed.weight, listed.scene, unlisted.labeled_classes) == (
        ("flame",),
        0.5,
        "yard",
        ("flame", "smoke"),
    )
    assert open_dataset(tmp_path, ["fire"]).samples[1].labeled_classes == ("flame",)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": ""}, "no images"),
        ({"a.jpg": None}, "no YOLO, COCO or VOC labels"),
        (make_yolo_files("0 20 10 40 10"), "a.txt, line 1: .* not pixels"),
        (make_yolo_files(f"0 {YOLO_BOX}\n5 {YOLO_BOX}"), "line 2: class 5 has no name"),
        (make_yolo_files("0 0,5 0,5 0,1 0,1"), "line 1: .*0,5"),
        (make_yolo_files("0 0.5 0.5"), "expected a class"),
        (make_yolo_files("0 nan 0.5 0.1 0.1"), "not a finite number"),
        (make_yolo_files("0 0.5 0.5 0 0"), "box of .* is empty"),
        (make_yolo_files("", "names: [cat, dog]"), "named fire, flame or smoke"),
        (make_yolo_files("", "names: [fire"), "not valid YAML"),
        (make_yolo_files("") | {"other.yaml": "names: [smoke, fire]"}, "several files"),
        (make_yolo_files("") | {"manifest.csv": "photo;labelled\na.jpg;flame"}, "no header row"),
        (make_yolo_files("") | {"manifest.csv": "file,weight\na.jpg,-1"}, "line 2: `weight`"),
        (make_yolo_files("") | {"manifest.csv": "file,labelled\na.jpg,steam"}, "line 2: `labelled`"),
        ({"a.jpg": None, "a.json": make_coco_json("gone.jpg")}, "gone.jpg, which is not under"),
        ({"a.jpg": None, "a.json": make_coco_json()[:-9]}, "not a valid COCO file"),
        ({"a.jpg": None, "a.json": make_coco_json(area=1)}, "lacks the field"),
        ({"a.jpg": "not an image", "a.json": make_coco_json()}, "cannot read the image"),
        ({"a.jpg": None, "a.xml": make_voc_xml()[:-9]}, "not a valid Pascal VOC file"),
    ],
)
def test_invalid_dataset_is_rejected_with_the_cause(tmp_path, files, message):
    with pytest.raises(FireError, match=message):
        open_dataset(write_files(tmp_path, files))


def test_missing_val_split_is_created_by_scene(tmp_path):
    manifest = "file,scene\n" + "".join(f"{index}.jpg,{index // 2}\n" for index in range(80))
    write_files(
        tmp_path,
        {f"{index}.jpg": None for index in range(80)}
        | {"0.txt": "", "data.yaml": NAMES_YAML, "manifest.csv": manifest},
    )
    train_samples, val_samples = open_dataset(tmp_path).split_train_val()
    assert len(train_samples) + len(val_samples) == 80 and 0 < len(val_samples) < 20
    assert not {sample.scene for sample in train_samples} & {sample.scene for sample in val_samples}
    assert [sample.path for sample in open_dataset(tmp_path).get_split("val")] == [
        sample.path for sample in val_samples
    ]


def test_corrupt_and_unlisted_images_are_logged(tmp_path, caplog):
    files = make_yolo_files(f"0 {YOLO_BOX}", NAMES_YAML + "val: val") | {
        "val/bad.jpg": "not an image",
        "extra/b.jpg": None,
    }
    assert [sample.path.name for sample in filter_readable(open_dataset(write_files(tmp_path, files)).samples)] == [
        "a.jpg"
    ]
    assert "bad.jpg" in caplog.text and "Ignoring 1 image(s)" in caplog.text


def test_sample_filters_select_by_scene_and_box_area(dataset_path):
    train_samples = open_dataset(dataset_path).get_split("train")
    assert [sample.path.stem for sample in hold_out_fire_free(train_samples, 1.0)[1]] == ["3"]
    assert len(filter_by_box_area(train_samples, ["flame"], 0.15)) == 4  # flames cover 11%, smoke 16%
    assert len(filter_by_box_area(train_samples, ["smoke"], 0.15)) == 1
