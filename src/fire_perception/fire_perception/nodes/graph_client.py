"""A client for the status and the services of a running fusion node."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fire_msgs.msg import FireStatus

from fire_common.errors import FireError
from fire_common.ros.messages import build_message
from fire_common.ros.node import FireNode, NodeOptions
from fire_common.ros.node_container import NodeContainer
from fire_common.settings import Settings
from fire_perception.nodes.operator_messages import parse_status

_TIMEOUT_S = 8.0  # discovery alone can take 3 s


class StatusTimeoutError(FireError):
    """No status arrived."""


class GraphClient:
    """Connects to the graph in `namespace`, and stores its first status in `status`."""

    def __init__(self, container: NodeContainer, namespace: str) -> None:
        self.node = FireNode(container, "remote", Settings, NodeOptions(namespace))
        self.namespace = self.node.get_namespace()
        statuses: list[FireStatus] = []
        topic = self.node.create_subscription(FireStatus, "fire/status", statuses.append, 1).topic_name
        container.spin_for(_TIMEOUT_S, lambda: bool(statuses))
        if not statuses:
            raise StatusTimeoutError(f"nothing arrives on {topic}, which means blind. Check --namespace")
        self.status = parse_status(statuses[-1])

    def resolve_incident_id(self, id_prefix: str) -> str:
        """Return the id of the one open incident that starts with `id_prefix`, or raise FireError."""
        matches = [
            state.incident
            for state in self.status.incidents
            if id_prefix and state.incident.startswith(id_prefix.lower())
        ]
        if len(matches) != 1:
            raise FireError(
                f"{len(matches)} open incidents have an id that starts with '{id_prefix}'; see `fire status`"
            )
        return matches[0]

    def send_request(self, service_type: Any, service: str, /, **fields: Any) -> Any:
        """Call `service` with the request `fields` and return the response. Raise FireError if there is none."""
        client = self.node.create_client(service_type, service)
        self._wait_until(client.service_is_ready, f"nothing serves {service}")
        future = client.call_async(build_message(service_type.Request, fields))
        self._wait_until(future.done, f"{service} did not respond; it may still take effect")
        return future.result()

    def request_change(self, service_type: Any, service: str, /, **fields: Any) -> str:
        """Call `service` and return the response message. Raise FireError unless the response reports success."""
        response = self.send_request(service_type, service, **fields)
        if not response.success:
            raise FireError(response.message)
        return str(response.message)

    def _wait_until(self, condition: Callable[[], bool], timeout_message: str) -> None:
        self.node.container.spin_for(_TIMEOUT_S, condition)
        if not condition():
            raise FireError(timeout_message)


@contextmanager
def connect_to_graph(namespace: str) -> Iterator[GraphClient]:
    """Yield a client of the graph in `namespace`, and shut down its node afterwards."""
    with NodeContainer() as container:
        yield GraphClient(container, namespace)
