"""TLS to an engine, checked as the `docker` command checks it."""

import os
import socket
import ssl
from typing import Any

import docker.tls
import requests
import requests.adapters
import urllib3.connection

from toolkit.errors import SandboxError


class EngineTls(docker.tls.TLSConfig):
    """The ca.pem, cert.pem and key.pem that `folder` has. Without ca.pem, public authorities vouch for the engine."""

    def __init__(self, folder: str, *, verify: bool = True) -> None:
        ca, cert, key = (os.path.join(folder, f"{name}.pem") for name in ("ca", "cert", "key"))
        if os.path.exists(cert) != os.path.exists(key):
            why = "it has only one of cert.pem and key.pem"
            raise SandboxError(f"Cannot use the certificates in {folder}", why, "Add the other.")
        super().__init__((cert, key) if os.path.exists(cert) else None, ca if os.path.exists(ca) else None, verify)

    def configure_client(self, client: Any) -> None:
        super().configure_client(client)
        client.mount("https://", _Adapter(client.verify))


class _Adapter(requests.adapters.HTTPAdapter):
    def __init__(self, verify: bool | str) -> None:
        self._verify = verify
        super().__init__()

    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        # Python 3.13's default context is strict, and refuses the authority that Docker's own guide has users make.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = bool(self._verify)
        # A Session's stream can be silent for hours, and must still learn that the engine's machine has gone.
        sockets = [
            *urllib3.connection.HTTPConnection.default_socket_options,
            (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
            *[
                (socket.IPPROTO_TCP, getattr(socket, name), 15)
                for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")
                if hasattr(socket, name)
            ],
        ]
        super().init_poolmanager(*args, ssl_context=context, socket_options=sockets, **options)

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        # requests would let REQUESTS_CA_BUNDLE replace the engine's own authority.
        if isinstance(self._verify, str) or not self._verify:
            options["verify"] = self._verify
        return super().send(request, *args, **options)
