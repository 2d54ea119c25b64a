"""nixpkgs cannot be fetched where tests run, so Nix evaluates the flake against nixpkgs.nix, which builds nothing."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT, require
from toolkit.sandbox.launch import DENO_VERSION

TAGS = {
    "x86_64-linux": "manylinux.*x86_64",
    "aarch64-linux": "manylinux.*aarch64",
    "x86_64-darwin": "macosx.*x86_64",
    "aarch64-darwin": "macosx.*arm64",
}


@pytest.fixture
def nix(tmp_path):
    require(shutil.which("nix"), "Nix (scripts/test-tools)")

    def nix(*args):
        options = ["--extra-experimental-features", "nix-command flakes", "--offline", "--store", tmp_path / "nix"]
        options += ["--option", "flake-registry", tmp_path / "registry.json"]
        (tmp_path / "registry.json").write_text('{"version": 2, "flakes": []}')
        env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        done = subprocess.run(["nix", *options, *args, "--json"], capture_output=True, text=True, env=env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return nix


@pytest.fixture
def shells(nix, tmp_path):
    """Each system's shell, in which the package NAME is the folder store/NAME."""
    nixpkgs = f'import {Path(__file__).with_name("nixpkgs.nix")} "{tmp_path}/store"'
    outputs = f'(import {ROOT}/flake.nix).outputs {{ self = "{ROOT}"; nixpkgs = {nixpkgs}; }}'
    found = nix("eval", "--impure", "--expr", f"({outputs}).devShells")
    return {system: each["default"] for system, each in found.items()}


def deno_of(shell):
    [deno] = shell["derivations"]
    return deno


def test_nix_accepts_the_lock_as_it_is(nix, tmp_path):
    (tmp_path / "flake").mkdir()
    for name in ("flake.nix", "flake.lock"):
        shutil.copy(ROOT / name, tmp_path / "flake")
    found = nix("flake", "metadata", "--no-update-lock-file", f"path:{tmp_path}/flake")
    assert found["locks"] == json.loads((ROOT / "flake.lock").read_text())


def test_every_system_gets_the_programs_and_the_locked_deno(shells):
    version, hashes = re.search(r"^deno==(\S+)((?:.*\\\n)+.*)", (ROOT / "requirements.txt").read_text(), re.M).groups()
    assert set(shells) == set(TAGS)
    assert len({deno_of(shell)["src"]["sha256"] for shell in shells.values()}) == len(TAGS)
    for system, shell in shells.items():
        deno = deno_of(shell)
        assert deno["src"]["version"] == version == DENO_VERSION
        assert f"--hash=sha256:{deno['src']['sha256']}" in hashes
        assert re.fullmatch(TAGS[system], deno["src"]["platform"])
        assert any("autoPatchelfHook" in each for each in deno["nativeBuildInputs"]) == system.endswith("linux")
        names = {os.path.basename(each) for each in shell["packages"]}
        assert names == {"python313", "deno", "git", "tmux", "nodejs_22", "docker-client"}


@pytest.mark.timeout(400)
def test_the_shell_hook_gives_a_toolkit_that_runs_the_flakes_deno(shells, tmp_path, wheels, python313):
    shell, store = shells[f"{os.uname().machine}-linux"], tmp_path / "store"
    deno = deno_of(shell)
    wheel = wheels / "3.13" / "{pname}-{version}-{python}-none-{platform}.whl".format(**deno["src"])
    assert hashlib.sha256(wheel.read_bytes()).hexdigest() == deno["src"]["sha256"]
    phases = f"src={wheel} out={store}/deno; {deno['unpackPhase']}; {deno['installPhase']}"
    subprocess.run(["bash", "-ec", phases], cwd=tmp_path, check=True)
    (store / "python313").symlink_to(python313.parent.parent)

    env = {name: value for name, value in os.environ.items() if name.startswith("XDG_")}
    env |= {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels / "3.13"), "TOOLKIT_ISOLATION": "process"}
    env["PIP_NO_COMPILE"] = "0"  # pip reads this one as the value of `compile`.

    def develop(command):
        script = ["bash", "-ec", shell["shellHook"] + command]
        return subprocess.run(script, cwd=tmp_path, env=env, capture_output=True, text=True)

    first = develop("toolkit doctor")
    assert f"{DENO_VERSION}, with no permission granted" in first.stdout, first.stderr
    again = develop('readlink "$(command -v deno)"')
    assert (again.stdout, again.stderr) == (f"{store}/deno/bin/deno\n", "")
