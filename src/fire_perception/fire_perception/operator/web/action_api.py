"""The API routes that change something: acknowledge, clear and mark as harmless. Each attempt is logged."""

import asyncio
import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from aiohttp import web
from pydantic import Field, field_validator

from fire_common.errors import FireError
from fire_common.io.images import encode_jpeg
from fire_common.settings import Settings
from fire_perception.fusion.state import IncidentState
from fire_perception.operator import overlay
from fire_perception.operator.harmless import HeatSourceProposal, Proposal, SuppressedRegion, create_proposals
from fire_perception.operator.history.entries import ActionEntry
from fire_perception.operator.history.history import OperatorHistory
from fire_perception.operator.state_cache import OperatorStateCache
from fire_perception.operator.web.payloads import build_json_response, read_json_object, validate_fields

_PROPOSAL_LIFETIME_S = 300.0
_MAX_PROPOSALS = 64
_PREVIEW_HEIGHT_PX = 360
_MAX_USER_AGENT_LENGTH = 200
_INCIDENT_PATH = r"/api/incidents/{id:[A-Za-z0-9_-]{1,64}}"


class GraphServices(Protocol):
    """The graph's services. Each method blocks, returns the service's message, and raises FireError on failure."""

    def acknowledge_incident(self, incident_id: str) -> str:
        """Acknowledge `incident_id`, which may be `all`."""

    def clear_incident(self, incident_id: str) -> str:
        """Clear `incident_id`, which may be `all`."""

    def add_heat_source(self, name: str, proposal: HeatSourceProposal) -> str:
        """Enroll the heat source of `proposal` as `name`."""

    def add_zone(self, name: str, region: SuppressedRegion, expires_in_s: float) -> str:
        """Add `region` as the zone `name`. It does not expire if `expires_in_s` is 0."""


class _HarmlessRequest(Settings):
    proposal: str = Field(default="", validate_default=True, min_length=1)
    name: str = Field(default="", validate_default=True, max_length=80)
    expires_in_s: float = Field(default=3600.0, ge=0, le=1e9)

    @field_validator("name")
    @classmethod
    def _validate_name(cls, name: str) -> str:
        name = " ".join(name.split())
        if not name or not name.isprintable():
            raise ValueError("it must be visible text")
        return name


class ActionApi:
    """Calls `services` for the client, and records each call in `history` and through `log_info`."""

    def __init__(
        self,
        cache: OperatorStateCache,
        history: OperatorHistory,
        services: GraphServices,
        log_info: Callable[[str], Any],
    ) -> None:
        self._cache, self._history, self._services, self._log_info = cache, history, services, log_info
        self._proposals: dict[str, tuple[float, Proposal]] = {}  # by id, with the time of creation
        self.routes = [
            web.post(f"{_INCIDENT_PATH}/acknowledge", self._acknowledge_incident),
            web.post(f"{_INCIDENT_PATH}/clear", self._clear_incident),
            web.post(f"{_INCIDENT_PATH}/proposals", self._create_proposals),
            web.post(f"{_INCIDENT_PATH}/harmless", self._mark_harmless),
            web.get(r"/api/proposals/{proposal}/{index:[0-9]}.jpg", self._get_preview),
        ]

    async def _acknowledge_incident(self, request: web.Request) -> web.Response:
        action = partial(self._services.acknowledge_incident, request.match_info["id"])
        return await self._perform_action(request, "acknowledge", action)

    async def _clear_incident(self, request: web.Request) -> web.Response:
        action = partial(self._services.clear_incident, request.match_info["id"])
        return await self._perform_action(request, "clear", action)

    async def _create_proposals(self, request: web.Request) -> web.Response:
        now_s = time.monotonic()
        try:
            proposals = create_proposals(self._find_open_incident(request), self._cache, now_s)
        except FireError as error:
            raise web.HTTPConflict(text=str(error)) from None
        proposals_by_id = {secrets.token_hex(8): proposal for proposal in proposals}
        self._proposals |= {proposal_id: (now_s, proposal) for proposal_id, proposal in proposals_by_id.items()}
        self._proposals = dict(list(self._proposals.items())[-_MAX_PROPOSALS:])
        return build_json_response({"proposals": [_encode_proposal(*item) for item in proposals_by_id.items()]})

    async def _get_preview(self, request: web.Request) -> web.Response:
        regions = self._find_proposal(request.match_info["proposal"]).regions[int(request.match_info["index"]) :]
        if not regions or not regions[0].box:
            raise web.HTTPNotFound(text="This proposal has no such preview.")
        return web.Response(body=await asyncio.to_thread(self._render_preview, regions[0]), content_type="image/jpeg")

    def _render_preview(self, region: SuppressedRegion) -> bytes:
        now_s = time.monotonic()
        snapshot, status = self._cache.get_sensor_snapshot(region.sensor, now_s), self._cache.get_status(now_s)
        return encode_jpeg(overlay.draw_sensor_snapshot(snapshot, status, _PREVIEW_HEIGHT_PX, region.box))

    async def _mark_harmless(self, request: web.Request) -> web.Response:
        fields = validate_fields(_HarmlessRequest, await read_json_object(request))
        proposal = self._find_proposal(fields.proposal)
        if proposal.incident != self._find_open_incident(request).incident:
            raise web.HTTPConflict(text="This proposal is for another incident.")
        return await self._perform_action(request, "harmless", partial(self._apply_proposal, proposal, fields))

    def _apply_proposal(self, proposal: Proposal, fields: _HarmlessRequest) -> str:
        """Apply `proposal`, clear its incident, and return a description of the changes, which an error also lists."""
        changes = []
        try:
            if isinstance(proposal, HeatSourceProposal):
                self._services.add_heat_source(fields.name, proposal)
                changes.append(f"Enrolled the heat source '{fields.name}'.")
            else:
                duration = f"for {fields.expires_in_s / 60:g} min" if fields.expires_in_s else "with no expiry"
                for index, region in enumerate(proposal.regions):
                    name = f"{fields.name} {index + 1}" if index else fields.name
                    self._services.add_zone(name, region, fields.expires_in_s)
                    changes.append(f"Added the zone '{name}' {duration}.")
            self._services.clear_incident(proposal.incident)
        except FireError as error:
            raise FireError(" ".join([*changes, "Then:", str(error)]) if changes else str(error)) from None
        return " ".join([*changes, "Stops alarming:", proposal.stops_alarming])

    def _find_open_incident(self, request: web.Request) -> IncidentState:
        for state in self._cache.get_status(time.monotonic()).incidents:
            if state.incident == request.match_info["id"]:
                return state
        raise web.HTTPNotFound(text="This incident is not open.")

    def _find_proposal(self, proposal_id: str) -> Proposal:
        created_s, proposal = self._proposals.get(proposal_id, (0.0, None))
        if proposal is None or time.monotonic() - created_s > _PROPOSAL_LIFETIME_S:
            raise web.HTTPConflict(text="This proposal has expired. Cancel, then mark the incident as harmless again.")
        return proposal

    async def _perform_action(self, request: web.Request, name: str, action: Callable[[], str]) -> web.Response:
        """Run `action` and log it on one thread, so that it is logged even if the client disconnects meanwhile."""
        incident_id, origin = request.match_info["id"], request.remote or "unknown"
        user_agent = request.headers.get("User-Agent", "")[:_MAX_USER_AGENT_LENGTH].encode(errors="replace").decode()

        def run_and_log() -> ActionEntry:
            request_time = time.time()
            try:
                success, message = True, action()
            except FireError as error:
                success, message = False, str(error)
            entry = ActionEntry(
                time=request_time,
                action=name,
                incident=incident_id,
                origin=origin,
                user_agent=user_agent,
                success=success,
                message=message,
            )
            self._history.record_action(entry)
            self._log_info(f"{name} {incident_id} from {origin} {'succeeded' if success else 'failed'}: {message}")
            return entry

        entry = await asyncio.to_thread(run_and_log)
        if not entry.success:
            raise web.HTTPConflict(text=entry.message)
        return build_json_response(entry.model_dump())


def _encode_proposal(proposal_id: str, proposal: Proposal) -> dict[str, Any]:
    return {
        "id": proposal_id,
        "kind": proposal.kind,
        "stops_alarming": proposal.stops_alarming,
        "still_alarms": proposal.still_alarms,
        "preview_urls": [
            f"api/proposals/{proposal_id}/{index}.jpg" for index, region in enumerate(proposal.regions) if region.box
        ],
    }
