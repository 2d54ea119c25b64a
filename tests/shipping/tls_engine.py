"""A second private engine, which answers only TLS on loopback, and only to a client with a certificate."""

import secrets
import socket
import subprocess

from tests.support import eventually


def make_certificates(folder):
    """As Docker's guide makes them: the authority names no key usage, which strict checking refuses."""
    folder.mkdir()

    def openssl(command):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)

    new = "req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    openssl(f"{new} -x509 -subj /CN=authority -keyout ca-key.pem -out ca.pem")
    for prefix, extension in [("server-", "subjectAltName=IP:127.0.0.1"), ("", "extendedKeyUsage=clientAuth")]:
        (folder / "extensions").write_text(extension)
        openssl(f"{new} -subj /CN={prefix}holder -keyout {prefix}key.pem -out request")
        openssl(f"x509 -req -in request -CA ca.pem -CAkey ca-key.pem -extfile extensions -out {prefix}cert.pem")
    return folder


class TlsEngine:
    def __init__(self, folder):
        self._folder = folder
        self._namespace = secrets.token_hex(8)  # Not the folder's name: containerd refuses an `_` at its end.
        self.certificates = make_certificates(folder / "certificates")
        # Bound but not listening, with SO_REUSEADDR as the engine's own socket has: nobody else is given the port.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.address = f"tcp://127.0.0.1:{self._reservation.getsockname()[1]}"
        self.env = {"DOCKER_HOST": self.address, "DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": str(self.certificates)}
        (folder / "daemon.json").write_text("{}")

    def start(self):
        folder, keys = self._folder, self.certificates
        options = f"""
            --config-file {folder}/daemon.json --data-root {folder}/data --exec-root {folder}/run --pidfile {folder}/pid
            --host {self.address} --tlsverify --tlscacert {keys}/ca.pem
            --tlscert {keys}/server-cert.pem --tlskey {keys}/server-key.pem
            --bridge=none --iptables=false --ip-forward=false --ip-masq=false --cgroup-parent=toolkit-test-tls
            --containerd-namespace={self._namespace} --containerd-plugins-namespace={self._namespace}-plugins
            --shutdown-timeout=1
        """
        with open(folder / "log", "w") as log:
            # Its mounts go with its mount namespace.
            command = ["unshare", "--mount", "dockerd", *options.split()]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        eventually(lambda: "API listen on" in (folder / "log").read_text() or self._process.poll() is not None, 90)
        assert self._process.poll() is None, (folder / "log").read_text()

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def close(self):
        self.stop()
        self._reservation.close()
