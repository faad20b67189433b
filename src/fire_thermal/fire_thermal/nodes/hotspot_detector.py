"""Publishes the hotspots of each thermal frame, and serves the known heat sources."""

import time

from fire_msgs.msg import HotspotArray

from fire_common.assets import Asset
from fire_common.geometry.rig import Rig
from fire_common.health import Fault
from fire_common.message_fields import encode_hotspots
from fire_common.ros import messages
from fire_common.ros.frame_processor import FrameProcessor
from fire_common.ros.image_subscriber import ImageSubscriber, ReceivedFrame
from fire_common.ros.mavros_listener import subscribe_to_mavros
from fire_common.ros.node import FireNode, NodeOptions
from fire_common.ros.node_container import NodeContainer, run_standalone
from fire_common.ros.rig_listener import subscribe_to_rig
from fire_common.worker import LatestItemWorker
from fire_thermal.heat_sources.store import HeatSourceStore
from fire_thermal.heat_sources.store_registry import register_store
from fire_thermal.heat_sources.store_sync import StoreSynchronizer
from fire_thermal.nodes.asset_client import AssetClient
from fire_thermal.nodes.services import create_heat_source_services
from fire_thermal.pipeline import ThermalPipeline
from fire_thermal.settings import HotspotSettings

_SYNC_PERIOD_S = 1.0


class HotspotDetector(FireNode[HotspotSettings]):
    """The `hotspot_detector` node: subscribes to `thermal/image_raw` and publishes `fire/hotspots`."""

    _frame_processor: FrameProcessor | None = None
    _frame_ids: tuple[str, ...] = ()  # that of the latest frame, if there is one

    def __init__(self, container: NodeContainer, options: NodeOptions | None = None) -> None:
        super().__init__(container, "hotspot_detector", HotspotSettings, options)
        self._rig, self._is_subscribed_to_rig = (
            Rig(self.settings.world_frame, transform_timeout_s=self.settings.transform_timeout_s),
            False,
        )
        self._pipeline = ThermalPipeline(self.settings, rig=self._rig)
        store = HeatSourceStore.for_namespace(self.settings.store_file, self.get_namespace())
        register_store(self.get_namespace(), store.path)
        self._synchronizer = StoreSynchronizer(store, self._pipeline.matcher)
        self._synchronizer.synchronize(time.monotonic())
        self._subscribe_to_rig_if_needed()
        self._sync_worker = LatestItemWorker("heat sources", self._synchronizer.synchronize)
        self.create_steady_timer(_SYNC_PERIOD_S, self._request_sync)
        self.create_steady_timer(_SYNC_PERIOD_S, AssetClient(self, self._on_assets).request_assets)
        create_heat_source_services(self, store, self._request_sync)
        self._hotspot_publisher = self.create_publisher(HotspotArray, "fire/hotspots", 10)
        self._frame_processor = FrameProcessor(
            ImageSubscriber.get_or_create(self, "thermal/image_raw"), self._process_frame
        )
        self._frame_processor.start_health_reports(
            self, "heat", lambda: (self._pipeline.profile_description, self._synchronizer.fault)
        )
        self.get_logger().info(f"known heat sources are in {store.path}")

    def apply_settings(self) -> None:
        """Use the new thresholds from the next frame on."""
        self._pipeline.settings = self.settings

    def stop(self) -> None:
        """Stop the frame and store threads, if the constructor started them."""
        if self._frame_processor:
            self._frame_processor.stop()
            self._sync_worker.stop()

    def _process_frame(self, frame: ReceivedFrame) -> Fault | None:
        self._frame_ids = (frame.header.frame_id,)
        reading = self._pipeline.process_frame(frame.samples, time.monotonic(), messages.parse_stamp(frame.header))
        if reading.scan:
            self._hotspot_publisher.publish(
                messages.build_message(HotspotArray, encode_hotspots(frame.header, reading.scan))
            )
        return reading.fault

    def _on_assets(self, assets: list[Asset]) -> None:
        self._pipeline.assets = assets
        self._subscribe_to_rig_if_needed()

    def _request_sync(self) -> None:
        self._sync_worker.submit(time.monotonic())
        self._subscribe_to_rig_if_needed()

    def _subscribe_to_rig_if_needed(self) -> None:
        """Subscribe to poses once an entry in the map needs them, because receiving /tf is expensive in Python."""
        if self._pipeline.needs_view and not self._is_subscribed_to_rig:
            self._is_subscribed_to_rig = True
            subscribe_to_rig(self, self._rig, ["thermal"], self.settings.tf_topic)
            if self.settings.mavros_namespace:
                subscribe_to_mavros(self, self._rig, self.settings.mavros_namespace, lambda: self._frame_ids)


def main() -> None:
    """Run the node in its own process."""
    run_standalone(HotspotDetector)
