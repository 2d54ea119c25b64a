"""Checks each HTTP request's Host, Origin and bearer token, and hands it to that token's own server."""

import hmac
import os
from collections.abc import Mapping

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


class Gate:
    def __init__(self, host: str, servers: Mapping[str, ASGIApp]) -> None:
        """`host` is the name that the server listens on, and `servers` has an application for each token."""
        names = [*_LOOPBACK, *os.environ.get("TOOLKIT_ALLOWED_HOSTS", "").replace(",", " ").split()]
        if host not in ("0.0.0.0", "[::]"):
            names.append(host)
        # Any port, since a container's is often published as another.
        hosts = [form for name in names for form in (name, f"{name}:*")]
        origins = [f"{scheme}://{each}" for each in hosts for scheme in ("http", "https")]
        self._security = TransportSecurityMiddleware(
            TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
        )
        self._servers = {token.encode(): server for token, server in servers.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (await self._route(Request(scope)))(scope, receive, send)

    async def _route(self, request: Request) -> ASGIApp:
        path = request.scope["path"]
        if path == "/healthz":
            return PlainTextResponse("ok\n")
        if refusal := await self._security.validate_request(request):
            advice = "TOOLKIT_ALLOWED_HOSTS lists the names that the server answers to."
            return PlainTextResponse(f"{bytes(refusal.body).decode()}. {advice}\n", refusal.status_code)
        if path not in ("/mcp", "/mcp/"):
            return PlainTextResponse("Not found. MCP is at /mcp.\n", 404)
        scheme, _, offered = request.headers.get("authorization", "").partition(" ")
        for token, server in self._servers.items():
            if hmac.compare_digest(offered.strip().encode(), token) and scheme.lower() == "bearer":
                return server
        advice = "Send `Authorization: Bearer TOKEN`. `toolkit config token` prints the token.\n"
        return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
