"""Publishes a thermal camera, a recording or the simulator as `32FC1` in °C."""

from fire_common.ros.driver import DriverNode
from fire_common.ros.node import NodeOptions
from fire_common.ros.node_container import NodeContainer, run_standalone
from fire_thermal.io.sources import open_thermal_source
from fire_thermal.settings import ThermalDriverSettings


class ThermalDriver(DriverNode[ThermalDriverSettings]):
    """The `thermal_driver` node."""

    def __init__(self, container: NodeContainer, options: NodeOptions | None = None) -> None:
        super().__init__(container, "thermal_driver", ThermalDriverSettings, options)
        source, calibration = open_thermal_source(self.settings, self.get_logger().warning)
        self.configure_driver(source, "thermal", self.settings.frame_id, calibration)


def main() -> None:
    """Run the node in its own process."""
    run_standalone(ThermalDriver, publishes_images=True)
