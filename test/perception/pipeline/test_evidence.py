import gzip

import pytest

from fire_common.detections import Cue, Scene, Stamp, VideoCues
from fire_common.message_fields import encode_header
from fire_perception.bags.writer import build_bag_message, get_message_types
from fire_perception.pipeline.events import CameraResult
from fire_perception.pipeline.evidence import CueEvidence
from fire_perception.replay.event_log import open_event_log, read_event_log

SCENE = Scene((640, 384), (1.0, 2.0), True, bytes(range(256)))
CUES = (Cue((1.0, 2.0, 3.0, 4.0), 0.5, 0.25, 0.0, 0.75),)
TILES = ((0, 0, 160, 160), (140, 0, 300, 160))


@pytest.mark.parametrize("searched_boxes", [None, (), TILES])
def test_cues_survive_the_ros_message(searched_boxes):
    from fire_msgs.msg import CueArray

    from fire_common.ros.messages import build_message
    from fire_perception.nodes.messages import parse_evidence

    evidence = CueEvidence("flame", VideoCues(SCENE, CUES, searched_boxes))
    assert parse_evidence(build_message(CueArray, evidence.encode(encode_header(0, ""))), "flame") == evidence


def test_cues_survive_the_bag():
    fields = CueEvidence("flame", VideoCues(SCENE, CUES, TILES)).encode(encode_header(0, ""))
    typestore, message_type = get_message_types(), CueEvidence.MESSAGE_TYPE
    data = typestore.serialize_cdr(build_bag_message(message_type, fields), message_type)
    message = typestore.deserialize_cdr(data, message_type)
    assert bytes(message.signature) == SCENE.signature
    assert message.is_tiled and message.searched_boxes.tolist() == [*TILES[0], *TILES[1]]


def test_cues_survive_the_event_log(tmp_path):
    event = CameraResult(1.0, Stamp(), [], {"flame": VideoCues(SCENE, CUES, TILES)}, None)
    with open_event_log(tmp_path / "events.gz") as write_event:
        write_event(event)
    assert list(read_event_log(tmp_path / "events.gz")) == [event]


def test_event_log_of_format_1_is_read_with_defaults(tmp_path):
    lines = (
        b'{"format_version": 1}\n{"kind":"seen","time_s":1,"stamp":{},"detections":[],"fault":null,'
        b'"cues":{"flame":{"scene":{"size":[4,3]},"cues":[{"box":[0,0,1,1],"change":0.5,"rise_per_s":0}]}}}\n'
    )
    (tmp_path / "events.gz").write_bytes(gzip.compress(lines))
    (event,) = read_event_log(tmp_path / "events.gz")
    assert event.cues == {"flame": VideoCues(Scene((4, 3)), (Cue((0, 0, 1, 1), 0.5, 0),))}
