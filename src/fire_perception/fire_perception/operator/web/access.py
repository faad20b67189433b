"""Access control: the token, and the checks that keep other web sites from using an operator's browser."""

import hmac
import ipaddress
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web

from fire_common.errors import FireError
from fire_common.io.files import read_bytes

TOKEN_VARIABLE = "FIRE_WEB_TOKEN"
_MIN_TOKEN_LENGTH, _MAX_TOKEN_LENGTH = 16, 256
_TOKEN_PATTERN = re.compile(f"[!-~]{{{_MIN_TOKEN_LENGTH},{_MAX_TOKEN_LENGTH}}}")
_SESSION_LIFETIME_S = 400 * 86400  # the longest that browsers allow, so that a wall display stays signed in


def load_token(token_file: str) -> str:
    """Return the token in `token_file`, or else in the environment; empty if neither is set. Errors never quote it."""
    if token_file:
        source = f"web_token_file '{token_file}'"
        token = read_bytes(Path(token_file).expanduser(), max_mib=1).decode("utf-8-sig", "replace").strip()
    elif token := os.environ.get(TOKEN_VARIABLE, "").strip():
        source = TOKEN_VARIABLE
    else:
        return ""
    if not _TOKEN_PATTERN.fullmatch(token):
        raise FireError(
            f"{source} must contain only the token: {_MIN_TOKEN_LENGTH} to {_MAX_TOKEN_LENGTH} ASCII characters "
            "without spaces, such as the output of `openssl rand -hex 16`"
        )
    return token


def is_loopback_address(address: str) -> bool:
    """Return whether `address` is a literal loopback IP address."""
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


class AccessPolicy:
    """Authorizes requests. An empty `token` is only valid for a server that listens on loopback."""

    def __init__(self, token: str) -> None:
        self.requires_token = bool(token)
        self._token = token
        # Derived from the token, so that a session survives a restart and ends when the token is changed.
        self._session_key = hmac.new(token.encode(), b"session", "sha256").hexdigest()
        # Browsers share cookies among a host's ports, so consoles with different tokens need different names.
        self._cookie_name = f"fire_session_{hmac.new(token.encode(), b'cookie name', 'sha256').hexdigest()[:8]}"

    def check_host(self, request: web.Request) -> None:
        """Without a token, raise HTTP 403 unless `request` names this machine, on any port, as through a tunnel.

        With DNS rebinding, another site's name resolves to 127.0.0.1, but the browser still sends that name.
        """
        if self.requires_token:
            return
        try:
            hostname = urlsplit(f"//{request.headers.get('Host', '')}").hostname or ""
        except ValueError:
            hostname = ""
        if hostname != "localhost" and not is_loopback_address(hostname):
            raise web.HTTPForbidden(text="Without an access token, the Host header must be localhost or 127.0.0.1.")

    def check_same_origin(self, request: web.Request) -> None:
        """Raise an HTTP error if a browser sent `request` for another site, or if it has the content type of a form."""
        origin = request.headers.get("Origin")
        has_foreign_origin = origin is not None and origin.partition("://")[2] != request.headers.get("Host")
        if has_foreign_origin or request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
            raise web.HTTPForbidden(text="Requests from another origin are rejected.")
        if request.method not in ("GET", "HEAD") and request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Content-Type must be application/json.")

    def check_credentials(self, request: web.Request) -> None:
        """Raise HTTP 401 if a token is required and `request` has neither it nor a session cookie."""
        if not self.requires_token or _compare_secret(request.cookies.get(self._cookie_name, ""), self._session_key):
            return
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        self._check_token(token.strip() if scheme.lower() == "bearer" else "")

    def start_session(self, token: str, response: web.Response) -> None:
        """Set the session cookie on `response`. Raise HTTP 401 if `token` is wrong."""
        self._check_token(token)
        response.set_cookie(
            self._cookie_name, self._session_key, max_age=_SESSION_LIFETIME_S, httponly=True, samesite="Strict"
        )

    def end_session(self, response: web.Response) -> None:
        """Delete the session cookie through `response`."""
        response.del_cookie(self._cookie_name)

    def _check_token(self, token: str) -> None:
        if not _compare_secret(token, self._token):
            raise web.HTTPUnauthorized(
                text="The access token is missing or wrong.", headers={"WWW-Authenticate": "Bearer"}
            )


def _compare_secret(candidate: str, secret: str) -> bool:
    return candidate.isascii() and hmac.compare_digest(candidate, secret)
