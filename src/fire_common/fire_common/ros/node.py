"""The base class of every node."""

import difflib
import time
from array import array
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter

from fire_common.camera_topics import CameraTopics
from fire_common.errors import FireError
from fire_common.namespaces import normalize_namespace
from fire_common.ros.node_container import NodeContainer
from fire_common.settings import SettingsT

_REPEATED_WARNING_PERIOD_S = 30.0
_MIN_WARNING_PERIOD_S = 1.0
_PROCESS_PARAMETERS = ("use_sim_time", "start_type_description_service", *CameraTopics.model_fields)


@dataclass(frozen=True)
class NodeOptions:
    """A node's namespace and setting values. ROS's `-p` and `--params-file` take precedence over `values`."""

    namespace: str | None = None
    values: Mapping[str, Any] = field(default_factory=dict)


class FireNode(Node, Generic[SettingsT]):
    """A node in a `NodeContainer` whose parameters are the fields of `settings_type`."""

    def __init__(
        self, container: NodeContainer, name: str, settings_type: type[SettingsT], options: NodeOptions | None
    ) -> None:
        options = options or NodeOptions()
        super().__init__(name, context=container.context, namespace=normalize_namespace(options.namespace or ""))
        self.container = container
        self.settings = self._declare_settings(settings_type, options.values)
        self._last_warnings: dict[str, tuple[str, float]] = {}
        self.add_on_set_parameters_callback(self._on_set_parameters)
        container.nodes.append(self)

    @property
    def plays_recording(self) -> bool:
        """Whether this node publishes a recording or a simulation."""
        return False

    def copy_options(self, namespace: str) -> NodeOptions:
        """Return the options that create this node again in `namespace`."""
        return NodeOptions(namespace, self.settings.model_dump(exclude_unset=True))

    def start(self) -> None:
        """Start any work that requires the other nodes of the process to exist."""

    def stop(self) -> None:
        """Stop this node's threads. It may be called on a partially constructed node."""

    def apply_settings(self) -> None:
        """Apply `settings` after a change of any of their `RUNTIME_FIELDS`."""

    def create_steady_timer(self, period_s: float, callback: Callable[[], None]) -> None:
        """Call `callback` every `period_s` on the steady clock, even when simulated time stops or jumps."""
        self.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def log_fault(self, subject: str, message: str) -> None:
        """Log `message` when it changes and periodically while it lasts. An empty one logs that `subject` recovered."""
        previous_message, logged_s = self._last_warnings.get(subject, ("", 0.0))
        now_s = time.monotonic()
        if message and now_s - logged_s > (
            _REPEATED_WARNING_PERIOD_S if message == previous_message else _MIN_WARNING_PERIOD_S
        ):
            self.get_logger().warning(message)
            self._last_warnings[subject] = message, now_s
        elif previous_message and not message:
            self.get_logger().info(f"{subject} is working again")
            self._last_warnings[subject] = "", logged_s

    def _on_set_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        """Validate and apply the changed `parameters`, all or none. `ros2 param load` also sends unchanged ones."""
        settings_type = type(self.settings)
        changes = {
            parameter.name: _get_plain_value(parameter)
            for parameter in parameters
            if parameter.name in (*settings_type.model_fields, "use_sim_time")
            and _get_plain_value(parameter) != _get_plain_value(self.get_parameter(parameter.name))
        }
        if changes:
            try:
                settings_type.require_runtime_fields(changes, self.get_name())
                values = self.settings.model_dump(exclude_unset=True) | changes
                self.settings = settings_type.from_values(values, self.get_name())
            except FireError as error:
                return SetParametersResult(successful=False, reason=str(error))
            self.apply_settings()
            self.get_logger().info(f"set {', '.join(f'{name}={value}' for name, value in changes.items())}")
        return SetParametersResult(successful=True)

    def _declare_settings(self, settings_type: type[SettingsT], values: Mapping[str, Any]) -> SettingsT:
        fields = settings_type.model_fields
        overrides = {}
        # Declaring the overrides would publish them on /parameter_events, with any passwords.
        for name, parameter in self._parameter_overrides.items():
            # A `/**` section may hold other nodes' parameters, so only a close match counts as a typo.
            if name in fields or difflib.get_close_matches(name.lower(), fields, cutoff=0.85):
                overrides[name] = parameter.value
            elif name not in _PROCESS_PARAMETERS and not name.startswith("qos_overrides"):
                self.get_logger().info(f"'{name}' is not a setting of this node and is ignored")
        settings = settings_type.from_values({**values, **overrides}, self.get_name())
        for name, field_info in fields.items():
            # `read_only` would make rclpy reject a change without saying that a restart applies it.
            constraints = "" if name in settings_type.RUNTIME_FIELDS else "A change needs a restart."
            descriptor = ParameterDescriptor(
                description=field_info.description or "", additional_constraints=constraints, dynamic_typing=True
            )
            self.declare_parameter(
                name, self.redact_parameter_value(name, getattr(settings, name)), descriptor, ignore_override=True
            )
        return settings.expand_references()

    def redact_parameter_value(self, name: str, value: Any) -> Any:
        """Return the value that `ros2 param get` shows for the setting `name`."""
        return value


def _get_plain_value(parameter: Parameter) -> Any:
    return list(parameter.value) if isinstance(parameter.value, array | tuple) else parameter.value
