"""The directories of persistent state and of caches."""

import os
from pathlib import Path

import platformdirs

_APPLICATION_NAME = "fire-perception"


def get_state_directory() -> Path:
    """Return the directory of data that cannot be regenerated: known heat sources, incidents and evidence."""
    return Path(os.environ.get("FIRE_STATE_DIR") or platformdirs.user_state_dir(_APPLICATION_NAME))


def get_state_path(name: str, namespace: str, *suffixes: str) -> Path:
    """Return the state file or directory `name` of `namespace`, such as `incidents.robot.front.json`."""
    return get_state_directory() / ".".join([name, *filter(None, namespace.split("/")), *suffixes])


def get_cache_directory() -> Path:
    """Return the directory of data that can be regenerated: engines and compiled models."""
    return Path(os.environ.get("FIRE_CACHE_DIR") or platformdirs.user_cache_dir(_APPLICATION_NAME))
