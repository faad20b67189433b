"""Converts between `Asset` and `fire_msgs/Asset`."""

from fire_msgs import msg
from geometry_msgs.msg import Point

from fire_common.assets import Asset
from fire_common.ros.messages import build_xyz


def parse_asset(message: msg.Asset) -> Asset:
    """Return the validated asset in `message`, or raise FireError."""
    values = {name: getattr(message, name) for name in Asset.model_fields}
    point = message.position
    return Asset.from_values(values | {"position": (point.x, point.y, point.z)}, "asset")


def build_asset_message(asset: Asset) -> msg.Asset:
    """Return the message of `asset`."""
    return msg.Asset(**asset.model_dump(exclude={"position"}), position=build_xyz(Point, asset.position))
