"""Settings of `camera_driver`."""

from pydantic import Field

from fire_common.io.capture import DriverSettings


class CameraSettings(DriverSettings):
    """The source and capture mode of a color camera."""

    source: str = Field(
        default="/dev/video0",
        description="A V4L2 device or its number, `csi://0`, an RTSP or HTTP URL, a GStreamer pipeline, a video, "
        "an image, a directory of images, or `sim:SCENARIO`.",
    )
    frame_id: str = Field(default="camera_optical_frame", description="The optical frame that images are stamped with.")
    width_px: int = Field(default=1280, ge=16, le=8192, description="Image width requested from a V4L2 or CSI camera.")
    height_px: int = Field(default=720, ge=16, le=8192, description="Image height requested from a V4L2 or CSI camera.")
    rate_hz: float = Field(default=30.0, ge=0.5, le=240, description="Frame rate requested from a V4L2 or CSI camera.")
    folder_rate_hz: float = Field(
        default=10.0, ge=0.5, le=240, description="Playback rate of an image or a directory of images."
    )
