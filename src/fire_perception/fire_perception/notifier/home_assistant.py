"""The entities that Home Assistant's MQTT discovery creates for a robot."""

from typing import Any


def build_discovery_messages(
    discovery_prefix: str, base_topic: str, robot_id: str, *, can_acknowledge: bool
) -> dict[str, dict[str, Any]]:
    """Return the configuration of each entity, by its topic. `base_topic` ends with the robot's topic name."""
    device_id, status_topic = f"fire_{base_topic.rpartition('/')[2]}", f"{base_topic}/status"

    def describe_sensor(name: str, expression: str, **options: str) -> dict[str, str]:
        return {"name": name, "state_topic": status_topic, "value_template": f"{{{{ {expression} }}}}", **options}

    # "None" makes an entity unknown, so that a faulty sensor is no all-clear.
    alarm_expression = "'ON' if value_json.level == 'alarm' else 'OFF' if value_json.state == 'ok' else 'None'"
    problem_expression = "'OFF' if value_json.state == 'ok' else 'ON'"
    level_expression = "value_json.level if value_json.level != 'none' or value_json.state == 'ok' else 'None'"
    entities = {
        ("binary_sensor", "alarm"): describe_sensor("Fire alarm", alarm_expression, device_class="smoke"),
        ("binary_sensor", "fault"): describe_sensor("Fault", problem_expression, device_class="problem"),
        ("sensor", "level"): describe_sensor("Level", level_expression),
        ("sensor", "state"): describe_sensor("Detection state", "value_json.state"),
        ("image", "snapshot"): {"name": "Last snapshot", "image_topic": f"{base_topic}/snapshot"},
    }
    if can_acknowledge:
        button = {"name": "Acknowledge all", "command_topic": f"{base_topic}/acknowledge", "payload_press": "all"}
        entities["button", "acknowledge"] = button
    shared_options = {
        "device": {"identifiers": [device_id], "name": robot_id, "model": "fire-perception"},
        "availability_topic": status_topic,
        "availability_template": "{{ 'online' if value_json.online else 'offline' }}",
    }
    return {
        f"{discovery_prefix}/{component}/{device_id}/{name}/config": options
        | shared_options
        | {"unique_id": f"{device_id}_{name}"}
        for (component, name), options in entities.items()
    }
