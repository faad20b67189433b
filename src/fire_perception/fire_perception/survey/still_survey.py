"""Searches stills for fire, each on its own, and maps what it finds."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fire_common import boxes
from fire_common.boxes import Pixel
from fire_common.detections import CAMERA, FLAME, HEAT, THERMAL, Stamp
from fire_common.errors import FireError
from fire_common.io.files import read_image
from fire_perception.camera.media_files import describe_files
from fire_perception.fusion.state import Level
from fire_perception.inference.detector_group import DetectorGroup
from fire_perception.pipeline.events import CameraResult, ThermalResult
from fire_perception.pipeline.settings import PipelineSettings
from fire_perception.survey import geodesy
from fire_perception.survey.captures import group_captures, has_thermal_name
from fire_perception.survey.findings import Finding, rate_detection, rate_hotspot
from fire_perception.survey.fire_map import FireMap, get_flame_base
from fire_perception.survey.geodesy import Coordinates
from fire_perception.survey.ground import AerialView, Ground
from fire_perception.survey.options import FlightOptions
from fire_perception.survey.still_metadata import StillMetadata, build_view, read_still_metadata
from fire_thermal.io.radiometric_files import is_radiometric_file, read_radiometric_frames
from fire_thermal.pipeline import ThermalPipeline

_MAX_HOTSPOTS = 64


@dataclass(frozen=True)
class _Capture:
    index: int
    metadata: dict[Path, StillMetadata]
    time_s: float


class StillSurvey:
    """A survey of the stills at `paths`. Only one image is in memory at a time."""

    def __init__(self, paths: Sequence[Path], settings: PipelineSettings, options: FlightOptions) -> None:
        self._settings, self._options = settings, options
        self._hotspot_settings = settings.hotspots.model_copy(update={"max_hotspots": _MAX_HOTSPOTS})
        self._ground = Ground(options)
        self._metadata = {path: read_still_metadata(path) for path in paths}
        self._paths_by_note: dict[str, list[Path]] = defaultdict(list)
        self._camera_results: dict[Path, CameraResult] = {}
        self.start_time = min(filter(None, (metadata.time for metadata in self._metadata.values())), default=None)
        self.fire_map = FireMap(self._ground, settings.fusion.very_hot_c)
        self.findings: list[Finding] = []
        self.flight_path: list[Coordinates] = []
        self.frame_counts: Counter[str] = Counter()
        self.duration_s = 0.0
        self.unreadable_count = 0

    def process_stills(self, advance: Callable[[], None]) -> None:
        """Process every still, and call `advance` once for each."""
        for index, paths in enumerate(group_captures(self._metadata)):
            metadata = {path: self._metadata[path] for path in paths}
            time = min(filter(None, (entry.time for entry in metadata.values())), default=None)
            time_s = (time - self.start_time).total_seconds() if time and self.start_time else 0.0
            self.duration_s = max(self.duration_s, time_s)
            self._process_capture(_Capture(index, metadata, time_s))
            for _ in paths:
                advance()

    def list_warnings(self) -> list[str]:
        """Return a message for each reason for which stills were skipped, unlocated or of doubtful quality."""
        notes = [f"{note}: {describe_files(paths)}" for note, paths in self._paths_by_note.items()]
        return [*notes, *sorted(self._ground.warnings)]

    def analyze_still(self, path: Path, sensor: str) -> Iterator[tuple[CameraResult | ThermalResult, np.ndarray]]:
        """Yield the result and the pixels, as BGR or in °C, of each image in `path`. Raise FireError if unreadable."""
        if sensor == CAMERA:
            bgr = read_image(path)
            if path not in self._camera_results:  # an incident's snapshot needs the result a second time
                self._camera_results[path] = self._detect_in_still(bgr)
            yield self._camera_results[path], bgr
            return
        for samples in read_radiometric_frames(path):
            pipeline = ThermalPipeline(self._hotspot_settings, heat_sources=self._settings.heat_sources)
            reading = pipeline.process_frame(samples, 0.0, Stamp())
            yield ThermalResult(0.0, Stamp(), reading.scan, reading.fault), reading.celsius

    def close(self) -> None:
        """Release the model, if a color still has loaded it."""
        if "_detectors" in vars(self):
            self._detectors.close()

    @cached_property
    def _detectors(self) -> DetectorGroup:
        return DetectorGroup.for_both_classes(self._settings.flame, self._settings.smoke, batch=False)

    def _detect_in_still(self, bgr: np.ndarray) -> CameraResult:
        ((result, _),) = self._detectors.process_stream([(bgr, None)], still=True)
        parts = (part for detector in self._detectors.detectors for part in (detector.backend, detector.verifier))
        fault = next((part.fault for part in parts if part and part.fault), None)
        return CameraResult(0.0, Stamp(), result.detections, {}, fault)

    def _process_capture(self, capture: _Capture) -> None:
        thermal_paths = [path for path in capture.metadata if is_radiometric_file(path)]
        errors = {path: self._process_still(capture, path, THERMAL, is_mapped=True) for path in thermal_paths}
        has_temperatures = not all(errors.values())
        for path in capture.metadata:
            if path in errors:
                continue
            if not has_thermal_name(path):  # a palette looks like a flame to the model
                errors[path] = self._process_still(capture, path, CAMERA, is_mapped=not has_temperatures)
            else:
                errors[path] = "it is a thermal camera's 8-bit palette or is corrupt, and holds no temperatures"
        for path, error in errors.items():
            if (
                error
                and has_temperatures
                and path.suffix.lower() in (".jpg", ".jpeg")
                and (path in thermal_paths or has_thermal_name(path))
            ):
                self._paths_by_note["used only for the pose, as another file holds the temperatures"].append(path)
            elif error:
                self._paths_by_note[f"not searched ({error})"].append(path)
                self.unreadable_count += 1
        if coordinates := next(filter(None, (entry.coordinates for entry in capture.metadata.values())), None):
            self.flight_path.append(coordinates)

    def _process_still(self, capture: _Capture, path: Path, sensor: str, *, is_mapped: bool) -> str:
        """Add the findings of `path`, and return the error message, which is empty on success."""
        try:
            for result, pixels in self.analyze_still(path, sensor):
                self.frame_counts[sensor] += 1
                view = self._get_view(capture, path, pixels, sensor)
                if result.fault:
                    self._paths_by_note[result.fault.detail].append(path)
                if isinstance(result, CameraResult):
                    self._add_detections(capture, path, result, view, is_mapped)
                else:
                    self._add_hotspots(capture, path, result, pixels, view)
        except FireError as error:
            return str(error).removeprefix(f"{path}: ")
        return ""

    def _get_view(self, capture: _Capture, path: Path, pixels: np.ndarray, sensor: str) -> AerialView | None:
        # A thermal still without metadata is usually a conversion of the thermal JPEG, which has the same lens.
        paths = sorted(
            capture.metadata, key=lambda other: (other != path, has_thermal_name(other) != (sensor == THERMAL))
        )
        size = pixels.shape[1], pixels.shape[0]
        try:
            return build_view(
                [capture.metadata[other] for other in paths], size, self._options, is_thermal=sensor == THERMAL
            )
        except FireError as error:
            self._paths_by_note[f"no pose, and so no position ({error})"].append(path)
            return None

    def _add_hotspots(
        self, capture: _Capture, path: Path, result: ThermalResult, celsius: np.ndarray, view: AerialView | None
    ) -> None:
        hotspots = result.scan.hotspots if result.scan else ()
        findings, anchors = [], []
        for hotspot in hotspots:
            level, description = rate_hotspot(hotspot, self._settings.fusion)
            findings.append(
                Finding(path, capture.index, capture.time_s, HEAT, level, description, hotspot.box, 0, hotspot.peak_c)
            )
            anchors.append(boxes.compute_center(hotspot.box) if hotspot.saturated else hotspot.peak_pixel)
        self._add_findings(findings, anchors, view)
        if view:
            self.fire_map.add_thermal(view, celsius, hotspots, capture.time_s)

    def _add_detections(
        self, capture: _Capture, path: Path, result: CameraResult, view: AerialView | None, is_mapped: bool
    ) -> None:
        findings, anchors = [], []
        for detection in result.detections:
            level, description = rate_detection(detection, self._settings.fusion)
            if level == Level.NONE:
                continue
            box, label = detection.box, detection.label
            findings.append(
                Finding(path, capture.index, capture.time_s, label, level, description, box, detection.score)
            )
            if view:
                anchors.append(boxes.compute_center(get_flame_base(view, box)))
                if is_mapped and label == FLAME and level.rank >= Level.WARNING.rank:
                    self.fire_map.add_flame(view, box, capture.time_s)
        self._add_findings(findings, anchors, view)

    def _add_findings(self, findings: list[Finding], anchors: list[Pixel], view: AerialView | None) -> None:
        """Store `findings`, each at the ground position of its pixel in `anchors`."""
        self.findings += findings
        if not (view and findings):
            return
        center_pixels = [boxes.compute_center(get_flame_base(view, finding.box)) for finding in findings]
        points, centers = np.split(self._ground.locate_pixels(view, np.array([*anchors, *center_pixels])), 2)
        for finding, point, center in zip(findings, points, np.where(np.isnan(centers), points, centers), strict=True):
            if math.isfinite(point[2]):
                coordinates = geodesy.offset_coordinates(view.coordinates, np.array([point, center])).tolist()
                finding.coordinates, finding.center = map(tuple, coordinates)
                finding.up_m = float(point[2] + ((view.altitude_m or 0) if view.height_m is None else view.height_m))
                finding.radius_m = view.compute_radius_m(finding.box, point)
        if np.isnan(points).any():
            self._paths_by_note["no position for a detection near or above the horizon"].append(findings[0].path)
