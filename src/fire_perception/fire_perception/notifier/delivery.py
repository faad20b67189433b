"""Creates the destinations, and delivers each one's queue in order on its own thread."""

import math
import threading
import time
from collections.abc import Callable

from fire_perception.notifier.destination import DeliveryError, Destination, EventRejectedError
from fire_perception.notifier.events import Event
from fire_perception.notifier.outbox import Outbox
from fire_perception.notifier.settings import NotifierSettings, split_urls

_MIN_RETRY_DELAY_S = 0.25
_MAX_RETRY_DELAY_S = 5.0
_MAX_REJECTIONS = 3
_STALLED_AFTER_S = 20.0
_DROP_FAULT_DURATION_S = 60.0


def create_destinations(
    settings: NotifierSettings, robot_id: str, on_acknowledge: Callable[[str], None] | None = None
) -> list[Destination]:
    """Return the destinations in `settings`, whose references must be expanded. Only their libraries are imported."""

    def enumerate_urls(setting: str) -> list[tuple[str, str]]:
        urls = dict.fromkeys(url for text in getattr(settings, setting) for url in split_urls(text))
        return [(f"{setting}[{index}]", url) for index, url in enumerate(urls)]

    destinations: list[Destination] = []
    for name, url in enumerate_urls("webhook_urls"):
        from fire_perception.notifier.webhook import WebhookDestination

        destinations.append(WebhookDestination(name, url, settings.notify_ca_file))
    for name, url in enumerate_urls("notify_urls"):
        from fire_perception.notifier.pager import AppriseDestination

        destinations.append(AppriseDestination(name, url))
    if settings.mqtt_url:
        from fire_perception.notifier.mqtt import MqttDestination

        destinations.append(MqttDestination(settings, robot_id, on_acknowledge))
    return destinations


def attempt_delivery(destination: Destination, event: Event) -> DeliveryError | None:
    """Deliver `event` once. Return the error, or None on success."""
    try:
        destination.deliver(event)
    except DeliveryError as error:
        return error
    except Exception as error:  # a library's own message can contain the URL
        return DeliveryError(f"unexpected {type(error).__name__}")
    return None


class DeliveryWorker:
    """Delivers the queue of `destination`, repeating each event until it is confirmed."""

    def __init__(self, destination: Destination, outbox: Outbox) -> None:
        self.destination = destination
        self._outbox, self._wakeup = outbox, outbox.wakeups[destination.name]
        self._error: DeliveryError | None = None
        self._attempt_start_s: float | None = None
        self._last_drop_s = -math.inf
        self._is_stopping = False
        threading.Thread(target=self._deliver_events, name=destination.name, daemon=True).start()

    def get_fault(self) -> str:
        """Return why the destination is not receiving events, or an empty string."""
        start_s, name = self._attempt_start_s, self.destination.name
        is_stalled = start_s is not None and time.monotonic() - start_s > _STALLED_AFTER_S
        error = self.destination.connection_error or ("no response" if is_stalled else self._error)
        if not error:
            has_dropped = time.monotonic() - self._last_drop_s < _DROP_FAULT_DURATION_S
            return f"{name} rejected an event {_MAX_REJECTIONS} times, so it was dropped" if has_dropped else ""
        dropped_count = self._outbox.dropped_counts[name]
        counts = f"{len(self._outbox.queues[name])} queued" + (f", {dropped_count} dropped" if dropped_count else "")
        return f"{name} is not receiving events ({counts}): {error}"

    def stop(self) -> None:
        """Stop after the current attempt. Undelivered events stay in the outbox."""
        self._is_stopping = True
        self._wakeup.set()

    def _deliver_events(self) -> None:
        name, retry_delay_s, rejection_count = self.destination.name, _MIN_RETRY_DELAY_S, 0
        while True:
            self._wakeup.clear()
            if self._is_stopping:
                return
            if (queued_event := self._outbox.get_next(name)) is None:
                self._wakeup.wait()
                continue
            self._attempt_start_s = time.monotonic()
            self._error = attempt_delivery(self.destination, queued_event.event)
            self._attempt_start_s = None
            rejection_count = rejection_count + 1 if isinstance(self._error, EventRejectedError) else 0
            # An event that the receiver always rejects must not block a later alarm.
            if not self._error or (rejection_count >= _MAX_REJECTIONS and len(self._outbox.queues[name]) > 1):
                self._outbox.remove(name, queued_event, is_delivered=not self._error)
                if self._error:
                    self._last_drop_s = time.monotonic()
                retry_delay_s, rejection_count = _MIN_RETRY_DELAY_S, 0
            else:
                self._wakeup.wait(retry_delay_s)
                retry_delay_s = min(2 * retry_delay_s, _MAX_RETRY_DELAY_S)
