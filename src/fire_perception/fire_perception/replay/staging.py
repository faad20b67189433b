"""Builds result directories atomically, and removes what a killed replay left behind."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_STAGING_PREFIX = ".unfinished-"
_LOCK_FILE = ".lock"  # locked by the process that owns a staging directory; the kernel unlocks it if that dies


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and hold an exclusive lock on it, waiting for any other holder."""
    directory.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def stage_directory(result_directory: Path) -> Iterator[Path]:
    """Yield an empty directory that is renamed to `result_directory` if the block succeeds, and else removed."""
    with ExitStack() as stack:
        with lock_directory(result_directory.parent):  # the cleanup must not find the new directory unlocked
            temporary_directory = Path(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=result_directory.parent))
            stack.callback(shutil.rmtree, temporary_directory, ignore_errors=True)
            fcntl.flock(stack.enter_context((temporary_directory / _LOCK_FILE).open("ab")), fcntl.LOCK_EX)
        staging_directory = temporary_directory / result_directory.name
        staging_directory.mkdir()
        yield staging_directory
        with lock_directory(result_directory.parent):
            if not result_directory.exists():  # a concurrent replay may have stored the same result
                staging_directory.rename(result_directory)


def remove_stale_directories(parent_directory: Path) -> None:
    """Remove the staging directories in `parent_directory` that no running process owns."""
    with lock_directory(parent_directory):
        for directory in parent_directory.glob(f"{_STAGING_PREFIX}*"):
            with suppress(OSError), (directory / _LOCK_FILE).open("ab") as lock_file:
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(directory)
