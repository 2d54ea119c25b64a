#!/usr/bin/env python3
"""Sets up .venv from the lock, then runs one task in it. Needs only Python 3.11 or later.

usage: python3 scripts/dev.py setup | demo | test [PYTEST ARGS] | lint | bench [ARGS]
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / "bin" / "python")
TASKS = {
    "setup": [PYTHON, "-m", "toolkit", "--version"],
    "demo": [PYTHON, "examples/first_cells.py"],
    "test": [PYTHON, "-m", "pytest"],
    "lint": ["sh", "scripts/lint"],
    "bench": [PYTHON, "-m", "benchmarks"],
}


def set_up() -> None:
    inputs = (ROOT / "requirements-dev.txt").read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    wanted = hashlib.sha256(inputs).hexdigest()
    stamp = VENV / "installed-from"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Installing the locked dependencies into .venv ...", file=sys.stderr)
    # The lock is complete. Left to resolve it again, pip 23 takes `name[extra]` for a package that is not pinned.
    install = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
    steps = [
        [*install, "--require-hashes", "-r", "requirements-dev.txt"],
        [*install, "--no-build-isolation", "--editable", "."],
    ]
    if not (VENV / "bin" / "pip").exists():
        steps.insert(0, [sys.executable, "-m", "venv", str(VENV)])
    for step in steps:
        if subprocess.run(step).returncode:
            sys.exit(f"Set-up failed at: {' '.join(step)}\nFix the cause shown above, then run this command again.")
    stamp.write_text(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this script runs before anything has checked the version
        sys.exit("The toolkit needs Python 3.11 or later. Run this script with a newer python3.")
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    os.chdir(ROOT)
    set_up()
    os.environ["PATH"] = f"{VENV / 'bin'}{os.pathsep}{os.environ['PATH']}"
    command = TASKS[sys.argv[1]] + sys.argv[2:]
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
