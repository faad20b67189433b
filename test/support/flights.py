"""Simulates a drone over flat ground, and writes its files as DJI cameras and MAVROS do."""

import json
import math

import cv2
import numpy as np
import PIL.Image
import pyproj
import shapely
import tifffile
from scipy.spatial.transform import Rotation

from fire_common.message_fields import encode_header
from support.bags import make_image_message, to_time_ns

LONGITUDE, LATITUDE = -121.5, -38.25
PROJECTION = pyproj.Proj(proj="aeqd", lon_0=LONGITUDE, lat_0=LATITUDE, ellps="WGS84")
FOCAL_LENGTH_MM = 40  # the 35 mm equivalent


def get_focal_length_px(size):
    return FOCAL_LENGTH_MM / 43.27 * math.hypot(*size)


def make_ground(*fires):
    """Return 80 by 64 m in °C, at 0.125 m a cell, with a disc for each (east, north, radius, °C) of `fires`."""
    ground = cv2.resize(np.random.default_rng(0).normal(20, 3, (32, 40)), (640, 512)).astype(np.float32)
    for east, north, radius_m, celsius in fires:
        cv2.circle(ground, (round(320 + 8 * east), round(256 - 8 * north)), round(8 * radius_m), celsius, -1)
    return ground


def render_view(ground, position, yaw_deg=0, pitch_deg=-90, size=(320, 256), cell_m=0.125):
    """Return the image of `ground`, which is centered on the origin with north up, from `position`."""
    yaw, pitch = np.radians([yaw_deg, pitch_deg])
    forward = np.array([np.sin(yaw) * np.cos(pitch), np.cos(yaw) * np.cos(pitch), np.sin(pitch)])
    right = np.array([np.cos(yaw), -np.sin(yaw), 0])
    y, x = (np.indices(size[::-1]) + 0.5 - np.reshape(size[::-1], (2, 1, 1)) / 2) / get_focal_length_px(size)
    rays = forward + x[..., None] * right + y[..., None] * np.cross(forward, right)
    points = position - rays * position[2] / rays[..., 2:]
    columns = ground.shape[1] / 2 + points[..., 0] / cell_m - 0.5
    rows = ground.shape[0] / 2 - points[..., 1] / cell_m - 0.5
    image = cv2.remap(ground, np.float32(columns), np.float32(rows), cv2.INTER_LINEAR, borderValue=20)
    return image + np.random.default_rng(round(abs(position[0]) * 100)).normal(0, 0.2, image.shape).astype(np.float32)


def write_still(path, pixels, position=None, yaw_deg=0, pitch_deg=-90, second=0, takeoff_elevation_m=300):
    """Write `pixels`, as BGR or in °C, with DJI's EXIF and XMP for `position` unless that is None."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = PIL.Image.fromarray(pixels if pixels.ndim == 2 else pixels[..., ::-1])
    if position is None:
        return image.save(path)
    longitude, latitude = PROJECTION(*position[:2], inverse=True)
    exif = PIL.Image.Exif()
    exif[0x8769] = {0x9003: f"2026:07:01 12:{second // 60 % 60:02}:{second % 60:02}", 0xA405: FOCAL_LENGTH_MM}
    exif[0x8825] = {1: "S", 2: _split_degrees(latitude), 3: "W", 4: _split_degrees(longitude)}
    values = {"RelativeAltitude": position[2], "AbsoluteAltitude": takeoff_elevation_m + position[2]}
    values |= {"GimbalYawDegree": yaw_deg, "GimbalPitchDegree": pitch_deg, "GimbalRollDegree": 0}
    attributes = " ".join(f'drone-dji:{name}="{value:+.2f}"' for name, value in values.items())
    xmp = f'<rdf:Description xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" {attributes}/>'.encode()
    if pixels.ndim == 2:
        exif[700] = xmp
        return image.save(path, exif=exif.tobytes())
    image.save(path, exif=exif.tobytes(), quality=95)
    jpeg, segment = path.read_bytes(), b"http://ns.adobe.com/xap/1.0/\0" + xmp
    return path.write_bytes(jpeg[:2] + b"\xff\xe1" + (len(segment) + 2).to_bytes(2, "big") + segment + jpeg[2:])


def write_terrain(path, elevations_m, epsg=32710, cell_size=10.0):
    """Write a GeoTIFF of 40 by 40 cells around the origin, each row of which holds `elevations_m`."""
    x, y = pyproj.Transformer.from_crs(4326, epsg, always_xy=True).transform(LONGITUDE, LATITUDE)
    keys = (1, 1, 0, 2, 1024, 0, 1, 2 if epsg == 4326 else 1, 2048 if epsg == 4326 else 3072, 0, 1, epsg)
    tiepoint = (0, 0, 0, x - 20 * cell_size, y + 20 * cell_size, 0)
    tags = [(33550, "d", 3, (cell_size, cell_size, 0)), (33922, "d", 6, tiepoint), (34735, "H", len(keys), keys)]
    tifffile.imwrite(path, np.tile(np.float32(elevations_m), (40, 1)), extratags=tags)


def _split_degrees(value):
    minutes, seconds = divmod(abs(value) * 3600, 60)
    return (*divmod(minutes, 60), round(seconds, 5))


def generate_mavros_messages(ground, positions, heading_deg=90, gimbal=None, size=(320, 256), rate_hz=5):
    """Yield the messages of a stock MAVROS bag without TF. `gimbal` is (topic, flags, yaw_deg, pitch_deg), or None."""
    topic, flags, gimbal_yaw_deg, pitch_deg = gimbal or ("", 0, 0, -90)
    # With a gimbal, the vehicle's tilt must have no effect.
    orientation = _encode_quaternion(90 - heading_deg, *((12, -7) if gimbal else (0, 0)))
    camera_yaw_deg = gimbal_yaw_deg + (0 if flags in (16, 64) else heading_deg)
    focal_length_px = get_focal_length_px(size)
    matrix = np.array([focal_length_px, 0, size[0] / 2, 0, focal_length_px, size[1] / 2, 0, 0, 1])
    for index, position in enumerate(positions):
        time_ns = to_time_ns(index / rate_hz)
        attitude = _encode_quaternion(gimbal_yaw_deg, pitch_deg, 0)
        if topic.endswith("orientation"):
            yield f"/mavros/{topic}", "geometry_msgs/msg/Quaternion", time_ns, attitude
        elif topic:
            fields = {"header": encode_header(time_ns, "base_link_frd"), "flags": flags, "q": attitude}
            yield f"/mavros/{topic}", "mavros_msgs/msg/GimbalDeviceAttitudeStatus", time_ns, fields
        pose = {"position": dict(zip("xyz", position, strict=True)), "orientation": orientation}
        fields = {"header": encode_header(time_ns, "map"), "pose": pose}
        yield "/mavros/local_position/pose", "geometry_msgs/msg/PoseStamped", time_ns, fields
        fields = dict(zip(("longitude", "latitude"), PROJECTION(*position[:2], inverse=True), strict=True))
        for name in ("global", "raw/fix"):
            fields["header"] = encode_header(time_ns, "base_link")
            yield f"/mavros/global_position/{name}", "sensor_msgs/msg/NavSatFix", time_ns, fields
        fields = {"header": encode_header(time_ns, "ir"), "width": size[0], "height": size[1], "k": matrix}
        yield "/thermal/camera_info", "sensor_msgs/msg/CameraInfo", time_ns, fields
        image = render_view(ground, position, camera_yaw_deg, pitch_deg, size)
        yield make_image_message("/thermal/image_raw", index / rate_hz, image, "ir")


def _encode_quaternion(*angles_deg):
    return dict(zip("xyzw", Rotation.from_euler("ZYX", angles_deg, degrees=True).as_quat(), strict=True))


def read_features(path):
    """Return the (geometry in meters east and north, properties) of each feature in the GeoJSON file `path`."""
    return [
        (
            shapely.transform(shapely.geometry.shape(feature["geometry"]), lambda xy: np.transpose(PROJECTION(*xy.T))),
            feature["properties"],
        )
        for feature in json.loads(path.read_text())["features"]
    ]


def measure_map(output_directory, ground, cell_m=0.125):
    """Return the fraction of `ground` at 200 °C or more that the map covers, and the map's area relative to it."""
    rows, columns = np.nonzero(ground >= 200)
    east, north = (columns + 0.5 - ground.shape[1] / 2) * cell_m, (ground.shape[0] / 2 - rows - 0.5) * cell_m
    union = shapely.union_all([polygon for polygon, _ in read_features(output_directory / "fire_map.geojson")])
    return shapely.contains_xy(union, east, north).mean(), union.area / (len(rows) * cell_m**2)
