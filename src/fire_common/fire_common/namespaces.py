"""Validates ROS namespaces without importing ROS."""

from fire_common.errors import FireError


def normalize_namespace(namespace: str) -> str:
    """Return `namespace` with one leading slash and no trailing slash. Raise FireError if it is invalid."""
    name = namespace.strip("/")
    if name and not all(part.isascii() and part.isidentifier() for part in name.split("/")):
        raise FireError(f"'{namespace}' is not a ROS namespace: use letters, digits, _ and /")
    return f"/{name}"
