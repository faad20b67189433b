"""`fire notify`: checks the notifier's destinations, without ROS."""

from typing import Annotated

import typer

from fire_common.errors import FireError
from fire_perception.cli.options import Assignments, ParamsFiles


def send_test_event(
    test: Annotated[bool, typer.Option("--test", help="Send a test event to each destination.")] = False,
    params_files: ParamsFiles = None,
    assignments: Assignments = None,
    namespace: Annotated[str, typer.Option(help="The ROS namespace whose settings to use.")] = "",
) -> None:
    """Try the notification destinations. Exit with 1 if any fails."""
    from concurrent.futures import ThreadPoolExecutor

    from fire_common.credentials import redact_command_line
    from fire_perception.config.loader import load_configuration
    from fire_perception.notifier.delivery import attempt_delivery, create_destinations
    from fire_perception.notifier.events import build_event
    from fire_perception.notifier.settings import URL_SETTINGS, NotifierSettings

    redact_command_line()
    if not test:
        raise FireError("`fire notify` needs --test, which sends a test event to each destination")
    values = load_configuration(params_files, None, assignments or ()).get_values("notifier", namespace or None)
    settings = NotifierSettings.from_values(values, "notifier").expand_references()
    if not settings.has_destinations:
        raise FireError(f"there is no destination: set one of {', '.join(URL_SETTINGS)} with --set or --params-file")
    robot_id = settings.get_robot_id(namespace)
    event = build_event("test", robot_id, is_page=True, reason="This is a test of the fire notifications.")
    destinations = create_destinations(settings, robot_id)
    with ThreadPoolExecutor(len(destinations)) as pool:
        errors = list(pool.map(lambda destination: attempt_delivery(destination, event), destinations))
    for destination, error in zip(destinations, errors, strict=True):
        print(f"{'FAILED' if error else 'ok':8}{destination.name}{f': {error}' if error else ''}")
        destination.close()
    raise typer.Exit(int(any(errors)))
