"""The checks of `fire doctor` that compare a configuration with the running robot."""

from collections.abc import Iterator

import numpy as np

from fire_common.boxes import Size
from fire_common.detections import CAMERA, THERMAL
from fire_common.errors import FireError
from fire_common.isolation import format_remappings
from fire_common.namespaces import normalize_namespace
from fire_common.ros.image_subscriber import FRAME_LOSS_REMEDY, ReceivedFrame
from fire_common.ros.node_container import NodeContainer
from fire_common.ros.transport import STOCK_SEGMENT_BYTES
from fire_perception.config.camera_topics import is_sensor_required
from fire_perception.config.findings import FAILED, OK, WARNING, Finding
from fire_perception.config.loader import Configuration
from fire_perception.config.node_placement import plan_nodes, plan_remappings, plays_recording
from fire_perception.fusion.channel import prefix_camera
from fire_perception.fusion.settings import FusionSettings
from fire_perception.nodes.sensor_probe import MAX_TRANSFORM_DELAY_S, MEASUREMENT_S, SensorProbe

_MAX_LOST_FRACTION = 0.2
_MIN_LOCATED_FRACTION = 0.8


def check_robot(configuration: Configuration, namespace: str, timeout_s: float) -> Iterator[Finding]:
    """Yield the findings for each sensor that `configuration` requires in `namespace`, after up to `timeout_s`."""
    namespace = normalize_namespace(namespace)
    placements = plan_nodes(configuration, namespace)
    if plays_recording(configuration, namespace):
        raise FireError("the settings name a recording as `source` or `bag`, so there is no robot to check: remove it")
    fusion = FusionSettings.from_values(configuration.get_values("fusion", namespace), "fusion")
    sensors = [
        prefix_camera(camera, sensor)
        for camera in fusion.cameras or [""]
        for sensor in (CAMERA, THERMAL)
        if is_sensor_required(fusion, camera, sensor)
    ]
    driven_sensors = {
        f"{placement.namespace}/{placement.node.removesuffix('_driver')}".removeprefix(namespace).lstrip("/")
        for placement in placements
        if placement.node.endswith("_driver")
    }
    with NodeContainer(format_remappings(plan_remappings(configuration, namespace))) as container:
        probe = SensorProbe(container, namespace, sensors, fusion)
        probe.measure(timeout_s)
        for sensor in sensors:
            yield from _check_sensor(probe, sensor, fusion, has_driver=sensor in driven_sensors)
        if fusion.scan_topic:
            topic = probe.resolve_topic_name(fusion.scan_topic)
            if probe.count_publishers(topic):
                yield Finding(OK, "scan", f"{topic} has a publisher")
            else:
                yield Finding(FAILED, "scan", f"{topic} has no publisher: start the scanner, or correct scan_topic")


def _check_sensor(probe: SensorProbe, sensor: str, fusion: FusionSettings, *, has_driver: bool) -> Iterator[Finding]:
    observation = probe.observations[sensor]
    frame, topic = observation.latest_frame, observation.subscriber.topic
    if frame is None or not observation.frame_count:
        remedy = ". Its `source` is set, so start `fire run` first" if has_driver else _list_image_topics(probe)
        yield Finding(FAILED, sensor, observation.subscriber.describe_missing_frames() + remedy)
        return
    try:
        pixels = frame.samples if sensor.endswith(THERMAL) else frame.bgr
    except FireError as error:
        yield Finding(FAILED, sensor, f"{topic} cannot be decoded: {error}. Change the driver's encoding")
        return
    size = pixels.shape[1], pixels.shape[0]
    yield Finding(OK, sensor, f"{topic}: {size[0]}x{size[1]} at {observation.frame_count / MEASUREMENT_S:.1f} Hz")
    if sensor.endswith(THERMAL) and frame.samples.dtype == np.uint8:
        yield Finding(FAILED, sensor, f"{topic} has 8-bit video, not temperatures: set thermal_topic to the raw output")
    yield _check_qos(probe, sensor, frame)
    yield _check_calibration(probe, sensor, size)
    yield _check_transform(probe, sensor, frame.header.frame_id, fusion)


def _list_image_topics(probe: SensorProbe) -> str:
    topics = [
        topic
        for topic, types in probe.get_topic_names_and_types()
        if any(name.endswith("Image") for name in types) and probe.count_publishers(topic)
    ]
    return f". Published image topics: {', '.join(sorted(topics)) or 'none; check ROS_DOMAIN_ID'}"


def _check_qos(probe: SensorProbe, sensor: str, frame: ReceivedFrame) -> Finding:
    observation = probe.observations[sensor]
    is_best_effort = observation.subscriber.is_best_effort
    sent_count = observation.lost_count + observation.frame_count
    reliability = "best-effort" if is_best_effort else "reliable"
    text = f"QoS is {reliability}; {observation.lost_count} of {sent_count} frames lost"
    if observation.lost_count > _MAX_LOST_FRACTION * sent_count:
        remedy = FRAME_LOSS_REMEDY if is_best_effort else "Lower the frame rate, or publish compressed images"
        return Finding(FAILED, sensor, f"{text}. {remedy}")
    max_frame_bytes = max(STOCK_SEGMENT_BYTES, observation.subscriber.max_udp_frame_bytes)
    if is_best_effort and len(getattr(frame.content, "data", b"")) > max_frame_bytes:
        return Finding(WARNING, sensor, f"{text}, but a frame exceeds {max_frame_bytes >> 10} KiB. {FRAME_LOSS_REMEDY}")
    return Finding(OK, sensor, text)


def _check_calibration(probe: SensorProbe, sensor: str, size: Size) -> Finding:
    topic, setting = probe.resolve_topic_name(f"{sensor}/camera_info"), f"{sensor.rpartition('/')[2]}_info_topic"
    if sensor not in probe.rig.cameras:
        if probe.count_publishers(topic):
            return Finding(FAILED, sensor, f"{topic} has a publisher but no messages: publish it with every image")
        return Finding(FAILED, sensor, f"{topic} has no publisher, so fires get no position: set {setting}")
    if (model := probe.rig.cameras[sensor]) is None:
        return Finding(FAILED, sensor, f"{topic} holds no calibration: run camera_calibration, and load its file")
    text = f"{topic} is a calibration for {model.size[0]}x{model.size[1]}"
    if model.rescale(size) is None:
        return Finding(
            FAILED, sensor, f"{text}, which does not fit {size[0]}x{size[1]}: calibrate at that size, or set {setting}"
        )
    return Finding(OK, sensor, text if model.size == size else f"{text}, scaled to the image")


def _check_transform(probe: SensorProbe, sensor: str, frame_id: str, fusion: FusionSettings) -> Finding:
    if not frame_id:
        return Finding(FAILED, sensor, "its images have no frame_id: set the driver's to the camera's optical frame")
    observation, text = probe.observations[sensor], f"transform from '{frame_id}' to '{fusion.world_frame}'"
    delays_s = observation.transform_delays_s
    if not delays_s:
        return Finding(FAILED, sensor, f"no {text}: {_suggest_transform_remedy(probe, frame_id, fusion)}")
    if len(delays_s) < _MIN_LOCATED_FRACTION * observation.frame_count:
        text = f"only {len(delays_s)} of {observation.frame_count} frames have a {text}"
        return Finding(FAILED, sensor, f"{text}: publish every moving link continuously, at 10 Hz or more")
    delay_s = float(np.percentile(delays_s, 90))
    text = f"the {text} arrives {delay_s:.2f} s after its image"
    if delay_s > fusion.transform_timeout_s + 0.05:  # the resolution of the measurement
        remedy = f"reduce the delay, or raise transform_timeout_s={fusion.transform_timeout_s:g}"
        return Finding(FAILED, sensor, f"{text}: {remedy} (at most {MAX_TRANSFORM_DELAY_S:g})")
    return Finding(OK, sensor, text)


def _suggest_transform_remedy(probe: SensorProbe, frame_id: str, fusion: FusionSettings) -> str:
    transforms, frame_id = probe.rig.transforms, frame_id.lstrip("/")
    root_frame, world_frame = transforms.find_root_frame(frame_id), fusion.world_frame
    if root_frame == transforms.find_root_frame(world_frame):
        return "the frames are connected, but not at the images' stamps. Use one clock for the driver and for TF"
    if root_frame == frame_id:
        return f"TF does not contain '{frame_id}'. Publish its mount from base_link, or set tf_topic"
    return f"its tree ends at '{root_frame}'. Start localization, or set world_frame or tf_topic"
