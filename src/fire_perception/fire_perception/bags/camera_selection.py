"""Divides the image topics of a bag between the cameras of a robot."""

import copy
import re
from collections.abc import Sequence
from contextlib import suppress

from fire_common.errors import FireError
from fire_perception.bags.bag import IMAGE_TYPES, Bag
from fire_perception.bags.topics import select_topics


def find_camera(topic: str, cameras: Sequence[str]) -> str | None:
    """Return the longest of `cameras` that is a word of `topic`, as `front` is of `/robot/front_rgb/image`."""
    matches = [camera for camera in cameras if re.search(f"(?<![A-Za-z0-9]){camera}(?![A-Za-z0-9])", topic)]
    return max(matches, key=len, default=None)


def restrict_to_camera(
    bag: Bag, camera: str, cameras: Sequence[str], requested_topics: dict[str, str], *, is_first: bool
) -> Bag:
    """Return a view of `bag` whose image topics are `requested_topics` and those that contain the name `camera`.

    The first camera also takes image topics without any camera's name, unless that makes its selection ambiguous.
    Raise FireError if the topics of `camera` cannot be selected.
    """
    requested_paths = [f"/{name.strip('/')}/" for name in requested_topics.values() if name]
    owners = {
        name: camera if any(path in f"/{name}/" for path in requested_paths) else find_camera(name, cameras)
        for name, topic in bag.topics.items()
        if topic.type in IMAGE_TYPES
    }

    def create_view(*visible_owners: str | None) -> Bag:
        view = copy.copy(bag)
        view.topics = {name: topic for name, topic in bag.topics.items() if owners.get(name, camera) in visible_owners}
        select_topics(view, requested_topics)
        return view

    if is_first:
        with suppress(FireError):
            return create_view(camera, None)
    try:
        return create_view(camera)
    except FireError as error:
        raise FireError(f"camera '{camera}': {error}") from None
