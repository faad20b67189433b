"""Polls fusion for the assets, whose limits may be below the hotspot detector's thresholds."""

from collections.abc import Callable
from typing import Any

from fire_msgs.srv import ListAssets
from rclpy.node import Node

from fire_common.assets import Asset
from fire_common.ros.asset_messages import parse_asset


class AssetClient:
    """Calls `on_assets` with each response of `fire/assets/list`, which fusion serves in every camera's namespace."""

    def __init__(self, node: Node, on_assets: Callable[[list[Asset]], None]) -> None:
        self._client = node.create_client(ListAssets, "fire/assets/list")
        self._on_assets = on_assets
        self._pending: Any = None

    def request_assets(self) -> None:
        """Send a request if fusion is running, and abandon the previous one if it is unanswered."""
        if self._pending and not self._pending.done():
            self._client.remove_pending_request(self._pending)
        self._pending = None
        if self._client.service_is_ready():
            self._pending = self._client.call_async(ListAssets.Request())
            self._pending.add_done_callback(self._on_response)

    def _on_response(self, future: Any) -> None:
        if response := future.result():
            self._on_assets([parse_asset(message) for message in response.assets])
