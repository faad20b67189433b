"""Runs the policy, snapshots and disk writes on one thread, so that the caller never blocks."""

import base64
import contextlib
import queue
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from fire_perception.fusion.state import IncidentState, Status
from fire_perception.notifier.delivery import DeliveryWorker
from fire_perception.notifier.destination import Destination
from fire_perception.notifier.events import Event
from fire_perception.notifier.outbox import Outbox
from fire_perception.notifier.policy import NotificationPolicy
from fire_perception.notifier.settings import NotifierSettings

_MAX_PENDING_INPUTS = 2000
_FLUSH_TIMEOUT_S = 1.0
_FLUSH_POLL_PERIOD_S = 0.02


class Dispatcher:
    """Sends events to `destinations`. `render_snapshot` returns a JPEG image of an incident, or None."""

    def __init__(
        self,
        settings: NotifierSettings,
        robot_id: str,
        destinations: Sequence[Destination],
        queue_path: Path,
        render_snapshot: Callable[[IncidentState], bytes | None] = lambda state: None,
    ) -> None:
        url_digests = {destination.name: destination.url_digest for destination in destinations}
        self._outbox = Outbox(queue_path, url_digests, settings.notify_queue_mb * 1e6)
        self._policy = NotificationPolicy(settings, robot_id, self._outbox.history, time.monotonic())
        self._destinations, self._render_snapshot = destinations, render_snapshot
        self._workers = [DeliveryWorker(destination, self._outbox) for destination in destinations]
        self._inputs: queue.Queue[Callable[[], list[Event]] | None] = queue.Queue(_MAX_PENDING_INPUTS)
        self._error = ""
        self._thread = threading.Thread(target=self._process_inputs, name="notifier", daemon=True)
        self._thread.start()

    def on_incident_change(self, state: IncidentState) -> None:
        """Handle a message of `fire/alarms`."""
        self._submit_input(partial(self._policy.on_incident_change, state, time.monotonic()))

    def on_status(self, status: Status) -> None:
        """Handle a message of `fire/status`."""
        self._submit_input(partial(self._policy.on_status, status, time.monotonic()))

    def tick(self, status: Status) -> None:
        """Call this several times a second, with a `status` that is `blind` while fusion is silent."""
        self._submit_input(partial(self._policy.tick, status, time.monotonic()))
        for destination in self._destinations:
            destination.update_status(status)

    def list_faults(self) -> list[str]:
        """Return a description of each failing destination, and of any fault of the queue."""
        faults = (*(worker.get_fault() for worker in self._workers), self._outbox.get_fault(), self._error)
        return list(filter(None, faults))

    def stop(self) -> None:
        """Store the pending events, wait briefly for their delivery, and close the destinations."""
        deadline_s = time.monotonic() + _FLUSH_TIMEOUT_S
        self._submit_input(None)
        self._thread.join(_FLUSH_TIMEOUT_S)
        for worker in self._workers:
            pending_events = self._outbox.queues[worker.destination.name]
            while pending_events and not worker.get_fault() and time.monotonic() < deadline_s:
                time.sleep(_FLUSH_POLL_PERIOD_S)
            worker.stop()
            worker.destination.close()

    def _submit_input(self, generate_events: Callable[[], list[Event]] | None) -> None:
        try:
            self._inputs.put_nowait(generate_events)
        except queue.Full:
            self._error = "incident changes were skipped, because the disk is too slow"

    def _process_inputs(self) -> None:
        for generate_events in iter(self._inputs.get, None):
            try:
                if events := generate_events():
                    self._queue_events(events)
                    self._error = ""
                self._outbox.retry_failed_write()
            except Exception as error:  # later events must still be sent
                self._error = f"an event could not be queued: {error!r}"

    def _queue_events(self, events: Sequence[Event]) -> None:
        for event in events:
            if event["page"] and event["incident"]:
                with contextlib.suppress(Exception):  # a page without an image is better than none
                    jpeg = self._render_snapshot(self._policy.history.incidents[event["incident"]].state)
                    event["snapshot"] = base64.b64encode(jpeg).decode() if jpeg else None
        self._outbox.append(
            [
                (destination.name, event)
                for event in events
                for destination in self._destinations
                if event["page"] or not destination.receives_only_pages
            ]
        )
