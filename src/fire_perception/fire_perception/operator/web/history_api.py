"""The API routes of the history, the action log and the saved evidence."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from aiohttp import web
from pydantic import Field

from fire_common.settings import Settings
from fire_perception.operator.evidence.library import EvidenceLibrary
from fire_perception.operator.history.entries import HistoryEntry
from fire_perception.operator.history.history import OperatorHistory
from fire_perception.operator.web.payloads import build_json_response, validate_fields


class _PageQuery(Settings):
    offset: int = Field(default=0, ge=0)
    limit: int = Field(default=50, ge=1, le=200)


class _HistoryQuery(_PageQuery):
    level: Literal["warning", "alarm"] | None = None


class HistoryApi:
    """Reads the disk on `executor`, which must have one thread."""

    def __init__(self, history: OperatorHistory, library: EvidenceLibrary, executor: Executor) -> None:
        self._history, self._library, self._executor = history, library, executor
        self.routes = [
            web.get("/api/history", self._list_entries),
            web.get("/api/actions", self._list_actions),
            web.get("/api/incidents/{id}", self._get_entry),
            web.get("/api/incidents/{id}/snapshot.jpg", self._get_snapshot),
            web.get("/api/incidents/{id}/clip.mp4", self._get_clip),
        ]

    async def _list_entries(self, request: web.Request) -> web.Response:
        query = validate_fields(_HistoryQuery, request.query)
        entries = [entry for entry in self._history.list_entries() if query.level in (None, entry.peak_level)]
        page = await self._run_in_executor(self._encode_entries, entries[query.offset : query.offset + query.limit])
        return build_json_response({"total": len(entries), "entries": page})

    async def _list_actions(self, request: web.Request) -> web.Response:
        query, actions = validate_fields(_PageQuery, request.query), self._history.list_actions()
        page = [action.model_dump() for action in actions[query.offset : query.offset + query.limit]]
        return build_json_response({"total": len(actions), "entries": page})

    async def _get_entry(self, request: web.Request) -> web.Response:
        entry = self._find_entry(request)
        (fields,) = await self._run_in_executor(self._encode_entries, [entry])
        actions = [action.model_dump() for action in self._history.list_actions() if action.incident == entry.incident]
        return build_json_response(fields | {"actions": actions[::-1]})

    async def _get_snapshot(self, request: web.Request) -> web.FileResponse:
        files = await self._run_in_executor(self._library.find_files, self._find_entry(request).incident)
        return _build_file_response(files.snapshot_path, "snapshot")

    async def _get_clip(self, request: web.Request) -> web.FileResponse:
        clip_path = await self._run_in_executor(self._library.get_playable_clip, self._find_entry(request).incident)
        return _build_file_response(clip_path, "clip")

    def _find_entry(self, request: web.Request) -> HistoryEntry:
        if entry := self._history.get_entry(request.match_info["id"]):
            return entry
        raise web.HTTPNotFound(text="This incident is not in the history, which holds only warnings and alarms.")

    async def _run_in_executor(self, function: Any, argument: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function, argument)

    def _encode_entries(self, entries: Sequence[HistoryEntry]) -> list[dict[str, Any]]:
        encoded_entries = []
        for entry in entries:
            files, url = self._library.find_files(entry.incident), f"api/incidents/{quote(entry.incident, safe='')}"
            evidence_fields = {
                # The query changes the URL when a warning's snapshot is superseded by that of its alarm.
                "snapshot_url": files.snapshot_path and f"{url}/snapshot.jpg?v={files.snapshot_path.stat().st_size}",
                "clip_url": files.clip_path and f"{url}/clip.mp4",
                "clip_alarm_at_s": files.clip_alarm_at_s,
            }
            encoded_entries.append(entry.model_dump() | evidence_fields)
        return encoded_entries


def _build_file_response(path: Path | None, description: str) -> web.FileResponse:
    if path is None:
        raise web.HTTPNotFound(text=f"This incident has no {description}.")
    return web.FileResponse(path, headers={"Cache-Control": "private, no-cache"})
