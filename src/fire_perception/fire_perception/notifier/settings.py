"""Settings of `notifier`."""

import re
import socket
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from fire_common.settings import Settings

URL_SETTINGS = ("webhook_urls", "mqtt_url", "notify_urls")
# A comma inside a URL, as in `?to=a,b`, is not followed by a scheme.
_URL_SEPARATOR_PATTERN = re.compile(r"""["']?[,\s]+["']?(?=\w+://|\$\{)""")


def split_urls(value: Any) -> Any:
    """Return the URLs in a string: one URL, or several between commas or line breaks, with optional brackets."""
    if not isinstance(value, str):
        return value or []
    text = value.strip()
    text = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    return [url for url in _URL_SEPARATOR_PATTERN.split(text.strip(" \"'")) if url]


_UrlList = Annotated[list[str], BeforeValidator(split_urls)]


class NotifierSettings(Settings):
    """The destinations, and which events they receive."""

    webhook_urls: _UrlList = Field(
        default=[], max_length=16, repr=False, description="HTTP or HTTPS URLs that receive each event as a JSON POST."
    )
    mqtt_url: str = Field(
        default="", repr=False, description="A broker: `mqtt://USER:PASSWORD@HOST:PORT/PREFIX`, or `mqtts://` for TLS."
    )
    notify_urls: _UrlList = Field(
        default=[], max_length=16, repr=False, description="Apprise URLs of phones, chats and e-mail, which get pages."
    )
    robot_id: str = Field(
        default="", max_length=100, description="The robot's name in events; empty uses the host name and namespace."
    )
    notify_min_level: Literal["watch", "warning", "alarm"] = Field(
        default="alarm", description="The level from which an incident is sent. All its later changes follow."
    )
    notify_on_recordings: bool = Field(
        default=False, description="Also send events when the source is a recording or the time is simulated."
    )
    notify_snapshots: bool = Field(default=True, description="Include the camera's image in pages.")
    reminder_period_s: float = Field(
        default=300.0, ge=0, le=86400, description="Page again this often until acknowledged; 0 disables reminders."
    )
    health_delay_s: float = Field(
        default=3.0, ge=0, le=3600, description="How long a change of health must last before it is sent."
    )
    notify_queue_mb: float = Field(
        default=32.0, ge=1, le=1000, description="The limit of each destination's undelivered events."
    )
    notify_ca_file: str = Field(
        default="", description="A PEM file of the authorities to trust for MQTT and webhooks; empty uses the defaults."
    )
    mqtt_cert_file: str = Field(default="", description="A PEM file with a client certificate and its private key.")
    mqtt_acknowledge: bool = Field(default=True, description="Accept acknowledgements from the broker.")
    mqtt_discovery_prefix: str = Field(
        default="homeassistant",
        pattern=r"^[^+#]*$",
        description="Home Assistant's discovery prefix; empty disables it.",
    )

    @property
    def has_destinations(self) -> bool:
        """Whether any of URL_SETTINGS is set."""
        return any(getattr(self, name) for name in URL_SETTINGS)

    def get_robot_id(self, namespace: str) -> str:
        """Return `robot_id`, or else a name that differs between hosts and between namespaces."""
        return self.robot_id or "_".join([socket.gethostname(), *filter(None, namespace.split("/"))])
