"""The console's HTTP server. It runs on its own thread, so no client delays an alarm."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiohttp import web

from fire_common.errors import FireError
from fire_common.health import SensorHealth
from fire_perception.operator.evidence.library import EvidenceLibrary
from fire_perception.operator.history.history import OperatorHistory
from fire_perception.operator.settings import OperatorSettings
from fire_perception.operator.state_cache import OperatorStateCache
from fire_perception.operator.web.access import TOKEN_VARIABLE, AccessPolicy, is_loopback_address, load_token
from fire_perception.operator.web.action_api import ActionApi, GraphServices
from fire_perception.operator.web.history_api import HistoryApi
from fire_perception.operator.web.live_api import LiveApi
from fire_perception.operator.web.payloads import build_json_response, read_json_object

_STATIC_DIRECTORY = Path(__file__).resolve().parent / "static"
_SESSION_PATH = "/api/session"
_DEFAULT_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_CLIENT_TIMEOUT_S = 2.0
_MIN_REQUEST_INTERVAL_S = 0.004  # with any number of clients, detection keeps most of the interpreter
_MAX_BODY_BYTES = 4096
_STOP_TIMEOUT_S = 0.2

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


@dataclass(frozen=True)
class ConsoleBackend:
    """The parts of the `operator` node that the console uses, from its own threads."""

    cache: OperatorStateCache
    history: OperatorHistory
    library: EvidenceLibrary
    services: GraphServices
    get_health: Callable[[], SensorHealth]
    log_info: Callable[[str], Any]


class ConsoleServer:
    """Serves the console at `url` until it is stopped. Raises FireError if it cannot listen, or lacks a token."""

    def __init__(self, backend: ConsoleBackend, settings: OperatorSettings) -> None:
        self._log_info = backend.log_info
        self._policy = AccessPolicy(load_token(settings.web_token_file))
        self.requires_token = self._policy.requires_token
        self._socket = _create_socket(settings.web_host, settings.web_port, has_token=self.requires_token)
        host, port = self._socket.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        self._executors = ThreadPoolExecutor(1, "console images"), ThreadPoolExecutor(1, "console files")
        self._live_api = LiveApi(
            backend.cache,
            backend.history,
            settings,
            backend.get_health,
            self._executors[0],
            requires_token=self.requires_token,
        )
        self._routes = [
            *self._live_api.routes,
            *HistoryApi(backend.history, backend.library, self._executors[1]).routes,
            *ActionApi(backend.cache, backend.history, backend.services, backend.log_info).routes,
            web.post(_SESSION_PATH, self._start_session),
            web.delete(_SESSION_PATH, self._end_session),
            web.get("/", _get_static_file),
            *(web.get(f"/{path.name}", _get_static_file) for path in _STATIC_DIRECTORY.iterdir()),
        ]
        self._rate_limit_lock, self._stop_event = asyncio.Lock(), asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[self._serve_requests()], daemon=True
        )
        self._thread.start()

    @property
    def has_clients(self) -> bool:
        """Whether a client has recently requested the status or a camera image."""
        return time.monotonic() - self._live_api.last_request_s < _CLIENT_TIMEOUT_S

    def stop(self) -> None:
        """Stop serving, and wait briefly for the requests in progress."""
        self._loop.call_soon_threadsafe(self._stop_event.set)
        self._thread.join(_STOP_TIMEOUT_S)

    async def _serve_requests(self) -> None:
        @web.middleware
        async def handle_request(request: web.Request, handler: Handler) -> web.StreamResponse:
            response = await self._handle_request(request, handler)
            for name, value in _DEFAULT_HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        application = web.Application(middlewares=[handle_request], client_max_size=_MAX_BODY_BYTES)
        application.add_routes(self._routes)
        # aiohttp would log a malformed request's header lines, which may contain the token.
        silent_logger = logging.Logger("console", logging.CRITICAL)
        runner = web.AppRunner(application, access_log=None, logger=silent_logger)
        await runner.setup()
        await web.SockSite(runner, self._socket).start()
        await self._stop_event.wait()
        await runner.cleanup()
        for executor in self._executors:
            executor.shutdown(wait=False)

    async def _handle_request(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Authorize `request` and call `handler`. Return any error as JSON."""
        async with self._rate_limit_lock:
            await asyncio.sleep(_MIN_REQUEST_INTERVAL_S)
        try:
            self._policy.check_host(request)
            route_handler = request.match_info.handler
            if route_handler is not _get_static_file:  # the static files contain no data, and include the sign-in form
                self._policy.check_same_origin(request)
                if route_handler not in (self._start_session, self._end_session):
                    self._policy.check_credentials(request)
            return await handler(request)
        except web.HTTPException as error:
            response = build_json_response({"error": error.text}, error.status)
            response.headers.update(
                {name: error.headers[name] for name in ("Allow", "WWW-Authenticate") if name in error.headers}
            )
            return response
        except Exception as error:
            if not self._stop_event.is_set():  # at exit, the interpreter's executors reject new work
                self._log_info(f"a console request failed: {type(error).__name__}: {error}")
            return build_json_response({"error": "The request failed; the operator node's log has the cause."}, 500)

    async def _start_session(self, request: web.Request) -> web.Response:
        response = build_json_response({})
        self._policy.start_session(str((await read_json_object(request)).get("token", "")), response)
        return response

    async def _end_session(self, _: web.Request) -> web.Response:
        response = build_json_response({})
        self._policy.end_session(response)
        return response


async def _get_static_file(request: web.Request) -> web.FileResponse:
    return web.FileResponse(_STATIC_DIRECTORY / (request.path.removeprefix("/") or "index.html"))


def _create_socket(host: str, port: int, *, has_token: bool) -> socket.socket:
    """Return a listening socket. Raise FireError if that fails, or if `host` is not loopback and there is no token."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = str(socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4][0])
        if not has_token and not is_loopback_address(address):
            raise FireError(f"web_host '{host}' requires an access token; set web_token_file or {TOKEN_VARIABLE}")
        return socket.create_server((address, port), family=family)
    except (OSError, ValueError) as error:
        raise FireError(f"cannot listen on {host}:{port}: {error}; set web_host or web_port") from None
