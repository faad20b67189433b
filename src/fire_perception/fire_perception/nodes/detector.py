"""The `flame_detector` and `smoke_detector` nodes."""

import time
from functools import partial

from fire_msgs.msg import CueArray
from rclpy.publisher import Publisher
from vision_msgs.msg import Detection2DArray

from fire_common.detections import FLAME, SMOKE
from fire_common.health import Fault
from fire_common.ros.frame_processor import FrameProcessor
from fire_common.ros.image_subscriber import ImageSubscriber, ReceivedFrame
from fire_common.ros.messages import build_message, parse_stamp
from fire_common.ros.node import FireNode, NodeOptions
from fire_common.ros.node_container import NodeContainer, run_standalone
from fire_perception.inference.detector import Detector
from fire_perception.inference.detector_group import DetectorGroup
from fire_perception.inference.rate_limit import RateLimiter
from fire_perception.inference.settings import DetectorSettings
from fire_perception.pipeline.camera_stage import CameraStage


class _StageRunner:
    """Runs one detector's `CameraStage` on the frames of a topic, and publishes for every node that uses it."""

    def __init__(self, subscriber: ImageSubscriber, detector: Detector) -> None:
        self._detector = detector
        self._stage = CameraStage(detector, live=True)
        self._rate_limiter = RateLimiter(detector.settings.idle_rate_hz)
        self._labels: tuple[str, ...] = ()
        self._publishers: dict[str, Publisher] = {}
        self._fault: Fault | None = None
        self._is_stopped = False
        self.frame_processor = FrameProcessor(subscriber, self._process_frame)

    def add_publishers(self, node: FireNode, label: str) -> None:
        """Publish the detections and cues of `label` from `node`."""
        for message_type, name in ((Detection2DArray, "detections"), (CueArray, "cues")):
            topic = f"fire/{label}/{name}"
            self._publishers[topic] = node.create_publisher(message_type, topic, 10)
        self._labels += (label,)

    def stop(self) -> None:
        """Stop the worker thread and release the back end. Further calls have no effect."""
        if not self._is_stopped:
            self._is_stopped = True
            self.frame_processor.stop()
            self._stage.close()
            self._detector.close()

    def _process_frame(self, frame: ReceivedFrame) -> Fault | None:
        now_s = time.monotonic()
        if self._rate_limiter.should_process(now_s):
            result = self._stage.process_frame(frame.bgr, now_s, parse_stamp(frame.header))
            self._fault = result.fault
            if result.detections:
                self._rate_limiter.record_detection(now_s)
            # All messages are built first: the first one wakes fusion, which then competes for the GIL.
            outgoing = []
            for evidence in result.list_evidence(self._labels):
                publisher = self._publishers[evidence.topic]
                outgoing.append((publisher, build_message(publisher.msg_type, evidence.encode(frame.header))))
            for publisher, message in outgoing:
                publisher.publish(message)
        return self._fault


class DetectorNode(FireNode[DetectorSettings]):
    """Publishes the detections of the class `label` for each frame on `camera/image_raw`."""

    _runner: _StageRunner | None = None

    def __init__(self, label: str, container: NodeContainer, options: NodeOptions | None = None) -> None:
        super().__init__(container, f"{label}_detector", DetectorSettings, options)
        subscriber = ImageSubscriber.get_or_create(self, "camera/image_raw")
        group = container.get_shared((DetectorGroup, subscriber.topic), partial(DetectorGroup, live=True))
        self._group, self._label = group, label
        detector = group.add_class(label, self.settings)
        self._runner = container.get_shared(detector, partial(_StageRunner, subscriber, detector))
        self._runner.add_publishers(self, label)
        backend = detector.backend
        self._runner.frame_processor.start_health_reports(self, label, lambda: (backend.name, backend.fault))
        self.get_logger().info(
            f"detecting {label} on {subscriber.topic} with {detector.model.path.name} on {backend.name}"
        )
        if self.settings.verify and not detector.verifier:
            self.get_logger().warning(f"{detector.model.path.name} has no verifier head; see docs/training.md")
        if backend.fault:
            self.get_logger().error(backend.fault.detail)

    def apply_settings(self) -> None:
        self._group.add_class(self._label, self.settings)

    def stop(self) -> None:
        if self._runner:
            self._runner.stop()


def flame_main() -> None:
    """Run `flame_detector` in its own process."""
    run_standalone(partial(DetectorNode, FLAME))


def smoke_main() -> None:
    """Run `smoke_detector` in its own process."""
    run_standalone(partial(DetectorNode, SMOKE))
