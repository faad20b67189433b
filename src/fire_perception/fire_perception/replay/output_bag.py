"""Writes the messages that the nodes would have published, as a bag for Foxglove or `ros2 bag play`."""

from fire_common.io.lazy_image import ColorImage
from fire_common.message_fields import encode_header
from fire_perception.bags.writer import BagWriter
from fire_perception.fusion.channel import prefix_camera
from fire_perception.fusion.state import IncidentState
from fire_perception.pipeline.alarm_fields import encode_alarm
from fire_perception.pipeline.events import CameraResult, ThermalResult
from fire_perception.replay.snapshots import annotate_frame


class OutputBag:
    """Writes to `bag` with stamps that count from `start_ns`, the start of the input recording."""

    def __init__(self, bag: BagWriter, start_ns: int, world_frame: str) -> None:
        self._bag, self._start_ns, self._world_frame = bag, start_ns, world_frame

    def add_frame(self, result: CameraResult | ThermalResult, pixels: ColorImage, camera: str) -> None:
        """Write a frame's overlay image and evidence, in the sub-namespace `camera`."""
        time_ns, frame_id = self._to_time_ns(result.time_s), result.stamp.frame_id
        overlay = "overlay" if isinstance(result, CameraResult) else "thermal_overlay"
        overlay_topic = prefix_camera(camera, f"fire/{overlay}/compressed")
        self._bag.write_jpeg(f"/{overlay_topic}", time_ns, frame_id, annotate_frame(result, pixels))
        for evidence in result.list_evidence():
            fields = evidence.encode(encode_header(time_ns, frame_id))
            self._bag.write(f"/{prefix_camera(camera, evidence.topic)}", evidence.MESSAGE_TYPE, time_ns, fields)

    def add_change(self, state: IncidentState) -> None:
        """Write an incident change."""
        time_ns = self._to_time_ns(state.time_s)
        fields = encode_alarm(state, time_ns, self._world_frame)
        self._bag.write("/fire/alarms", "fire_msgs/msg/FireAlarm", time_ns, fields)

    def _to_time_ns(self, time_s: float) -> int:
        return self._start_ns + round(time_s * 1e9)
