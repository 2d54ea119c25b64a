"""Sets up the CodeMode extension in Pi's own folder. Pi's settings are never touched."""

import json
import os
import sys
from pathlib import Path

from toolkit.errors import ToolkitError

EXTENSION = Path(__file__).parent / "pi" / "codemode" / "index.ts"

_MARK = "// Written by `toolkit pi install`. `toolkit pi uninstall` removes it.\n"
# It points into the package, so an upgrade needs no new install. Pi must still start once the package is gone.
_LOADER = """\
import { existsSync } from "node:fs";

const extension = %s;

export default async function (pi) {
  if (existsSync(extension)) return (await import(extension)).default(pi);
  pi.on("session_start", (_event, ctx) => {
    ctx.ui.notify("CodeMode is off: the toolkit has moved or is gone. Run `toolkit pi install` again.", "warning");
  });
}
"""


def folder() -> Path:
    agent = Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser().absolute()
    return agent / "extensions" / "toolkit-codemode"


def install() -> Path:
    """Records this interpreter and this package. Gives the folder that it wrote."""
    target = _own_folder()
    target.mkdir(parents=True, exist_ok=True)
    (target / "index.ts").write_text(_MARK + _LOADER % json.dumps(str(EXTENSION)))
    (target / "installation.json").write_text(json.dumps({"version": 1, "python": sys.executable}) + "\n")
    return target


def uninstall() -> bool:
    """Whether it was installed."""
    target = _own_folder()
    installed = (target / "index.ts").exists()
    for path in ("index.ts", "installation.json", "../../cache/toolkit-codemode-plans.json"):
        (target / path).unlink(missing_ok=True)
    if target.is_dir() and not any(target.iterdir()):
        target.rmdir()
    return installed


def _own_folder() -> Path:
    entry = folder() / "index.ts"
    if entry.exists() and not entry.read_bytes().startswith(_MARK.encode()):
        raise ToolkitError(f"Cannot change {entry}", "the toolkit did not write it", "Move it away, then try again.")
    return entry.parent
