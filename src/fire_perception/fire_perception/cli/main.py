"""Registers the commands, and prints a FireError as one line."""

import sys

import typer

from fire_common.credentials import redact_secrets
from fire_common.errors import FireError
from fire_perception.cli import (
    bench,
    detect,
    heat_sources,
    hotspots,
    installation,
    live,
    notify,
    register,
    remote,
    replay,
    site,
    survey,
)

app = typer.Typer(
    help="Early, trustworthy, located fire alarms from a colour camera and a thermal camera.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("demo")(live.run_demo)
app.command("run", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(live.run_graph)
app.command("status")(remote.show_status)
app.command("acknowledge")(remote.acknowledge_incident)
app.command("clear")(remote.clear_incident)
app.command("set")(remote.change_settings)
app.add_typer(site.zones_app, name="zones")
app.add_typer(site.assets_app, name="assets")
app.command("notify")(notify.send_test_event)
app.command()(detect.detect)
app.command()(hotspots.hotspots)
app.command()(replay.replay)
app.command()(survey.survey)
app.command()(replay.compare)
app.command()(replay.tune)
app.command("export-false-alarms")(replay.export_false_alarms)
app.command()(replay.simulate)
app.add_typer(heat_sources.app, name="heat-sources")
app.command("register")(register.register_cameras)
app.command("build-engine")(installation.build_engine)
app.command()(bench.bench)
app.command()(installation.doctor)
app.command()(installation.settings)


def register_plugin_commands() -> None:
    """Add the commands of the `fire_perception.commands` entry points, such as `train`, `export` and `eval`."""
    from importlib.metadata import entry_points

    for entry_point in entry_points(group="fire_perception.commands"):
        entry_point.load()(app)


def main() -> None:
    """Run the command in `sys.argv`. Exit with status 2 on a FireError."""
    built_in_names = {
        command.name or command.callback.__name__ for command in app.registered_commands if command.callback
    }
    if built_in_names.isdisjoint(sys.argv[1:2]):  # scanning the entry points would slow down every command's start
        register_plugin_commands()
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    try:
        app(prog_name="fire")
    except FireError as error:
        print(f"error: {redact_secrets(str(error))}", file=sys.stderr)
        sys.exit(2)
