"""A worker thread that always processes the latest item."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

ItemT = TypeVar("ItemT")
_STOP_TIMEOUT_S = 0.4
_log = logging.getLogger(__name__)


class LatestItemWorker(Generic[ItemT]):
    """Runs `process_item` on a thread. At most one item is pending; a newer one replaces it, which counts as a drop."""

    def __init__(self, name: str, process_item: Callable[[ItemT], None]) -> None:
        self.dropped_count = 0
        self.error = ""  # the exception that the last item raised; the thread continues with the next item
        self._process_item = process_item
        self._pending_item: ItemT | None = None
        self._busy_since_s: float | None = None
        self._is_stopping = False
        self._condition = threading.Condition()
        self._thread = threading.Thread(target=self._process_items, name=name, daemon=True)
        self._thread.start()

    @property
    def busy_duration_s(self) -> float:
        """The time spent on the current item, or 0 when idle."""
        busy_since_s = self._busy_since_s
        return 0.0 if busy_since_s is None else time.monotonic() - busy_since_s

    def submit(self, item: ItemT) -> None:
        """Make `item` the pending item, without blocking."""
        with self._condition:
            if self._pending_item is not None:
                self.dropped_count += 1
            self._pending_item = item
            self._condition.notify()

    def stop(self, *, finish: bool = False) -> None:
        """Stop the thread, waiting briefly for it. With `finish`, it first processes the pending item."""
        with self._condition:
            if not finish:
                self._pending_item = None
            self._is_stopping = True
            self._condition.notify()
        self._thread.join(_STOP_TIMEOUT_S)

    def _process_items(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._is_stopping or self._pending_item is not None)
                item, self._pending_item = self._pending_item, None
            if item is None:
                return
            self._busy_since_s = time.monotonic()
            try:
                self._process_item(item)
                self.error = ""
            except Exception as error:
                if not self.error:
                    _log.exception("the worker '%s' failed", self._thread.name)
                self.error = repr(error)
            self._busy_since_s = None
