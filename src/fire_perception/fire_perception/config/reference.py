"""Generates the settings reference from the settings classes."""

import json
from typing import Any

from fire_common.errors import FireError
from fire_common.settings import format_suggestion
from fire_perception.config.loader import NODE_SETTINGS

_INTRODUCTION = """# Settings

Written by `fire settings > docs/settings.md`. Each is a ROS parameter of its node, a key in a params file, and
`--set NAME=VALUE` or `--set NODE.NAME=VALUE` on the command line. Nodes read them at start-up;
[some can change while running](zones.md#settings).

`camera_topic`, `thermal_topic` and their `*_info_topic` are listed under `bag_player`. In a wildcard section or with
`--set`, they apply to [all the nodes of a camera](patrol-robot.md#describe-the-robot).
"""
_BOUND_SYMBOLS = {
    "minimum": "≥",
    "exclusiveMinimum": ">",
    "maximum": "≤",
    "exclusiveMaximum": "<",
    "maxItems": "count ≤",
}


def render_settings_page(node: str | None = None) -> str:
    """Return the Markdown reference of all settings, or only of those of `node`."""
    if node and node not in NODE_SETTINGS:
        raise FireError(f"there is no node '{node}'. {format_suggestion(node, NODE_SETTINGS)}")
    sections = [] if node else [_INTRODUCTION]
    for settings_type in dict.fromkeys([NODE_SETTINGS[node]] if node else NODE_SETTINGS.values()):
        node_names = ", ".join(name for name, node_type in NODE_SETTINGS.items() if node_type is settings_type)
        rows = "".join(
            _render_row(name, schema) for name, schema in settings_type.model_json_schema()["properties"].items()
        )
        sections.append(
            f"## {node_names}\n\n| Setting | Type | Default | Range | Meaning |\n|---|---|---|---|---|\n{rows}"
        )
    return "\n".join(sections)


def _render_row(name: str, schema: dict[str, Any]) -> str:
    type_name = f"{schema['items']['type']} list" if "items" in schema else schema["type"]
    limits = schema.get("enum") or [
        f"{symbol} {schema[key]:g}" for key, symbol in _BOUND_SYMBOLS.items() if key in schema
    ]
    default = json.dumps(schema.get("default", []))
    return f"| `{name}` | {type_name} | `{default}` | {', '.join(limits)} | {schema['description']} |\n"
