"""Observes a robot's images, calibrations and transforms through the same subscriptions as the graph."""

import os
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from fire_common.detections import Stamp
from fire_common.geometry.rig import Rig
from fire_common.ros.image_subscriber import ImageSubscriber, ReceivedFrame
from fire_common.ros.mavros_listener import subscribe_to_mavros
from fire_common.ros.messages import parse_stamp
from fire_common.ros.node import FireNode, NodeOptions
from fire_common.ros.node_container import NodeContainer
from fire_common.ros.rig_listener import subscribe_to_rig
from fire_common.settings import Settings
from fire_perception.fusion.settings import FusionSettings

MEASUREMENT_S = 2.0
MAX_TRANSFORM_DELAY_S = 5.0  # the upper bound of `transform_timeout_s`
_POLL_PERIOD_S = 0.02
_MAX_PENDING_FRAMES = 1000


@dataclass
class SensorObservation:
    """The latest frame of one sensor, and its counts and delays during the measurement interval."""

    subscriber: ImageSubscriber
    latest_frame: ReceivedFrame | None = None
    frame_count: int = 0
    lost_count: int = 0
    transform_delays_s: list[float] = field(default_factory=list)  # from a frame's arrival to that of its transform
    # The stamp and the arrival time of each frame whose transform has not arrived.
    pending_frames: deque[tuple[Stamp, float]] = field(default_factory=lambda: deque(maxlen=_MAX_PENDING_FRAMES))


class SensorProbe(FireNode[Settings]):
    """Subscribes to `sensors`, such as `front/camera`, for the graph in `namespace`. It publishes nothing."""

    def __init__(
        self, container: NodeContainer, namespace: str, sensors: Sequence[str], fusion: FusionSettings
    ) -> None:
        super().__init__(container, f"fire_doctor_{os.getpid()}", Settings, NodeOptions(namespace))
        self.rig = Rig(fusion.world_frame)
        self.observations = {
            sensor: SensorObservation(ImageSubscriber.get_or_create(self, f"{sensor}/image_raw")) for sensor in sensors
        }
        self._is_recording_frames = True
        for observation in self.observations.values():
            observation.subscriber.add_listener(partial(self._on_frame, observation))
        subscribe_to_rig(self, self.rig, sensors, fusion.tf_topic)
        if fusion.mavros_namespace:
            subscribe_to_mavros(self, self.rig, fusion.mavros_namespace, self._list_frame_ids)
        self.create_steady_timer(_POLL_PERIOD_S, self._resolve_pending_frames)

    def measure(self, timeout_s: float) -> None:
        """Wait up to `timeout_s` for every input, then fill `observations` over `MEASUREMENT_S`."""
        observations = self.observations.values()
        self.container.spin_for(
            timeout_s,
            lambda: all(
                observation.transform_delays_s and sensor in self.rig.cameras
                for sensor, observation in self.observations.items()
            ),
        )
        located_observations = [observation for observation in observations if observation.transform_delays_s]
        for observation in observations:  # discovery distorts the first delays and losses
            observation.frame_count = observation.subscriber.lost_count = 0
            observation.transform_delays_s.clear()
            observation.pending_frames.clear()
        self.container.spin_for(MEASUREMENT_S)
        self._is_recording_frames = False
        for observation in observations:
            observation.lost_count = observation.subscriber.lost_count
        self.container.spin_for(
            MAX_TRANSFORM_DELAY_S, lambda: not any(observation.pending_frames for observation in located_observations)
        )

    def _list_frame_ids(self) -> list[str]:
        frames = (observation.latest_frame for observation in self.observations.values())
        return [frame.header.frame_id for frame in frames if frame]

    def _on_frame(self, observation: SensorObservation, frame: ReceivedFrame) -> None:
        if self._is_recording_frames:
            observation.latest_frame = frame
            observation.frame_count += 1
            observation.pending_frames.append((parse_stamp(frame.header), time.monotonic()))

    def _resolve_pending_frames(self) -> None:
        for observation in self.observations.values():
            for _ in range(len(observation.pending_frames)):
                stamp, received_s = observation.pending_frames.popleft()
                if self.rig.transforms.lookup(self.rig.world_frame, stamp.frame_id, stamp.time_s) is None:
                    observation.pending_frames.append((stamp, received_s))
                else:
                    observation.transform_delays_s.append(time.monotonic() - received_s)
