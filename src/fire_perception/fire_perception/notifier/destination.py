"""The interface of a destination, and the errors of a delivery."""

import hashlib
import logging
import ssl
from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from fire_common.errors import FireError
from fire_perception.fusion.state import Status
from fire_perception.notifier.events import Event

TIMEOUT_S = 5.0


class DeliveryError(FireError):
    """The destination did not confirm the event. The message contains no part of its URL."""


class EventRejectedError(DeliveryError):
    """The destination is reachable, but does not accept this event."""


class Destination(ABC):
    """A receiver of events. `name` is the setting and the position in it, which unlike the URL can be logged."""

    receives_only_pages = False

    def __init__(self, name: str, url: str) -> None:
        self.name = name
        self.url_digest = hashlib.sha256(url.encode()).hexdigest()[:8]
        self.connection_error = ""
        for library in ("apprise", "urllib3"):  # their messages contain URLs
            logging.getLogger(library).setLevel(logging.CRITICAL + 1)

    @abstractmethod
    def deliver(self, event: Event) -> None:
        """Send `event` and wait for confirmation. Raise DeliveryError if there is none."""

    def update_status(self, status: Status) -> None:  # noqa: B027 - optional
        """Publish `status` without blocking, if this destination keeps one."""

    def report_acknowledgement(self, incident_id: str, success: bool, message: str) -> None:  # noqa: B027 - optional
        """Publish the response to a remote acknowledgement, if this destination accepts them."""

    def close(self) -> None:  # noqa: B027 - optional
        """Close any connection."""

    def parse_url(self, url: str, schemes: Collection[str]) -> SplitResult:
        """Return the parts of `url`. Raise FireError, without quoting it, unless it has a host and one of `schemes`."""
        try:
            parts = urlsplit(url)
            if parts.scheme in schemes and parts.hostname and parts.port != 0:
                return parts
        except ValueError:
            pass
        raise FireError(
            f"{self.name} must be a URL with the scheme {' or '.join(schemes)}, a host and a valid port. "
            "Percent-encode any of / ? # @ in its password"
        )


def create_tls_context(ca_file: str, cert_file: str = "") -> ssl.SSLContext:
    """Return a context that verifies the server against `ca_file`, or else the system's authorities."""
    try:
        context = ssl.create_default_context(cafile=Path(ca_file).expanduser() if ca_file else None)
        if cert_file:
            context.load_cert_chain(Path(cert_file).expanduser(), password="")  # never prompt
    except OSError as error:
        raise FireError(f"cannot load {' and '.join(filter(None, (ca_file, cert_file)))}: {error}") from None
    return context
