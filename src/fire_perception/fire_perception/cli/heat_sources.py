"""The `fire heat-sources` commands."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fire_common.errors import FireError
from fire_perception.cli.options import Assignments, ParamsFiles
from fire_perception.cli.thermal_options import (
    JsonLinesOption,
    ProfileOption,
    add_profile_assignment,
    format_coordinates,
    load_hotspot_settings,
    print_warning,
)

if TYPE_CHECKING:
    from fire_thermal.heat_sources.store import HeatSourceStore, StoreEntry


app = typer.Typer(help="Manage the heat sources that an operator has declared harmless.", no_args_is_help=True)

NamespaceOption = Annotated[str, typer.Option(help="The hotspot detector's namespace; each has its own store.")]
StoreFileOption = Annotated[
    str | None, typer.Option("--store", help="The store's SQLite file; overrides the setting `store_file`.")
]
_DAY_S = 86400


@app.command("list")
def list_sources(
    jsonl: JsonLinesOption = False,
    namespace: NamespaceOption = "",
    store: StoreFileOption = None,
    params_files: ParamsFiles = None,
) -> None:
    """List the enrolled heat sources."""
    heat_source_store = _open_store(store, namespace, params_files)
    entries = heat_source_store.list_entries()
    for entry in entries:
        fields = entry.source.model_dump() | {"expires_in_s": round(entry.expires_in_s)}
        print(json.dumps(fields) if jsonl else _format_entry(entry))
    print(f"{len(entries)} heat source(s) in {heat_source_store.path}", file=sys.stderr)


@app.command("add")
def add_source(
    name: str,
    max_c: Annotated[float, typer.Option(help="The source's maximum °C; a hotter region is not suppressed.")],
    box: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(metavar="X1 Y1 X2 Y2", help="The source's box in a fixed camera's thermal image, in pixels."),
    ] = None,
    position: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="X Y Z", help="The source's center in the map, in meters."),
    ] = None,
    radius_m: Annotated[
        float, typer.Option(help="The radius of the sphere around --position that contains the source.")
    ] = 0.0,
    with_flame: Annotated[bool, typer.Option("--with-flame", help="The source burns with an open flame.")] = False,
    lifespan_days: Annotated[
        float, typer.Option(help="The source expires after this many days without a match.")
    ] = 30.0,
    namespace: NamespaceOption = "",
    store: StoreFileOption = None,
    params_files: ParamsFiles = None,
) -> None:
    """Enroll a heat source. A running detector applies it within a second."""
    from fire_thermal.heat_sources.heat_source import validate_heat_source

    if bool(box) == bool(position) or bool(position) != bool(radius_m):
        raise FireError("give either --box, or --position with --radius-m")
    frame_id = load_hotspot_settings(params_files).world_frame if position else ""
    location = {"box": box, "frame_id": frame_id, "position": position, "radius_m": radius_m}
    limits = {"max_c": max_c, "with_flame": with_flame, "lifespan_s": lifespan_days * _DAY_S}
    heat_source_store = _open_store(store, namespace, params_files, must_be_in_use=True)
    heat_source_store.add([validate_heat_source({"name": name, **location, **limits})])
    print(f"enrolled '{name}' in {heat_source_store.path}", file=sys.stderr)


@app.command("remove")
def remove_source(
    name: str, namespace: NamespaceOption = "", store: StoreFileOption = None, params_files: ParamsFiles = None
) -> None:
    """Remove an enrolled heat source."""
    _open_store(store, namespace, params_files).remove(name)
    print(f"removed '{name}'", file=sys.stderr)


@app.command("export")
def export_sources(
    namespace: NamespaceOption = "", store: StoreFileOption = None, params_files: ParamsFiles = None
) -> None:
    """Print the known heat sources as YAML."""
    from fire_thermal.heat_sources.heat_source import format_heat_sources

    print(
        format_heat_sources(entry.source for entry in _open_store(store, namespace, params_files).list_entries()),
        end="",
    )


@app.command("import")
def import_sources(
    file: Path, namespace: NamespaceOption = "", store: StoreFileOption = None, params_files: ParamsFiles = None
) -> None:
    """Enroll all heat sources of a YAML file from `export` or `learn`, or none if any is invalid."""
    from fire_thermal.heat_sources.heat_source import read_heat_sources

    sources, heat_source_store = (
        read_heat_sources(file),
        _open_store(store, namespace, params_files, must_be_in_use=True),
    )
    heat_source_store.add(sources)
    print(f"enrolled {len(sources)} heat source(s) in {heat_source_store.path}", file=sys.stderr)


@app.command("learn")
def learn_sources(
    source: Annotated[
        str, typer.Argument(help="A file, directory, device or sim:NAME; by default, the running detector.")
    ] = "",
    seconds: Annotated[float, typer.Option(min=0.1, max=7 * _DAY_S, help="The duration of the observation.")] = 60.0,
    profile: ProfileOption = None,
    namespace: NamespaceOption = "",
    params_files: ParamsFiles = None,
    assignments: Assignments = None,
) -> None:
    """Observe a fixed camera's fire-free view and print its steady hotspots as YAML, without enrolling them."""
    from fire_common.detections import ThermalScan
    from fire_common.progress import show_progress
    from fire_perception.config.loader import load_configuration
    from fire_thermal.heat_sources.heat_source import format_heat_sources
    from fire_thermal.heat_sources.learning import HeatSourceLearner
    from fire_thermal.io.sources import scan_source
    from fire_thermal.settings import HotspotSettings, ThermalDriverSettings

    learner, observed_s = HeatSourceLearner(), 0.0
    with show_progress("Watching", seconds) as advance, suppress(KeyboardInterrupt):  # Ctrl-C ends it early

        def on_scan(scan: ThermalScan, elapsed_s: float) -> None:
            nonlocal observed_s
            learner.add_scan(scan)
            advance(elapsed_s - observed_s)
            observed_s = elapsed_s

        if source:
            configuration = load_configuration(params_files, assignments=add_profile_assignment(assignments, profile))
            driver_settings = configuration.get_settings("thermal_driver", ThermalDriverSettings, source=source)
            for scan, elapsed_s in scan_source(
                driver_settings, configuration.get_settings("hotspot_detector", HotspotSettings), seconds, print_warning
            ):
                on_scan(scan, elapsed_s)
        else:
            from fire_thermal.nodes.hotspot_subscriber import subscribe_to_hotspots

            subscribe_to_hotspots(namespace, seconds, on_scan)
    propose_sources = learner.propose_sources()
    print(format_heat_sources(propose_sources), end="")
    print(
        f"{len(propose_sources)} proposed from {learner.frame_count} frames; "
        f"{learner.rejected_count} rejected as transient, "
        "growing or warming. Review each, then enroll them with `fire heat-sources import FILE`.",
        file=sys.stderr,
    )


def _open_store(
    store_file: str | None, namespace: str, params_files: list[Path] | None, *, must_be_in_use: bool = False
) -> "HeatSourceStore":
    """Return the store in `store_file`, or else the one that `params_files` configures for `namespace`."""
    from fire_common.namespaces import normalize_namespace
    from fire_perception.config.loader import load_configuration
    from fire_thermal.heat_sources.store import HeatSourceStore
    from fire_thermal.heat_sources.store_registry import require_store_in_use

    configuration = load_configuration(params_files)
    configured_file = configuration.get_values("hotspot_detector", namespace).get("store_file", "")
    cameras = configuration.get_values("fusion").get("cameras")
    if cameras and not store_file and namespace.rstrip("/").rpartition("/")[2] not in cameras:
        raise FireError(f"each camera has its own heat sources: add --namespace, ending in {' or '.join(cameras)}")
    store = HeatSourceStore.for_namespace(store_file or str(configured_file), namespace)
    if must_be_in_use and not (store_file or configured_file):
        require_store_in_use(normalize_namespace(namespace), store.path)
    return store


def _format_entry(entry: "StoreEntry") -> str:
    source = entry.source
    if source.box:
        location = f"in box {format_coordinates(source.box)}"
    else:
        location = f"within {source.radius_m:g} m of {format_coordinates(source.position or ())} in {source.frame_id}"
    flame_suffix = " with flame" if source.with_flame else ""
    return (
        f"{source.name}: up to {source.max_c:g} °C{flame_suffix}, {location}, "
        f"expires in {entry.expires_in_s / _DAY_S:.1f} days unless matched"
    )
