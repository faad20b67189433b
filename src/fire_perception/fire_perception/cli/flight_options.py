"""The options for a drone's files, which `fire replay` and `fire survey` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fire_perception.survey.options import FlightOptions

HfovOption = Annotated[
    float | None, typer.Option(min=1, max=170, help="Horizontal field of view of a drone's camera, in degrees.")
]
ThermalHfovOption = Annotated[float | None, typer.Option(min=1, max=170, help="The same for its thermal camera.")]
GimbalPitchOption = Annotated[
    float | None, typer.Option(min=-90, max=0, help="Camera pitch for videos and stills that record none; -90 is down.")
]
TerrainOption = Annotated[Path | None, typer.Option(metavar="FILE", help="A terrain model, as a GeoTIFF.")]
TakeoffElevationOption = Annotated[
    float | None, typer.Option(min=-500, max=9000, help="Elevation of the take-off point above sea level, in meters.")
]


def build_flight_options(
    terrain: Path | None,
    hfov_deg: float | None,
    thermal_hfov_deg: float | None,
    gimbal_pitch_deg: float | None,
    takeoff_elevation_m: float | None,
) -> "FlightOptions":
    """Return the options with these values. Raise FireError if `terrain` is not a terrain model."""
    from fire_perception.survey.options import FlightOptions
    from fire_perception.survey.terrain import TerrainModel

    if terrain:
        TerrainModel(terrain)
    return FlightOptions(
        hfov_deg=hfov_deg,
        thermal_hfov_deg=thermal_hfov_deg,
        gimbal_pitch_deg=gimbal_pitch_deg,
        takeoff_elevation_m=takeoff_elevation_m,
        terrain=str(terrain.resolve()) if terrain else "",
    )
