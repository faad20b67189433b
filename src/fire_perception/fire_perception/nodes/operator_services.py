"""The service clients through which the console acts on the graph."""

import threading
from typing import Any

from fire_msgs import msg, srv
from geometry_msgs.msg import Point
from rclpy.node import Node

from fire_common.detections import FLAME
from fire_common.errors import FireError
from fire_common.ros.messages import build_xyz
from fire_perception.fusion.channel import prefix_camera
from fire_perception.operator.harmless import HeatSourceProposal, SuppressedRegion

_DISCOVERY_TIMEOUT_S = 2.0
_RESPONSE_TIMEOUT_S = 5.0


class ServiceClients:
    """Implements `GraphServices`. Its calls block until the executor delivers the response, so use another thread."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._acknowledge_client = node.create_client(srv.IncidentRequest, "fire/acknowledge")
        self._clear_client = node.create_client(srv.IncidentRequest, "fire/clear")
        self._zone_client = node.create_client(srv.AddZone, "fire/zones/add")
        self._heat_source_clients: dict[str, Any] = {}

    def add_camera(self, camera: str) -> None:
        """Create the client for the heat sources of `camera`. Call this on the executor's thread."""
        name = prefix_camera(camera, "fire/heat_sources/add")
        self._heat_source_clients[camera] = self._node.create_client(srv.AddHeatSource, name)

    def acknowledge_incident(self, incident_id: str) -> str:
        """Call `fire/acknowledge` for `incident_id`, and return its message."""
        return _call_service(self._acknowledge_client, srv.IncidentRequest.Request(incident=incident_id))

    def clear_incident(self, incident_id: str) -> str:
        """Call `fire/clear` for `incident_id`, and return its message."""
        return _call_service(self._clear_client, srv.IncidentRequest.Request(incident=incident_id))

    def add_heat_source(self, name: str, proposal: HeatSourceProposal) -> str:
        """Call `fire/heat_sources/add` of the camera of `proposal`, and return its message."""
        region = proposal.region
        source = msg.HeatSource(
            name=name,
            frame_id=region.world_frame,
            box=list(region.box or (0.0, 0.0, 0.0, 0.0)),
            position=build_xyz(Point, region.position or (0, 0, 0)),
            radius_m=region.radius_m,
            max_c=proposal.max_c,
            with_flame=FLAME in region.classes,
        )
        return _call_service(self._heat_source_clients[proposal.camera], srv.AddHeatSource.Request(source=source))

    def add_zone(self, name: str, region: SuppressedRegion, expires_in_s: float) -> str:
        """Call `fire/zones/add` for `region`, and return its message."""
        zone = msg.Zone(name=name, classes=list(region.classes), sensor=region.sensor, expires_in_s=expires_in_s)
        if region.box:
            x1, y1, x2, y2 = region.box
            zone.polygon = [x1, y1, x2, y1, x2, y2, x1, y2]
        else:
            zone.position, zone.radius_m = build_xyz(Point, region.position), region.radius_m
        return _call_service(self._zone_client, srv.AddZone.Request(zone=zone))


def _call_service(client: Any, request: Any) -> str:
    """Return the message of the response to `request`. Raise FireError if there is none, or it reports failure."""
    if not client.wait_for_service(_DISCOVERY_TIMEOUT_S):
        raise FireError(f"the service {client.srv_name} is not available: is its node running?")
    is_done, future = threading.Event(), client.call_async(request)
    future.add_done_callback(lambda _: is_done.set())
    if not is_done.wait(_RESPONSE_TIMEOUT_S):
        client.remove_pending_request(future)
        raise FireError(f"{client.srv_name} did not respond within {_RESPONSE_TIMEOUT_S:g} s; it may still take effect")
    response = future.result()
    if not response.success:
        raise FireError(response.message)
    return str(response.message)
