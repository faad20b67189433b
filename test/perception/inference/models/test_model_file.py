import json

import onnx
import pytest

from fire_common.errors import FireError
from fire_common.model_metadata import METADATA_KEY
from fire_perception.inference.models.model_file import SHIPPED_MODEL, open_model
from fire_perception.inference.settings import DetectorSettings


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.onnx", None, "No such file"),
        ("empty.onnx", b"", "not an ONNX model"),
        ("partial.onnx", SHIPPED_MODEL.read_bytes()[:100_000], "truncated"),
        ("best.pt", b"PK\x03\x04" + bytes(99), "export it as ONNX"),
        ("yolo.engine", b'\x10\0\0\0{"author": "x"} ftrt', "engines are built here"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_open_model_rejects_invalid_file_with_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(FireError, match=cause):
        open_model(DetectorSettings(model=str(tmp_path / name)))


@pytest.mark.parametrize(
    ("metadata_update", "cause"), [({"format_version": 2}, "upgrade"), ({"thresholds": {}}, "no threshold")]
)
def test_open_model_rejects_invalid_metadata(tmp_path, metadata_update, cause):
    model = onnx.load(SHIPPED_MODEL)
    onnx.helper.set_model_props(
        model, {METADATA_KEY: json.dumps(json.loads(model.metadata_props[0].value) | metadata_update)}
    )
    onnx.save(model, tmp_path / "modified.onnx")
    with pytest.raises(FireError, match=cause):
        open_model(DetectorSettings(model=str(tmp_path / "modified.onnx")))


def test_shipped_models_contain_no_nms_operator():
    for path in SHIPPED_MODEL.parent.glob("*.onnx"):
        operators = {node.op_type for node in onnx.load(path).graph.node}
        assert "Conv" in operators and not operators & {"NonMaxSuppression", "TopK"}
