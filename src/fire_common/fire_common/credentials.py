"""Removes secrets from messages and from the process list."""

import re
import sys

_SECRET_ASSIGNMENT_PATTERN = re.compile(r"(_(?:urls?|token|password):?=|_urls?: )(?!\$\{[^}]*\}$).+", re.DOTALL)


def redact_secrets(text: str) -> str:
    """Return a message or an argument without credentials, and without the value of a secret `NAME=VALUE`."""
    from fire_common.io.capture import redact_credentials  # imports pydantic, which would delay `fire --help`

    return redact_credentials(_SECRET_ASSIGNMENT_PATTERN.sub(r"\1***", text))


def redact_command_line() -> None:
    """Remove any secrets from the command line that other users see in the process list."""
    redacted_arguments = [redact_secrets(argument) for argument in sys.orig_argv]
    if redacted_arguments != sys.orig_argv:
        from setproctitle import setproctitle

        setproctitle(" ".join(redacted_arguments))
