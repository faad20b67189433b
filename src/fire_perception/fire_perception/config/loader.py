"""Loads every node's settings from a preset, ROS parameter files and `--set`, in increasing order of precedence."""

import difflib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fire_common.errors import FireError
from fire_common.io.files import parse_yaml, read_yaml
from fire_common.parameter_files import WILDCARDS, iterate_parameter_maps, split_path
from fire_common.settings import Settings, SettingsT, format_suggestion
from fire_perception.bags.settings import PlayerSettings
from fire_perception.camera.settings import CameraSettings
from fire_perception.fusion.settings import FusionSettings
from fire_perception.inference.settings import DetectorSettings
from fire_perception.notifier.settings import NotifierSettings
from fire_perception.operator.settings import OperatorSettings
from fire_thermal.settings import HotspotSettings, ThermalDriverSettings

PRESET_DIRECTORY = Path(__file__).with_name("presets")
NODE_SETTINGS: dict[str, type[Settings]] = {
    "camera_driver": CameraSettings,
    "thermal_driver": ThermalDriverSettings,
    "bag_player": PlayerSettings,
    "flame_detector": DetectorSettings,
    "smoke_detector": DetectorSettings,
    "hotspot_detector": HotspotSettings,
    "fusion": FusionSettings,
    "operator": OperatorSettings,
    "notifier": NotifierSettings,
}
_SIM_TIME_PARAMETER = "use_sim_time"
_MAX_SECTIONS = 1000


@dataclass(frozen=True)
class _Section:
    """The values that one section of a parameter file, or one assignment, sets for one node."""

    namespace: tuple[str, ...]  # the suffix without wildcards: ("front",) for /**/front/flame_detector
    node: str
    values: dict[str, Any]
    use_sim_time: bool | None
    is_wildcard: bool  # it is for every node of its namespace


@dataclass(frozen=True)
class Configuration:
    """The settings of all nodes. Later `sections` take precedence."""

    sections: tuple[_Section, ...] = ()

    @property
    def use_sim_time(self) -> bool:
        """Whether any section sets `use_sim_time`, which then applies to all the nodes of the process."""
        return any(section.use_sim_time for section in self.sections)

    def get_values(self, node: str, namespace: str | None = None) -> dict[str, Any]:
        """Return the values set for `node` in `namespace`; without a namespace, as in replay, those of any."""
        namespace_parts = split_path(namespace or "")
        values: dict[str, Any] = {}
        for section in self.sections:
            suffix = section.namespace
            namespace_matches = namespace is None or not suffix or namespace_parts[-len(suffix) :] == suffix
            if section.node == node and namespace_matches:
                values |= section.values
        return values

    def get_settings(self, node: str, settings_type: type[SettingsT], **overrides: Any) -> SettingsT:
        """Return the validated settings of `node`. `overrides` take precedence, except those that are None."""
        specified_overrides = {name: value for name, value in overrides.items() if value is not None}
        return settings_type.from_values(self.get_values(node) | specified_overrides, node).expand_references()

    def override(self, values: Mapping[str, Any]) -> "Configuration":
        """Return a copy in which `values`, keyed by `NAME` or `NODE.NAME`, take precedence."""
        sections = list(self.sections)
        for target, value in values.items():
            node, _, setting = target.rpartition(".")
            sections += _create_sections(split_path(node) or ("**",), {setting: value})
        return Configuration(tuple(sections))


def load_configuration(
    params_files: Sequence[Path] | None = None, preset: str | None = None, assignments: Sequence[str] = ()
) -> Configuration:
    """Load and validate all sources, so that an invalid setting raises FireError before a command starts."""
    sections: list[_Section] = []
    if preset:
        sections += _read_params_file(get_preset_path(preset))
    for path in params_files or ():
        sections += _read_params_file(path)
    sections += parse_assignments(assignments).sections
    configuration = Configuration(tuple(sections))
    for node, namespace in dict.fromkeys((section.node, "/".join(section.namespace)) for section in sections):
        NODE_SETTINGS[node].from_values(configuration.get_values(node, namespace), node)
    return configuration


def parse_assignments(assignments: Sequence[str]) -> Configuration:
    """Return `assignments`, each `[NODE.]NAME=VALUE`, with their names validated but not their values."""
    return Configuration(tuple(section for assignment in assignments for section in _parse_assignment(assignment)))


def add_ros_parameters(configuration: Configuration, ros_args: Sequence[str]) -> Configuration:
    """Return `configuration` with the settings of the `-p` and `--params-file` options in `ros_args`.

    ROS passes these to the nodes itself, but they also decide which nodes run. Other parameters are skipped.
    """
    sections = list(configuration.sections)
    for option, argument in itertools.pairwise(ros_args):
        parameter_maps: list[tuple[tuple[str, ...], dict[str, Any]]] = []
        if option == "--params-file":
            parameter_maps += iterate_parameter_maps(read_yaml(Path(argument)))
        elif option in ("-p", "--param"):
            target, _, text = argument.partition(":=")
            node, _, setting = target.rpartition(":")
            parameter_maps.append((split_path(node) or ("**",), {setting: _parse_value(setting, text.strip("'\""))}))
        for name, values in parameter_maps:
            valid_settings = {_SIM_TIME_PARAMETER}.union(
                *(NODE_SETTINGS[node].model_fields for node in _select_nodes(name))
            )
            if _select_nodes(name):
                sections += _create_sections(name, {key: values[key] for key in values if key in valid_settings})
    return Configuration(tuple(sections))


def get_preset_path(name: str) -> Path:
    """Return the parameter file of the preset `name`. Raise FireError if there is none."""
    presets = {path.stem: path for path in sorted(PRESET_DIRECTORY.glob("*.yaml"))}
    if name not in presets:
        raise FireError(f"there is no preset '{name}'. {format_suggestion(name, presets)}")
    return presets[name]


def _read_params_file(path: Path) -> list[_Section]:
    content = read_yaml(path)
    sections = []
    try:
        for index, (name, values) in enumerate(iterate_parameter_maps(content)):
            if index > _MAX_SECTIONS:
                raise FireError(f"it has over {_MAX_SECTIONS} sections")
            # A robot's file may also hold its other nodes. Only a close match counts as a typo.
            if name[-1] in WILDCARDS or difflib.get_close_matches(name[-1].lower(), NODE_SETTINGS, cutoff=0.8):
                sections += _create_sections(name, values)
        if not sections:
            raise FireError(f"it sets nothing for any of {', '.join(NODE_SETTINGS)}")
    except FireError as error:
        raise FireError(f"{path}: {error}") from None
    return sections


def _parse_assignment(assignment: str) -> list[_Section]:
    target, separator, text = assignment.partition("=")
    if not separator:
        raise FireError(f"--set takes NAME=VALUE or NODE.NAME=VALUE, not '{assignment}'")
    node, _, setting = target.strip().removesuffix(":").rpartition(".")
    return _create_sections(split_path(node) or ("**",), {setting: _parse_value(setting, text)})


def _parse_value(setting: str, text: str) -> Any:
    """Return `text` as YAML, unless `setting` takes text, in which `#`, `:` and braces must stay as they are."""
    fields = filter(None, (settings_type.model_fields.get(setting) for settings_type in NODE_SETTINGS.values()))
    is_string_setting = any(field.annotation is str or not field.repr for field in fields)
    return text if is_string_setting else parse_yaml(text, f"the value of {setting}")


def _select_nodes(name: tuple[str, ...]) -> list[str]:
    return [node for node in NODE_SETTINGS if name[-1] in (node, *WILDCARDS)]


def _create_sections(name: tuple[str, ...], values: dict[str, Any]) -> list[_Section]:
    """Return one section per node that the path `name` selects. A wildcard's values go to the nodes that have them."""
    namespace = tuple(part for part in name[:-1] if part not in WILDCARDS)
    if not (nodes := _select_nodes(name)):
        raise FireError(f"there is no node '{name[-1]}'. {format_suggestion(name[-1], NODE_SETTINGS)}")
    valid_settings = dict.fromkeys(setting for node in nodes for setting in NODE_SETTINGS[node].model_fields)
    for setting in values:
        if setting not in valid_settings and setting != _SIM_TIME_PARAMETER:
            owner = f"{nodes[0]} has" if len(nodes) == 1 else "there is"
            raise FireError(f"{owner} no setting '{setting}'. {format_suggestion(setting, valid_settings)}")
    return [
        _Section(
            namespace,
            node,
            {key: values[key] for key in values if key in NODE_SETTINGS[node].model_fields},
            values.get(_SIM_TIME_PARAMETER),
            name[-1] in WILDCARDS,
        )
        for node in nodes
    ]
