"""Options for the fields of view, gimbal pitch and elevations that a drone's files may lack."""

from pydantic import BaseModel


class FlightOptions(BaseModel):
    """The command-line options of the same names. None leaves a value to the files."""

    hfov_deg: float | None = None
    thermal_hfov_deg: float | None = None
    gimbal_pitch_deg: float | None = None
    takeoff_elevation_m: float | None = None
    terrain: str = ""  # the absolute path of a GeoTIFF
