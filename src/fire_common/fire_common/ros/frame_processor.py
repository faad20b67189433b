"""The frame loop of every detector node: process the latest frame, survive invalid ones, and report health."""

import time
from collections.abc import Callable
from dataclasses import asdict

from fire_msgs.msg import SensorHealth as SensorHealthMessage

from fire_common.errors import FireError
from fire_common.health import Fault, HealthState, RateMonitor, SensorHealth, combine_faults
from fire_common.io.gray_monitor import GrayMonitor
from fire_common.ros import messages
from fire_common.ros.image_subscriber import FRAME_LOSS_REMEDY, ImageSubscriber, ReceivedFrame
from fire_common.ros.node import FireNode
from fire_common.worker import LatestItemWorker

_REPORT_PERIOD_S = 0.25
_STARTUP_GRACE_PERIOD_S = 2.0  # before missing frames are logged; the state is blind from the start
_FAULT_HOLD_S = 2.0
_PROCESSING_TIMEOUT_S = 1.5
_MIN_GRAY_FRAMES = 10  # a camera may start with black frames


class FrameProcessor:
    """Runs `process` on a worker thread. `process` returns a Fault if the frame was readable but is unreliable."""

    def __init__(self, subscriber: ImageSubscriber, process: Callable[[ReceivedFrame], Fault | None]) -> None:
        self._subscriber, self._process = subscriber, process
        self._input_rate, self._output_rate = RateMonitor(), RateMonitor()
        self._rejected_count = self._last_lost_count = 0
        self._image_fault: Fault | None = None
        self._error, self._last_error_s, self._last_loss_s = "", -_FAULT_HOLD_S, -_FAULT_HOLD_S
        self._gray_monitor, self._has_logged_gray = GrayMonitor(), False
        self._worker = LatestItemWorker(subscriber.topic, self._process_frame)
        subscriber.add_listener(self._on_frame)

    def start_health_reports(
        self, node: FireNode, name: str, get_backend_status: Callable[[], tuple[str, Fault | None]] | None = None
    ) -> None:
        """Publish the health of the sensor `name` from `node` periodically, and log its faults.

        `get_backend_status` returns the backend's name and its fault, if any.
        """
        publisher = node.create_publisher(SensorHealthMessage, "fire/health", 10)
        started_s = time.monotonic()

        def publish_health() -> None:
            now_s = time.monotonic()
            backend_name, backend_fault = get_backend_status() if get_backend_status else ("", None)
            fault = combine_faults(*self._collect_faults(now_s), backend_fault)
            dropped_count = self._worker.dropped_count + self._rejected_count + self._subscriber.lost_count
            health = SensorHealth(
                name,
                fault.state,
                fault.detail,
                backend_name,
                self._output_rate.count,
                dropped_count,
                self._output_rate.get_rate_hz(now_s),
            )
            publisher.publish(messages.build_message(SensorHealthMessage, asdict(health)))
            if self._input_rate.count or now_s - started_s > _STARTUP_GRACE_PERIOD_S:
                node.log_fault(name, fault.detail)
            warning = self._gray_monitor.get_warning(self._subscriber.topic, _MIN_GRAY_FRAMES)
            if warning and not self._has_logged_gray:  # not a fault, because infrared night cameras are gray
                self._has_logged_gray = True
                node.get_logger().warning(warning)

        node.create_steady_timer(_REPORT_PERIOD_S, publish_health)

    def stop(self) -> None:
        """Unsubscribe and stop the worker thread."""
        self._subscriber.remove_listener(self._on_frame)
        self._worker.stop()

    def _on_frame(self, frame: ReceivedFrame) -> None:
        self._input_rate.record_arrival(time.monotonic())
        self._worker.submit(frame)

    def _process_frame(self, frame: ReceivedFrame) -> None:
        try:
            self._image_fault = self._process(frame)
            self._output_rate.record_arrival(time.monotonic())
            if frame.has_bgr:
                self._gray_monitor.add_frame(frame.bgr)
        except Exception as error:  # an invalid frame must not stop the node
            cause = str(error) if isinstance(error, FireError) else " ".join(repr(error).split())
            self._error, self._last_error_s = f"rejected a frame on {self._subscriber.topic}: {cause}", time.monotonic()
            self._rejected_count += 1

    def _collect_faults(self, now_s: float) -> list[Fault | None]:
        if self._subscriber.lost_count > self._last_lost_count:
            self._last_lost_count, self._last_loss_s = self._subscriber.lost_count, now_s
        is_output_stale = self._output_rate.is_stale(now_s)
        faults: list[Fault | None] = []
        if now_s - self._last_error_s < _FAULT_HOLD_S:
            faults.append(Fault(HealthState.BLIND if is_output_stale else HealthState.DEGRADED, self._error))
        if self._input_rate.is_stale(now_s):
            return [*faults, Fault(HealthState.BLIND, self._subscriber.describe_missing_frames())]
        if is_output_stale and self._worker.busy_duration_s > _PROCESSING_TIMEOUT_S:
            faults.append(Fault(HealthState.BLIND, f"processing a frame of {self._subscriber.topic} has hung"))
        if now_s - self._last_loss_s < _FAULT_HOLD_S:
            faults.append(
                Fault(
                    HealthState.DEGRADED,
                    f"frames on {self._subscriber.topic} are lost in transport. {FRAME_LOSS_REMEDY}",
                )
            )
        return [*faults, self._image_fault]
