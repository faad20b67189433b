"""Delivery by HTTP POST."""

from http import HTTPStatus
from pathlib import Path

import requests

from fire_perception.notifier.destination import (
    TIMEOUT_S,
    DeliveryError,
    Destination,
    EventRejectedError,
    create_tls_context,
)
from fire_perception.notifier.events import Event, encode_json

_REJECTION_CODES = (400, 409, 413, 422)
_FAILURE_DESCRIPTIONS = (
    (requests.exceptions.SSLError, "TLS failed; check the certificate and notify_ca_file"),
    (requests.Timeout, f"no response within {TIMEOUT_S:g} s"),
    (requests.ConnectionError, "the connection failed"),
)


class WebhookDestination(Destination):
    """Posts each event to `url`, whose user and password become basic authentication."""

    def __init__(self, name: str, url: str, ca_file: str) -> None:
        super().__init__(name, url)
        self.parse_url(url, ("http", "https"))
        if ca_file:
            create_tls_context(ca_file)  # rejects an invalid file at start-up
        self._url, self._verify = url, str(Path(ca_file).expanduser()) if ca_file else True

    def deliver(self, event: Event) -> None:
        """Post `event`, and again without its snapshot if it is too large. Only a 2xx response confirms it."""
        status_code = self._post_event(event)
        if status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE and event["snapshot"]:
            status_code = self._post_event(event | {"snapshot": None})
        if status_code // 100 != 2:
            error_type = EventRejectedError if status_code in _REJECTION_CODES else DeliveryError
            raise error_type(f"the server responded with HTTP {status_code}")

    def _post_event(self, event: Event) -> int:
        try:
            with requests.post(
                self._url,
                encode_json(event).encode(),
                headers={"Content-Type": "application/json", "Idempotency-Key": event["event_id"]},
                timeout=TIMEOUT_S,
                verify=self._verify,
                allow_redirects=False,  # a redirect turns the POST into a GET, which would confirm a lost event
                stream=True,  # the body is not read
            ) as response:
                return response.status_code
        except requests.RequestException as error:
            descriptions = (text for error_type, text in _FAILURE_DESCRIPTIONS if isinstance(error, error_type))
            raise DeliveryError(next(descriptions, type(error).__name__)) from None
