"""The services `fire/heat_sources/add`, `remove` and `list`."""

from collections.abc import Callable
from typing import Any

from fire_msgs import msg, srv
from geometry_msgs.msg import Point
from rclpy.node import Node

from fire_common.errors import FireError
from fire_common.ros import messages
from fire_thermal.heat_sources.heat_source import DEFAULT_LIFESPAN_S, HeatSource, validate_heat_source
from fire_thermal.heat_sources.store import HeatSourceStore, StoreEntry


def create_heat_source_services(node: Node, store: HeatSourceStore, on_change: Callable[[], None]) -> None:
    """Create the services for `store` on `node`. `on_change` is called after each successful modification."""

    def apply_change(response: Any, action: Callable[[], None], success_message: str) -> Any:
        try:
            action()
        except FireError as error:
            response.message = str(error)
            return response
        on_change()
        node.get_logger().info(success_message)
        response.success, response.message = True, success_message
        return response

    def handle_add(request: Any, response: Any) -> Any:
        source = request.source
        return apply_change(
            response, lambda: store.add([_parse_source_message(source)]), f"enrolled the heat source '{source.name}'"
        )

    def handle_remove(request: Any, response: Any) -> Any:
        return apply_change(response, lambda: store.remove(request.name), f"removed the heat source '{request.name}'")

    def handle_list(_: Any, response: Any) -> Any:
        try:
            response.sources = [_build_source_message(entry) for entry in store.list_entries()]
            response.success = True
        except FireError as error:
            response.message = str(error)
        return response

    node.create_service(srv.AddHeatSource, "fire/heat_sources/add", handle_add)
    node.create_service(srv.RemoveHeatSource, "fire/heat_sources/remove", handle_remove)
    node.create_service(srv.ListHeatSources, "fire/heat_sources/list", handle_list)


def _parse_source_message(message: msg.HeatSource) -> HeatSource:
    """Return the validated heat source in `message`, whose zero-valued fields mean unset."""
    point = message.position
    values = {name: getattr(message, name) for name in ("name", "max_c", "with_flame", "frame_id", "radius_m")}
    values["lifespan_s"] = message.lifespan_s or DEFAULT_LIFESPAN_S
    values["box"] = messages.parse_box(message.box) if message.box.any() else None
    values["position"] = (point.x, point.y, point.z) if message.frame_id else None
    return validate_heat_source(values)


def _build_source_message(entry: StoreEntry) -> msg.HeatSource:
    return msg.HeatSource(
        **entry.source.model_dump(exclude={"box", "position"}),
        box=messages.to_floats(entry.source.box or (0, 0, 0, 0)),
        position=messages.build_xyz(Point, entry.source.position or (0, 0, 0)),
        expires_in_s=entry.expires_in_s,
    )
