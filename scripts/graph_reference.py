"""Writes docs/topics.md from the real nodes: python scripts/graph_reference.py > docs/topics.md"""

import os
import time
from collections.abc import Iterator

from fire_common.ros.node import FireNode
from fire_common.ros.node_container import NodeContainer
from fire_perception.config import loader
from fire_perception.config.isolation import isolate_graph
from fire_perception.config.node_placement import DRIVERS, plan_nodes
from fire_perception.nodes.graph import create_nodes

INTRODUCTION = """# Nodes and topics

Written by `scripts/graph_reference.py` from the running nodes. Names without a leading `/` move with the namespace.
[The interfaces](../src/fire_msgs) describe each field.

Nodes of one process share one subscription to each image topic, which follows its publisher: reliable or best effort,
`Image` or `CompressedImage`, and `TOPIC/compressed` where only that is published. `operator` adds `fire/overlay` for
each camera, and hears images only for evidence or a viewer. `bag_player` publishes what the drivers do, with `/tf`,
`/tf_static`, `gps/fix`, `depth/image_raw` and `/clock`."""
NAMESPACE = f"/reference_{os.getpid()}"


def rows(node: FireNode) -> Iterator[str]:
    groups = {"publishes": node.publishers, "subscribes": node.subscriptions, "serves": node.services}
    for role, entities in groups.items():
        for entity in entities:
            name, kind = (entity.srv_name, entity.srv_type) if role == "serves" else (entity.topic, entity.msg_type)
            package = kind.__module__.partition(".")[0]
            if package not in ("rcl_interfaces", "type_description_interfaces"):
                qos = entity.qos_profile
                policies = [qos.reliability.name, *[qos.durability.name] * (qos.durability.name != "VOLATILE")]
                quality = "" if role == "serves" else f"{', '.join(policies).lower()}, depth {qos.depth}"
                yield f"| {role} | `{name.removeprefix(f'{NAMESPACE}/')}` | `{package}/{kind.__name__}` | {quality} |"


def main() -> None:
    print(INTRODUCTION)
    for place in plan_nodes(loader.load_configuration(preset="demo"), NAMESPACE):
        with NodeContainer(isolate_graph(NAMESPACE)) as container:
            create_nodes(container, [place])
            end = time.monotonic() + 0.6 * (place.node not in DRIVERS)
            container.spin(lambda end=end: time.monotonic() > end)
            table = "\n".join(sorted(rows(container.nodes[0])))
            print(f"\n## {place.node}\n\n| | Name | Type | QoS |\n|---|---|---|---|\n{table}")


if __name__ == "__main__":
    main()
