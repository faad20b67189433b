"""Records which store each hotspot detector of this machine reads, so that an edit of any other one can be rejected."""

import contextlib
from pathlib import Path

from fire_common.errors import FireError
from fire_common.io.files import write_atomically
from fire_common.isolation import RECORDING_NAMESPACE
from fire_common.paths import get_state_directory, get_state_path

_RECORD_NAME = ".hotspot_detector"


def register_store(namespace: str, store_path: Path) -> None:
    """Record that the detector in `namespace` reads `store_path`."""
    with contextlib.suppress(FireError):  # detection must run on a read-only disk
        write_atomically(
            get_state_path(_RECORD_NAME, namespace, "txt"), f"{namespace}\n{store_path.resolve()}".encode()
        )


def require_store_in_use(namespace: str, store_path: Path) -> None:
    """Raise FireError if live detectors have run on this machine, and none of them reads `store_path`."""
    stores = {}
    for record_path in sorted(get_state_directory().glob(f"{_RECORD_NAME}.*txt")):
        with contextlib.suppress(OSError, ValueError):
            detector_namespace, path = record_path.read_text(encoding="utf-8").split("\n", 1)
            if not detector_namespace.startswith(RECORDING_NAMESPACE):
                stores[detector_namespace] = path
    if stores and str(store_path.resolve()) not in stores.values() and not namespace.startswith(RECORDING_NAMESPACE):
        detectors = ", ".join(f"--namespace {name} ({path})" for name, path in stores.items())
        raise FireError(
            f"no hotspot detector reads {store_path}, so this would have no effect. This machine's detectors are: "
            f"{detectors}. For one that has not run yet, pass --store {store_path}"
        )
