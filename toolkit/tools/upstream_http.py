"""The channel to an upstream MCP server that speaks streamable HTTP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from toolkit.errors import ToolkitError
from toolkit.settings.model import Server
from toolkit.tools.upstream_stdio import LARGEST_MESSAGE

_CONNECT_SECONDS = 30


class WebChannel:
    def __init__(self) -> None:
        self.refusal = ""
        """Why the latest request was refused, if it was. The `mcp` client reports every HTTP status alike."""

    @asynccontextmanager
    async def open(self, server: Server) -> AsyncIterator[Any]:
        if not server.url.lower().startswith(("http://", "https://")):
            raise ToolkitError("its `url` does not begin with http:// or https://")
        for name, value in server.headers.items():
            # The HTTP library's own message would quote the value.
            if not (value.isascii() and value.isprintable()) or value != value.strip():
                raise ToolkitError(f"its header {name} has a line break, an outer space or a character beyond ASCII")
        async with (
            httpx2.AsyncClient(
                headers=server.headers,
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                event_hooks={"response": [self._note_refusal]},
            ) as client,
            streamable_http_client(
                server.url, http_client=client, max_sse_event_size=LARGEST_MESSAGE, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    async def _note_refusal(self, response: httpx2.Response) -> None:
        if response.request.method != "POST":
            return
        status = response.status_code
        if status == 401 and "authorization" not in response.request.headers:
            self.refusal = (
                "it demands a sign-in (HTTP 401), and the toolkit does not do OAuth. Put a token in its `headers`, "
                'as in Authorization = "Bearer ${TOKEN}", or run it through a stdio proxy that signs in'
            )
        elif status in (401, 403):
            self.refusal = (
                f"it refused access (HTTP {status}). Check the token in its `headers`: the toolkit does not do OAuth"
            )
        elif status in (404, 405):
            self.refusal = f"it answered HTTP {status}. Check that its `url` speaks streamable HTTP, not the older SSE"
        else:
            self.refusal = f"it answered HTTP {status}" if status > 405 else ""
