"""File discovery and YAML parsing."""

import pytest

from fire_common.errors import FireError
from fire_common.io.files import find_files, parse_yaml


def test_find_files_returns_visible_matches_in_natural_order(tmp_path):
    expected = ["day2/frame.png", "day2/frame2.png", "day2/frame010.PNG", "day2/frame11.png", "day10/frame1.png"]
    for name in [*reversed(expected), "day2/notes.txt", "day2/.frame1.png", ".cache/frame1.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_files(tmp_path, {".png"}) == [tmp_path / name for name in expected]


def test_yaml_error_gives_the_line_number_without_its_text():
    with pytest.raises(FireError, match="line 2") as error:
        parse_yaml("loop: true\nsource: rtsp://me:hunter2@camera: [", "camera.yaml")
    assert "hunter2" not in str(error.value)


def test_yaml_accepts_a_url_with_a_query_in_a_list():
    assert parse_yaml("urls: [http://localhost/hook?id=1]", "a.yaml") == {"urls": ["http://localhost/hook?id=1"]}
