"""Publishes `fire/keepout_mask`, the mask of Nav2's keep-out filter."""

from typing import Any

from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from fire_common.ros.messages import build_message
from fire_perception.operator import keepout
from fire_perception.operator.guidance import HazardDisc

_LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # as the filter and map_server use


class KeepoutPublisher:
    """Publishes a mask whenever the burning areas change, with the geometry of the map on `map_topic`.

    For a new mask, Nav2 refreshes as many costmap cells as the mask has, counted from the costmap's own origin. A mask
    that is smaller than the map would therefore take effect only where another layer causes a refresh.
    """

    def __init__(self, node: Node, map_topic: str) -> None:
        self._node, self._map_topic = node, map_topic
        self._publisher = node.create_publisher(OccupancyGrid, "fire/keepout_mask", _LATCHED_QOS)
        self._map_subscription: Any = None
        self._map_frame, self._map_grid = "", keepout.fit_geometry([])
        self._drawn_discs: list[HazardDisc] | None = None

    def update_mask(self, header: Header, discs: list[HazardDisc]) -> None:
        """Publish the mask of `discs` in the frame of `header`, unless the previous one is still valid."""
        if self._map_topic and not self._map_subscription and self._publisher.get_subscription_count():
            self._map_subscription = self._node.create_subscription(
                OccupancyGrid, self._map_topic, self._on_map, _LATCHED_QOS
            )
        if self._drawn_discs is not None and keepout.is_mask_current(self._drawn_discs, discs):
            return
        self._drawn_discs = discs
        grid = self._map_grid if self._map_frame == header.frame_id.lstrip("/") else keepout.fit_geometry(discs)
        origin = {"position": {"x": grid.origin_x, "y": grid.origin_y}, "orientation": {"w": 1}}
        info = {"resolution": grid.resolution_m, "width": grid.width, "height": grid.height, "origin": origin}
        message = build_message(OccupancyGrid, {"header": header, "info": info})
        message.data.frombytes(keepout.draw_mask(discs, grid).tobytes())
        self._publisher.publish(message)

    def _on_map(self, message: OccupancyGrid) -> None:
        info, frame = message.info, message.header.frame_id.lstrip("/")
        corner = info.origin.position  # Nav2 ignores the orientation
        grid = keepout.GridGeometry(corner.x, corner.y, info.resolution, info.width, info.height)
        is_valid = info.resolution > 0 and 0 < info.width * info.height == len(message.data)
        if is_valid and (frame, grid) != (self._map_frame, self._map_grid):
            self._map_frame, self._map_grid, self._drawn_discs = frame, grid, None
