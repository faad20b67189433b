import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fire_common.errors import FireError
from fire_perception.replay.simulated_truth import TrueFire
from fire_perception.scoring.truth import read_truth

SOURCES = ["day 1/Hall.mp4", "day 1/yard"]
EXPECTED_FIRES = {"day 1/Hall.mp4": [TrueFire(62.5, 90)], "day 1/yard": []}


def parse_truth(tmp_path, text, name="truth.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_truth(tmp_path / name, SOURCES).fires


@pytest.mark.parametrize(
    "text",
    [
        "source,start_s,end_s\nHall.mp4,62.5,90\nyard,,\n",
        "\ufeffField test;;\r\n;;\r\nFILE;Start;END\r\nhall.MP4;62,5;90\r\n;;\r\nYard;-;-\r\n",
        "Bag\tFrom (mm:ss)\tTo (mm:ss)\tNotes\rhall\t1:02.5\t01:30\tpallets, wet\ryard\t\t\r",
        'end, start, source\n# first day\n0:01:30, 62.5 s, "day 1\\Hall.mp4"\n,,yard',
    ],
)
def test_truth_csv_variants_give_the_same_fires(tmp_path, text):
    assert parse_truth(tmp_path, text) == EXPECTED_FIRES


def test_truth_yaml_gives_the_same_fires(tmp_path):
    assert (
        parse_truth(tmp_path, "Fires:\n- {source: hall, start_s: 1:02.5, End: 1:30}\n- {source: yard}", "truth.YML")
        == EXPECTED_FIRES
    )


@pytest.mark.parametrize("name", ["20240501_120000", "0010", "1.50", "no"])
def test_numeric_yaml_source_stays_a_string(tmp_path, name):
    (tmp_path / "truth.yaml").write_text(f"fires:\n- {{source: {name}, start_s: 010, end_s: }}")
    assert read_truth(tmp_path / "truth.yaml", [f"{name}.mp4", "other"]).fires == {f"{name}.mp4": [TrueFire(10)]}


@pytest.mark.parametrize("name", ["#3 dock", "#dock", "Entrée Süd", "창고"])
@pytest.mark.parametrize(("file_form", "row_form"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_source_matches_with_a_hash_sign_or_in_another_unicode_form(tmp_path, name, file_form, row_form):
    source = unicodedata.normalize(file_form, f"{name}.mp4")
    text = f"source,start,end\n#1 was windy\n{name},1,2\n#yard,3,4\nyard,,\n"
    (tmp_path / "truth.csv").write_text(unicodedata.normalize(row_form, text), encoding="utf-8")
    ground_truth = read_truth(tmp_path / "truth.csv", [source, "yard"])
    assert ground_truth.fires == {source: [TrueFire(1, 2)], "yard": []} and not ground_truth.warnings


@pytest.mark.parametrize(("listed", "replayed"), [("drill_02", "drill_03"), ("cam_b", "cam_c"), ("fire", "nofire")])
def test_truth_may_list_other_recordings_of_a_series(tmp_path, listed, replayed):
    (tmp_path / "truth.yaml").write_text(
        f"- &first {{source: yard, start_s: 1, end_s: null}}\n- {{<<: *first, source: day/warehouse_{listed}.mp4}}"
    )
    ground_truth = read_truth(tmp_path / "truth.yaml", ["yard", f"day/warehouse_{replayed}.mp4"])
    assert ground_truth.fires == {"yard": [TrueFire(1)]} and listed in ground_truth.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hall,1,2", "no header row"),
        ("source,start,end\nhall,62,5,90", "decimal comma"),
        ("source;start;end\nhall;1,250;2000", "decimals or thousands"),
        ("source,start,end\nhall,9,3", "line 2: the fire ends at 3 s"),
        ("source,start,end\nhall,noon,", "'noon' is not a time"),
        ("source,start,end\nhal.mp4,1,2", "Did you mean 'hall.mp4'"),
        ("source,start,end\nyard,1,2\nhalll.mp4,1,2", "Did you mean 'hall'"),
        ("start,end\n1,2", "needs a `source`"),
        ("source,start,end".encode("utf-16"), "UTF-8"),
    ],
)
def test_invalid_truth_is_rejected_with_the_cause(tmp_path, text, cause):
    with pytest.raises(FireError, match=cause):
        parse_truth(tmp_path, text)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.lists(st.sampled_from([*',;\n"\t:.-e0159 \0#²', "hall", "start", "end", "9" * 400]), max_size=25).map("".join)
)
def test_fuzzed_truth_gives_fires_or_fire_error(tmp_path_factory, text):
    try:
        fires = parse_truth(tmp_path_factory.getbasetemp(), "source,start,end\nhall," + text)
    except FireError as error:
        assert "truth.csv" in str(error)
    else:
        assert all(0 <= fire.start_s < float("inf") for source_fires in fires.values() for fire in source_fires)
