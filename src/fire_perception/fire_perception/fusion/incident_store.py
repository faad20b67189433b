"""Stores open incidents on disk, so that they and their acknowledgements persist across a restart."""

import contextlib
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from fire_common.errors import FireError
from fire_common.io.files import read_bytes, write_atomically
from fire_common.paths import get_state_path
from fire_perception.fusion.state import Level
from fire_perception.fusion.tracking.incident import SavedIncident

_MIN_FREE_BYTES = 4 << 20
_MAX_FILE_MIB = 64
_MAX_FILE_COUNT = 10


class _IncidentFile(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    format_version: Literal[1, 2] = 2  # 2 adds fields that have defaults
    time_s: float  # on the clock of the incidents
    utc_s: float
    incidents: list[SavedIncident]

    @model_validator(mode="after")
    def _validate_incidents(self) -> "_IncidentFile":
        for state in (saved.state for saved in self.incidents):
            if state.level not in (Level.WARNING, Level.ALARM) or len(state.position_covariance or ()) not in (0, 9):
                raise ValueError(f"incident {state.incident} has an invalid level or position_covariance")
            if not abs(self.time_s) + abs(self.utc_s) + abs(state.first_seen_s) + abs(state.last_seen_s) < 1e11:
                raise ValueError(f"incident {state.incident} has a time that is out of range")
        return self


class IncidentStore:
    """The JSON file of the open incidents of the graph in `namespace`.

    A file that cannot be read is never changed. The store continues in `incidents.1.json`, and so on, and merges
    the files once they can be read, for example after a return to the release that wrote them.
    """

    def __init__(self, namespace: str) -> None:
        self.path: Path = get_state_path("incidents", namespace, "json")
        self.write_error = ""  # empty if the last write succeeded
        self._paths = [self.path, *(self.path.with_suffix(f".{index}.json") for index in range(1, _MAX_FILE_COUNT))]
        self._loaded_paths: list[Path] = []
        self._read_errors: dict[Path, str] = {}

    def load(self) -> list[SavedIncident]:
        """Return the saved incidents, with times relative to now. `get_fault` reports any unreadable file."""
        files, self._read_errors = {}, {}
        for path in filter(os.path.lexists, self._paths):
            try:
                files[path] = _IncidentFile.model_validate_json(read_bytes(path, _MAX_FILE_MIB))
            except ValidationError:
                self._read_errors[path] = f"{path} is corrupt or from a later release"
            except FireError as error:
                self._read_errors[path] = str(error)
        self._loaded_paths, incidents = list(files), {}
        for contents in sorted(files.values(), key=lambda contents: contents.utc_s):
            offset_s = contents.time_s + max(time.time() - contents.utc_s, 0)
            for saved in contents.incidents:
                times = {name: getattr(saved.state, name) - offset_s for name in ("first_seen_s", "last_seen_s")}
                incidents[saved.state.incident] = replace(saved, state=replace(saved.state, **times))
        return list(incidents.values())

    def save(self, snapshot: tuple[list[SavedIncident], float]) -> None:
        """Write `snapshot`, the incidents and the time on their clock. Block, and set `write_error` on failure."""
        incidents, time_s = snapshot
        contents = _IncidentFile(time_s=time_s, utc_s=time.time(), incidents=incidents)
        try:
            output_path = next((path for path in self._paths if path not in self._read_errors), None)
            if output_path is None:
                raise FireError(f"there are {_MAX_FILE_COUNT} unreadable incident files")
            write_atomically(output_path, contents.model_dump_json().encode())
            for path in set(self._loaded_paths) - {output_path}:
                path.unlink(missing_ok=True)
            self._loaded_paths, self.write_error = [], ""
        except (FireError, OSError) as error:
            self.write_error = f"incidents would not outlast a restart: {error}"

    def get_fault(self) -> str:
        """Return why incidents were not restored or may not be saved, or an empty string."""
        faults = [
            f"saved incidents were not restored: {error}. Check the site for fire, then move or delete the file"
            for path, error in self._read_errors.items()
            if os.path.lexists(path)
        ]
        write_fault = self.write_error
        with contextlib.suppress(OSError):
            if shutil.disk_usage(self.path.parent).free < _MIN_FREE_BYTES:
                write_fault = f"the disk of {self.path.parent} is full, so incidents and evidence may not be saved"
        return "; ".join(filter(None, (*faults, write_fault)))
