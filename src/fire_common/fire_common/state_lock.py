"""Exclusive ownership of a namespace's state."""

import fcntl
from typing import IO

from fire_common.errors import FireError
from fire_common.paths import get_state_path


class StateInUseError(FireError):
    """Another graph holds the lock."""


class StateLock:
    """Locks the state that `owner` keeps for `namespace`. The kernel releases the lock when the process exits."""

    def __init__(self, owner: str, namespace: str) -> None:
        path = get_state_path(f".{owner}", namespace, "lock")
        self._file: IO[bytes] | None = None
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("rb" if path.exists() else "ab")  # another user may have created it
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.release()
            raise StateInUseError(
                f"another graph's {owner} is already running in the namespace {namespace} and has locked the state "
                f"directory {path.parent}. Stop it, or give this graph another --namespace"
            ) from None
        except OSError:  # detection must run on a read-only or full disk, where each store reports its own write errors
            self.release()

    def release(self) -> None:
        """Release the lock, if it is held."""
        if self._file:
            self._file.close()
