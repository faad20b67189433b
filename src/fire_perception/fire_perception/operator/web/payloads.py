"""Parsing of API requests, and encoding of JSON responses."""

import json
from collections.abc import Mapping
from typing import Any

from aiohttp import web

from fire_common.errors import FireError
from fire_common.settings import SettingsT


def build_json_response(content: Any, status: int = 200) -> web.Response:
    """Return `content` as strict JSON, in which NaN and infinity are null."""
    return web.json_response(json.loads(json.dumps(content), parse_constant=lambda _: None), status=status)


def validate_fields(fields_type: type[SettingsT], values: Mapping[str, Any]) -> SettingsT:
    """Return `values` as a `fields_type`, or raise HTTP 400."""
    try:
        return fields_type.from_values(values)
    except FireError as error:
        raise web.HTTPBadRequest(text=str(error).encode(errors="replace").decode()) from None


async def read_json_object(request: web.Request) -> dict[str, Any]:
    """Return the JSON object in the body of `request`, or raise HTTP 400."""
    try:
        content = json.loads(await request.read())
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise web.HTTPBadRequest(text="The request body must be a JSON object.")
    return content
