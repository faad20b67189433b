"""The `camera_driver` node, which publishes `camera/image_raw` and `camera/camera_info`."""

from fire_common.ros.driver import DriverNode
from fire_common.ros.node import NodeOptions
from fire_common.ros.node_container import NodeContainer, run_standalone
from fire_perception.camera.settings import CameraSettings
from fire_perception.camera.sources import open_source


class CameraDriver(DriverNode[CameraSettings]):
    """Publishes the frames of the color camera in the `source` setting."""

    def __init__(self, container: NodeContainer, options: NodeOptions | None = None) -> None:
        super().__init__(container, "camera_driver", CameraSettings, options)
        source, calibration = open_source(self.settings)
        self.configure_driver(source, "camera", self.settings.frame_id, calibration)


def main() -> None:
    """Run the node in its own process."""
    run_standalone(CameraDriver, publishes_images=True)
