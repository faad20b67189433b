"""Delivery to phones, chats and e-mail through Apprise."""

import base64

import apprise
from apprise.attachment.memory import AttachMemory

from fire_common.errors import FireError
from fire_perception.notifier.destination import DeliveryError, Destination
from fire_perception.notifier.events import Event, format_page


class AppriseDestination(Destination):
    """Sends each page to the service that the Apprise `url` names."""

    receives_only_pages = True

    def __init__(self, name: str, url: str) -> None:
        super().__init__(name, url)
        self._client = apprise.Apprise()
        if not self._client.add([url]):
            raise FireError(f"{name} is not a valid Apprise URL; see the list of services in Apprise's documentation")

    def deliver(self, event: Event) -> None:
        """Send `event` as text with its snapshot, or without it if the service does not accept that."""
        title, body = format_page(event)
        if event["incident"]:
            notify_type = apprise.NotifyType.FAILURE
        else:
            notify_type = apprise.NotifyType.INFO if event.get("state", "ok") == "ok" else apprise.NotifyType.WARNING
        attachments: list[AttachMemory | None] = [None]
        if event["snapshot"]:
            jpeg = base64.b64decode(event["snapshot"])
            attachments.insert(0, AttachMemory(content=jpeg, name="snapshot.jpg", mimetype="image/jpeg"))
        if not any(
            self._client.notify(body, title, notify_type, apprise.NotifyFormat.TEXT, attach=attachment)
            for attachment in attachments
        ):
            raise DeliveryError("the service is unreachable or rejected the message; `apprise -vv` shows the cause")
