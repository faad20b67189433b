"""Options and settings that `fire hotspots` and `fire heat-sources` share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from fire_thermal.settings import HotspotSettings

ProfileOption = Annotated[
    str | None,
    typer.Option(help="The sensor profile, unless the samples are °C or centikelvin: optris, boson, p2pro..."),
]
JsonLinesOption = Annotated[bool, typer.Option("--jsonl", help="Print one JSON object per line.")]


def add_profile_assignment(assignments: list[str] | None, profile: str | None) -> list[str]:
    """Return `assignments` with `--profile` appended, so that it is validated together with a custom scale."""
    return [*(assignments or ()), *([f"profile={profile}"] if profile else ())]


def print_warning(message: str) -> None:
    """Print `message` as a warning on standard error."""
    print(f"warning: {message}", file=sys.stderr)


def load_hotspot_settings(
    params_files: list[Path] | None, assignments: list[str] | None = None, **overrides: Any
) -> "HotspotSettings":
    """Return the settings of `hotspot_detector` from `params_files`, `assignments` and `overrides`."""
    from fire_perception.config.loader import load_configuration
    from fire_thermal.settings import HotspotSettings

    configuration = load_configuration(params_files, assignments=assignments or ())
    return configuration.get_settings("hotspot_detector", HotspotSettings, **overrides)


def format_coordinates(coordinates: tuple[float, ...]) -> str:
    """Return `coordinates` separated by spaces, as `--box` and `--position` accept them."""
    return " ".join(f"{coordinate:g}" for coordinate in coordinates)
