"""Keeps the zones and assets of a running graph in a file, and removes zones when they expire."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from fire_common.assets import Asset
from fire_common.errors import FireError
from fire_common.io.files import write_atomically
from fire_common.settings import format_suggestion
from fire_perception.fusion.site.model import MAX_ENTRIES, Site, Zone, read_site

EntryKind = Literal["zones", "assets"]
READ_FAULT_PREFIX = "zones and assets are not applied"
_CLOCK_TOLERANCE_S = 60.0


class SiteStore:
    """The zones file at `path`. `on_change` is called with the site whenever it changes.

    A file that cannot be read is never overwritten: nothing applies and changes are rejected until it is repaired.
    """

    def __init__(self, path: Path, world_frame: str, on_change: Callable[[Site], None]) -> None:
        self.path, self.site = path, Site(world_frame=world_frame)
        self._on_change = on_change
        self._read_error = self._write_error = ""
        self._deadlines_s: dict[tuple[float, float], float] = {}  # on the monotonic clock, by validity interval
        self._load_site()

    @property
    def fault(self) -> str:
        """Why the file and the zones and assets in effect differ, or an empty string."""
        if self._read_error:
            return f"{READ_FAULT_PREFIX}: {self._read_error}. Repair, move or delete the file"
        return self._write_error and f"a change of the zones would not outlast a restart: {self._write_error}"

    def refresh(self) -> None:
        """Remove expired zones, and retry a failed read or write. Call this about once a second."""
        if self._read_error:
            self._load_site()
            return
        zones = tuple(zone for zone in self.site.zones if self.get_remaining_s(zone) != 0)
        if len(zones) < len(self.site.zones) or self._write_error:
            self.replace_zones(zones)

    def get_remaining_s(self, zone: Zone) -> float | None:
        """Return the seconds until `zone` expires, or None if it never does. No clock change extends a zone."""
        if zone.validity_utc_s is None:
            return None
        (start_s, end_s), utc_s, now_s = zone.validity_utc_s, time.time(), time.monotonic()
        # A clock that is earlier than the start, as after a boot without a real-time clock, leaves the age unknown.
        initial_s = end_s - utc_s if utc_s >= start_s - _CLOCK_TOLERANCE_S else 0.0
        deadline_s = self._deadlines_s.setdefault(zone.validity_utc_s, now_s + initial_s)
        return max(min(end_s - utc_s, deadline_s - now_s), 0.0)

    def add_entry(self, entry: Zone | Asset) -> None:
        """Store and apply `entry`. Raise FireError, changing nothing, if it cannot be stored."""
        kind: EntryKind = "zones" if isinstance(entry, Zone) else "assets"
        entries = self._get_entries(kind)
        if any(other.name == entry.name for other in entries):
            raise FireError(f"the name '{entry.name}' is already among the {kind}; remove that entry first")
        if len(entries) >= MAX_ENTRIES:
            raise FireError(f"there are already {MAX_ENTRIES} {kind}, which is the limit")
        self._commit_site(self.site.model_copy(update={kind: (*entries, entry)}))

    def remove_entry(self, kind: EntryKind, name: str) -> None:
        """Remove the entry `name` of `kind`. Raise FireError if there is none."""
        entries = self._get_entries(kind)
        remaining = tuple(entry for entry in entries if entry.name != name.strip())
        if len(remaining) == len(entries):
            suggestion = format_suggestion(name, (entry.name for entry in entries)) if entries else "There are none."
            raise FireError(f"'{name}' is not among the {kind}. {suggestion}")
        if kind == "zones":
            self.replace_zones(remaining)
        else:
            self._commit_site(self.site.model_copy(update={kind: remaining}))

    def replace_zones(self, zones: tuple[Zone, ...]) -> None:
        """Apply `zones` even if they cannot be stored, so that a full disk never prolongs suppression."""
        site = self.site.model_copy(update={"zones": zones})
        try:
            self._commit_site(site)
        except FireError as error:
            self._write_error = str(error)
            self._apply_site(site)

    def _get_entries(self, kind: EntryKind) -> tuple[Any, ...]:
        if self._read_error:
            raise FireError(self.fault)
        return self.site.zones if kind == "zones" else self.site.assets

    def _load_site(self) -> None:
        try:
            site = read_site(self.path, self.site.world_frame) if os.path.lexists(self.path) else self.site
        except FireError as error:
            self._read_error = str(error)
            return
        self._read_error = ""
        self._apply_site(site)
        self.refresh()

    def _commit_site(self, site: Site) -> None:
        write_atomically(self.path, site.model_dump_json(indent=2).encode())
        self._write_error = ""
        self._apply_site(site)

    def _apply_site(self, site: Site) -> None:
        self.site = site
        intervals = {zone.validity_utc_s for zone in site.zones}
        self._deadlines_s = {key: value for key, value in self._deadlines_s.items() if key in intervals}
        self._on_change(site)
