"""Installs into a clean environment, as a user who is not root and cannot lean on the checkout."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.shipping.user import UID
from tests.support import require
from toolkit import __version__


def build_wheel(checkout):
    """By way of the source archive, as release tools do."""
    build = [sys.executable, "-m", "hatchling", "build", "-d", checkout.parent / "dist", "-t"]
    subprocess.run([*build, "sdist"], cwd=checkout, check=True, capture_output=True)
    shutil.unpack_archive(next(checkout.parent.glob("dist/*.tar.gz")), checkout.parent / "sdist")
    subprocess.run([*build, "wheel"], cwd=next(checkout.parent.glob("sdist/*")), check=True, capture_output=True)
    return next(checkout.parent.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_of_the_package_and_its_images(checkout):
    sources = {
        prefix + str(path.relative_to(checkout))
        for prefix, top in [("", "toolkit"), ("toolkit/", "images")]
        for path in (checkout / top).rglob("*")
        if path.is_file()
    }
    packaged = {name for name in zipfile.ZipFile(build_wheel(checkout)).namelist() if ".dist-info/" not in name}
    assert packaged == sources
    assert {Path(name).suffix for name in packaged} >= {".py", ".ts", ".md", ".typed", ""}


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("source", "version"), [("wheel", "3.11"), ("git", "3.13")])
def test_an_install_runs_cells_mcp_and_a_stream(source, version, user, checkout, wheels, python313, base_image):
    python = python313 if version == "3.13" else Path("/usr/bin/python3.11")
    require(python.exists(), "Debian's Python 3.11")
    if source == "wheel":
        wanted = build_wheel(checkout)
    else:
        user.own(checkout)
        user.cwd = checkout
        user.commit_all()
        user.cwd, wanted = user.home, f"git+file://{checkout}"
    user.run(python, "-m", "venv", "venv")
    user.run("venv/bin/pip", "install", "--no-compile", "--no-index", "--find-links", wheels / version, wanted)
    shutil.rmtree(checkout)
    user.env |= {"PATH": f"{user.home}/venv/bin:/usr/bin:/bin", "TOOLKIT_WORKSPACE_BASE_IMAGE": base_image}
    project = user.enter_new_project()

    assert user.run("toolkit", "--version") == f"toolkit {__version__}"
    assert "codeless" in user.run("toolkit", "completion", "bash")  # It imports every command.
    assert json.loads(user.run("toolkit", "doctor", "--json"))["facts"]["user"] == "65534:65534"
    assert ask_mcp(user, "(await tools.read({path: 'note.txt'})).content[0].text")["data"] == "hello\n"

    user.run("codeless", "init")
    user.finish_init()
    user.run("codeless", "create", "example")
    try:
        user.run("toolkit", "exec", "--stream", "example", "await tools.bash({command: 'id -u > made.txt'})")
    finally:
        user.run("toolkit", "stop")
    user.run("codeless", "commit", "example", "-m", "Make a file")
    user.run("codeless", "land", "example")
    assert (project / "made.txt").read_text() == f"{UID}\n"
    assert user.files_of_others() == []


def ask_mcp(user, script):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with user.start("toolkit", "mcp") as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message:
                return next(reply for reply in map(json.loads, server.stdout) if "id" in reply)["result"]
            return None

        send(id=1, method="initialize", params=hello)
        send(method="notifications/initialized")
        result = send(id=2, method="tools/call", params={"name": "codemode_execute", "arguments": {"script": script}})
        server.communicate()
    return json.loads(result["content"][0]["text"])
