import hashlib
import json
import os
import shutil
import subprocess

import pytest

from tests.shipping.tls_engine import TlsEngine, make_certificates
from tests.streams.repo import Repo
from tests.support import ROOT, eventually, require, run
from toolkit import CodeMode
from toolkit.errors import SandboxError
from toolkit.sandbox.engine import connect, engine_address


@pytest.fixture(autouse=True)
def no_other_engine(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("DOCKER_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    (tmp_path / "docker").mkdir()
    (tmp_path / "docker/config.json").write_text("{}")


@pytest.fixture
def engine(folder, monkeypatch):
    require(os.getuid() == 0 and shutil.which("dockerd") and shutil.which("openssl"), "root, dockerd and openssl")
    engine = TlsEngine(folder)
    engine.start()
    for name, value in engine.env.items():
        monkeypatch.setenv(name, value)
    yield engine
    engine.close()


def docker(*args):
    require(shutil.which("docker"), "the Docker client")
    subprocess.run(["docker", *args], check=True, capture_output=True)


def use_context(monkeypatch, name, endpoint):
    for variable in ("DOCKER_HOST", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
        monkeypatch.delenv(variable, raising=False)
    docker("context", "create", name, "--docker", endpoint)
    docker("context", "use", name)


@pytest.mark.timeout(400)
async def test_sessions_run_over_tls_and_the_orchestrator_outlives_the_engine(engine, tmp_path, monkeypatch):
    text = "é\0\n😀" + os.urandom(3 << 20).hex()

    def large() -> str:
        return text

    def digest(value: str) -> str:
        return hashlib.sha256(value.encode()).hexdigest()

    async with CodeMode(tools=[large, digest]) as codemode:
        script = "const text = (await tools.large({})).content[0].text; (await tools.digest({value: text})).content[0]"
        first = await codemode.execute(script)
        assert first.error is None
        assert first.data["text"] == digest(text)
        assert (await codemode.execute("text", session_id=first.session_id)).data == text

    def toolkit(*args):
        return json.loads(run("toolkit", *args, "--json", cwd=tmp_path).stdout)

    keys = engine.certificates
    files = f"ca={keys}/ca.pem,cert={keys}/cert.pem,key={keys}/key.pem"
    use_context(monkeypatch, "far", f"host={engine.address},{files}")
    try:
        facts = toolkit("doctor")["facts"]
        assert (facts["engine address"], facts["channel"]) == (engine.address, "attach stream")
        toolkit("exec", "--name", "slow", "--no-wait", "await tools.sleep({ms: 300000})")
        eventually(lambda: "sleep" in json.dumps(toolkit("transcript", "slow")) and connect().api.containers())
        [before] = toolkit("sessions")

        engine.stop()
        error = eventually(lambda: toolkit("result", "slow").get("error"))
        assert error["code"] == "runtime" and "the Docker engine" in error["message"]
        assert engine.address in toolkit("exec", "1")["error"]["message"]

        engine.start()
        assert toolkit("exec", "6 * 7")["data"] == 42
        assert {session["pid"] for session in toolkit("sessions")} == {before["pid"]}
    finally:
        run("toolkit", "stop", cwd=tmp_path)
    eventually(lambda: not connect().api.containers(all=True))


def test_the_engine_is_always_verified_against_its_own_authority(engine, tmp_path, monkeypatch, python313):
    other = make_certificates(tmp_path / "other")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(other / "ca.pem"))
    assert connect().ping()
    # Those that it needs of our packages are pure Python.
    packages = os.pathsep.join([str(ROOT), os.path.dirname(os.path.dirname(pytest.__file__))])
    ping = "from toolkit.sandbox.engine import connect; connect().ping()"
    subprocess.run([python313, "-B", "-c", ping], env=os.environ | {"PYTHONPATH": packages}, check=True)

    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(engine.certificates / "ca.pem"))
    monkeypatch.setenv("DOCKER_CERT_PATH", str(other))
    monkeypatch.delenv("DOCKER_TLS_VERIFY")
    with pytest.raises(SandboxError, match="certificate verify failed"):
        connect()

    monkeypatch.setenv("DOCKER_CERT_PATH", str(engine.certificates))
    monkeypatch.setenv("DOCKER_HOST", engine.address.replace("127.0.0.1", "localhost"))
    with pytest.raises(SandboxError, match="not valid for 'localhost'"):
        connect()

    monkeypatch.setenv("DOCKER_HOST", engine.address)
    monkeypatch.delenv("DOCKER_CERT_PATH")
    with pytest.raises(SandboxError, match="DOCKER_TLS_VERIFY"):
        connect()

    # The handshake gets as far as our missing certificate, so it was not plain HTTP.
    use_context(monkeypatch, "half", f"host={engine.address},ca={engine.certificates}/ca.pem")
    with pytest.raises(SandboxError) as refused:
        connect()
    assert "HTTPS server" not in str(refused.value) and "verify failed" not in str(refused.value)


@pytest.mark.parametrize(("present", "why"), [(None, "not a folder"), ("cert.pem", "only one of")])
def test_incomplete_certificates_are_named(monkeypatch, tmp_path, present, why):
    monkeypatch.setenv("DOCKER_HOST", "tcp://127.0.0.1:0")
    monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path / "keys"))
    if present:
        (tmp_path / "keys").mkdir()
        (tmp_path / "keys" / present).touch()
    with pytest.raises(SandboxError, match=why):
        connect()


def test_ssh_names_the_package_that_it_needs(monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", "ssh://127.0.0.1:0")
    with pytest.raises(SandboxError, match="needs the paramiko package"):
        connect()


def test_contexts_are_chosen_as_the_docker_command_chooses_them(monkeypatch, tmp_path):
    for name in ("named", "current"):
        use_context(monkeypatch, name, f"host=unix://{tmp_path}/{name}.sock")
    assert engine_address().endswith("/current.sock")
    monkeypatch.setenv("DOCKER_CONTEXT", "named")
    assert engine_address().endswith("/named.sock")
    for file in tmp_path.glob("docker/contexts/meta/*/meta.json"):
        file.write_text("{")
    with pytest.raises(SandboxError, match="'named': it cannot be read"):
        engine_address()
    monkeypatch.setenv("DOCKER_CONTEXT", "unknown")
    with pytest.raises(SandboxError, match="'unknown': it does not exist"):
        engine_address()
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/host.sock")
    assert engine_address().endswith("/host.sock")


def test_streams_refuse_a_remote_engine_before_they_make_anything(monkeypatch, tmp_path):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    repo = Repo(tmp_path / "project", workspace={})
    use_context(monkeypatch, "far", "host=tcp://127.0.0.1:0")
    done = run("codeless", "create", "a", cwd=repo.root)
    assert done.returncode == 1 and "a stream's volume is a folder on this machine" in done.stderr
    assert not repo.worktree().exists() and repo.git("branch", "--list", "stream/*") == ""
