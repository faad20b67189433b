"""The settings of all pipeline stages, for running them in one process."""

from pathlib import Path

from pydantic import BaseModel

from fire_perception.config.loader import Configuration
from fire_perception.fusion.settings import FusionSettings
from fire_perception.fusion.site.model import Site, read_site
from fire_perception.inference.models.model_file import open_model
from fire_perception.inference.settings import DetectorSettings
from fire_thermal.heat_sources.heat_source import HeatSource, read_heat_sources
from fire_thermal.heat_sources.store import HeatSourceStore
from fire_thermal.settings import HotspotSettings


class PipelineSettings(BaseModel):
    """The settings of the three detector nodes and of fusion, with the heat sources, zones and assets."""

    flame: DetectorSettings = DetectorSettings()
    smoke: DetectorSettings = DetectorSettings()
    hotspots: HotspotSettings = HotspotSettings()
    fusion: FusionSettings = FusionSettings()
    heat_sources: list[HeatSource] = []
    site: Site = Site()


def load_pipeline_settings(
    configuration: Configuration,
    *,
    model: str | None = None,
    backend: str | None = None,
    heat_sources_file: Path | None = None,
) -> PipelineSettings:
    """Return the settings in `configuration`, with `model` and `backend` overriding both detectors' values.

    The machine's default stores may describe another site, so only `heat_sources_file` and the settings `store_file`
    and `zones_file` are read. Zones that expire are omitted, because they are valid only for a live graph's clock.
    """
    hotspots = configuration.get_settings("hotspot_detector", HotspotSettings)
    heat_sources = read_heat_sources(heat_sources_file) if heat_sources_file else []
    if hotspots.store_file:
        heat_sources += [entry.source for entry in HeatSourceStore.for_namespace(hotspots.store_file).list_entries()]
    flame, smoke = (
        _resolve_model_path(configuration.get_settings(node, DetectorSettings, model=model, backend=backend))
        for node in ("flame_detector", "smoke_detector")
    )
    fusion = configuration.get_settings("fusion", FusionSettings)
    site = read_site(Path(fusion.zones_file).expanduser(), fusion.world_frame) if fusion.zones_file else Site()
    site = site.model_copy(update={"zones": tuple(zone for zone in site.zones if zone.validity_utc_s is None)})
    return PipelineSettings(
        flame=flame, smoke=smoke, hotspots=hotspots, fusion=fusion, heat_sources=heat_sources, site=site
    )


def _resolve_model_path(settings: DetectorSettings) -> DetectorSettings:
    """Validate the model file now, and make its path absolute for workers with another working directory."""
    if not settings.model:
        return settings
    return settings.model_copy(update={"model": str(open_model(settings).path.absolute())})
