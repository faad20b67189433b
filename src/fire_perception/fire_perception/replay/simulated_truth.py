"""The ground truth that a simulated bag carries."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from fire_perception.fusion.state import Level
from fire_thermal.heat_sources.heat_source import HeatSource

TRUTH_TOPIC = "/simulation/truth"


@dataclass(frozen=True)
class TrueFire:
    """A fire in the ground truth. An `end_s` of None means that it lasts until the end of the recording."""

    start_s: Annotated[float, Field(description="Start of the fire.")]
    end_s: Annotated[float | None, Field(description="End of the fire; null if it lasts until the input ends.")] = None
    position: Annotated[
        tuple[float, float, float] | None, Field(description="World position in metres; only simulated bags have one.")
    ] = None


class SimulatedTruth(BaseModel):
    """The JSON content of the message on TRUTH_TOPIC."""

    format_version: Literal[1] = 1
    summary: str
    level: Level
    fires: list[TrueFire]
    heat_sources: list[HeatSource]
