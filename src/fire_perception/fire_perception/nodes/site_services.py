"""The services `fire/zones/{add,list,remove}` and `fire/assets/{add,list,remove}`."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from fire_msgs import msg, srv
from geometry_msgs.msg import Point

from fire_common.errors import FireError
from fire_common.paths import get_state_path
from fire_common.ros.asset_messages import build_asset_message, parse_asset
from fire_common.ros.messages import build_xyz
from fire_common.ros.node import FireNode
from fire_common.settings import format_suggestion
from fire_perception.fusion.channel import prefix_camera
from fire_perception.fusion.fusion import Fusion
from fire_perception.fusion.scene_history import has_detail
from fire_perception.fusion.site.model import Zone
from fire_perception.fusion.site.store import EntryKind, SiteStore

_REFRESH_PERIOD_S = 0.5
_MAX_EXPIRY_S = 1e9


class SiteServices:
    """Serves the zones and assets of `fusion` on `node`. `get_time_s` returns the time on fusion's clock."""

    def __init__(self, node: FireNode, fusion: Fusion, get_time_s: Callable[[], float]) -> None:
        self._node, self._fusion, self._get_time_s = node, fusion, get_time_s
        settings = fusion.settings
        path = Path(settings.zones_file or get_state_path("zones", node.get_namespace(), "json")).expanduser()
        self.store = SiteStore(path, settings.world_frame, fusion.set_site)
        for service_type, name, action in (
            (srv.AddZone, "fire/zones/add", self._add_zone),
            (srv.AddAsset, "fire/assets/add", self._add_asset),
            (srv.RemoveByName, "fire/zones/remove", partial(self._remove_entry, "zones")),
            (srv.RemoveByName, "fire/assets/remove", partial(self._remove_entry, "assets")),
        ):
            node.create_service(service_type, name, partial(self._on_change_request, action))
        node.create_service(srv.ListZones, "fire/zones/list", self._on_list_zones)
        for camera in ("", *settings.cameras):  # each hotspot detector polls in its own namespace
            node.create_service(srv.ListAssets, prefix_camera(camera, "fire/assets/list"), self._on_list_assets)
        node.create_steady_timer(_REFRESH_PERIOD_S, self._refresh_site)

    def _on_change_request(self, action: Callable[[Any], str], request: Any, response: Any) -> Any:
        try:
            response.message, response.success = action(request), True
        except FireError as error:
            response.message = str(error)
        else:
            self._node.get_logger().info(response.message)
        return response

    def _add_zone(self, request: Any) -> str:
        zone = _parse_zone(request.zone)
        if zone.sensor:
            channels = {channel.sensor: channel for channel in self._fusion.channels.values()}
            if zone.sensor not in channels:
                raise FireError(f"there is no sensor '{zone.sensor}'. {format_suggestion(zone.sensor, channels)}")
            zone = self._attach_signature(zone)
            if channels[zone.sensor].has_moved and not zone.signature:
                raise FireError(f"{zone.sensor} has moved and its view is not recognizable; use the world frame")
        self.store.add_entry(zone)
        return f"added the zone '{zone.name}' to {self.store.path}"

    def _add_asset(self, request: Any) -> str:
        asset = parse_asset(request.asset)
        self.store.add_entry(asset)
        return f"added the asset '{asset.name}' to {self.store.path}"

    def _remove_entry(self, kind: EntryKind, request: Any) -> str:
        self.store.remove_entry(kind, request.name)
        return "; ".join(filter(None, (f"removed '{request.name}' from the {kind}", self.store.fault)))

    def _on_list_zones(self, _: Any, response: Any) -> Any:
        for zone in self.store.site.zones:
            if (remaining_s := self.store.get_remaining_s(zone)) != 0:
                response.zones.append(_build_zone_message(zone, remaining_s or 0.0))
        return response

    def _on_list_assets(self, _: Any, response: Any) -> Any:
        response.assets = [build_asset_message(asset) for asset in self.store.site.assets]
        return response

    def _refresh_site(self) -> None:
        self.store.refresh()
        self._node.log_fault("the zones file", self.store.fault)
        zones = tuple(
            self._attach_signature(zone, is_initial_view=True) if zone.sensor and not zone.signature else zone
            for zone in self.store.site.zones
        )
        if zones != self.store.site.zones:
            self.store.replace_zones(zones)

    def _attach_signature(self, zone: Zone, *, is_initial_view: bool = False) -> Zone:
        """Return `zone` with its sensor's current view, if that is recognizable and, if `is_initial_view`, unmoved."""
        for channel in self._fusion.channels.values():
            if channel.sensor == zone.sensor and not (is_initial_view and channel.has_moved):
                scene = channel.get_signed_scene(self._get_time_s())
                if scene and has_detail(scene.signature):
                    return zone.model_copy(update={"signature": scene.signature.hex()})
        return zone


def _parse_zone(message: msg.Zone) -> Zone:
    """Return the validated zone in `message`, whose zero-valued fields mean unset."""
    coordinates, point, utc_s = list(message.polygon), message.position, time.time()
    if len(coordinates) % 2:
        raise FireError(f"zone: polygon has {len(coordinates)} values, and needs x, y pairs")
    if not 0 <= message.expires_in_s <= _MAX_EXPIRY_S:
        raise FireError(f"zone: expires_in_s={message.expires_in_s:g} must be from 0 to {_MAX_EXPIRY_S:g}")
    values = {name: getattr(message, name) for name in ("name", "classes", "sensor", "radius_m")}
    values["polygon"] = list(zip(coordinates[::2], coordinates[1::2], strict=True))
    values["position"] = None if coordinates else (point.x, point.y, point.z)
    values["validity_utc_s"] = (utc_s, utc_s + message.expires_in_s) if message.expires_in_s else None
    return Zone.from_values(values, "zone")


def _build_zone_message(zone: Zone, expires_in_s: float) -> msg.Zone:
    return msg.Zone(
        name=zone.name,
        classes=list(zone.classes),
        sensor=zone.sensor,
        polygon=[value for vertex in zone.polygon for value in vertex],
        position=build_xyz(Point, zone.position or (0, 0, 0)),
        radius_m=zone.radius_m,
        expires_in_s=expires_in_s,
    )
