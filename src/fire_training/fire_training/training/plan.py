"""The complete configuration of a run. It is saved with the run, so resuming needs no options."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import yaml
from pydantic import Field, model_validator

from fire_common.errors import FireError
from fire_common.settings import Settings, format_suggestion
from fire_training.networks.spec import NETWORKS, NetworkSpec
from fire_training.networks.weights import SHIPPED_WEIGHTS, load_weights
from fire_training.training.recipe import RECIPES, Recipe

PresetT = TypeVar("PresetT", bound=Settings)


class TrainingPlan(Settings):
    """The content of `plan.json`."""

    format_version: Literal[1] = 1
    dataset: Path
    names: tuple[str, ...] | None = None  # class names of a YOLO data set
    network: NetworkSpec
    start: Path | None = None  # initial weights; None trains from scratch
    recipe: Recipe
    epochs: float | None = Field(default=None, gt=0)
    minutes: float | None = Field(default=None, gt=0)
    seed: int = Field(default=0, ge=0, lt=2**63)
    validations: int = Field(default=5, ge=1)
    cache_gb: float = Field(default=2.0, ge=0)

    @model_validator(mode="after")
    def _check_duration(self) -> "TrainingPlan":
        if (self.epochs is None) == (self.minutes is None):
            raise ValueError("set the length of the run with either --epochs or --minutes.")
        return self


def create_plan(
    network_name: str | None,
    weights_path: Path | None,
    recipe_name: str | None,
    assignments: Sequence[str],
    **fields: Any,
) -> TrainingPlan:
    """Return a plan that trains `network_name` from scratch, or else fine-tunes `weights_path` or the shipped weights.

    `assignments` are the `--set` arguments, applied over `recipe_name`. `fields` are the plan's other fields.
    """
    if network_name and weights_path:
        raise FireError("--network trains from scratch, so it cannot be combined with --weights.")
    overrides = _parse_assignments(assignments)
    if network_name:
        spec, recipe = resolve_presets(network_name, recipe_name or "scratch", overrides)
    else:
        fields["start"] = (weights_path or SHIPPED_WEIGHTS).absolute()
        network, metadata = load_weights(fields["start"])
        overrides.setdefault("long_side_px", metadata.long_side)
        spec, recipe = resolve_presets(network.spec, recipe_name or "fine-tune", overrides)
    return TrainingPlan.from_values(fields | {"network": spec, "recipe": recipe})


def _parse_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    overrides = {}
    for assignment in assignments:
        name, separator, value = assignment.partition("=")
        if not separator or not value.strip():
            raise FireError(f"--set takes NAME=VALUE, not '{assignment}'.")
        try:
            overrides[name.strip()] = yaml.safe_load(value)
        except yaml.YAMLError:
            raise FireError(f"--set {name}: cannot parse '{value}' as a word, a number or a [list].") from None
    return overrides


def resolve_presets(
    network: str | NetworkSpec, recipe_name: str, overrides: Mapping[str, Any]
) -> tuple[NetworkSpec, Recipe]:
    """Return the network and the recipe `recipe_name` with `overrides` applied.

    `network` is a preset's name, or the specification of existing weights, which cannot be overridden.
    """
    valid_names = Recipe.model_fields | NetworkSpec.model_fields
    for name in overrides:
        if name not in valid_names:
            raise FireError(f"there is no setting '{name}'. {format_suggestion(name, valid_names)}")
    network_settings = sorted(overrides.keys() & NetworkSpec.model_fields.keys())
    if isinstance(network, str):
        network = _apply_overrides(_get_preset(NETWORKS, network, "network"), overrides)
    elif network_settings:
        raise FireError(f"{network_settings[0]} changes the network, so it needs --network, which trains from scratch.")
    return network, _apply_overrides(_get_preset(RECIPES, recipe_name, "recipe"), overrides)


def _get_preset(presets: Mapping[str, PresetT], name: str, kind: str) -> PresetT:
    if name not in presets:
        raise FireError(f"there is no {kind} '{name}'. {format_suggestion(name, presets)}")
    return presets[name]


def _apply_overrides(preset: PresetT, overrides: Mapping[str, Any]) -> PresetT:
    values = preset.model_dump()
    return preset.from_values(values | {name: value for name, value in overrides.items() if name in values})
