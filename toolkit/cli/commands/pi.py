"""Add CodeMode to Pi, or remove it.

`install` writes one folder among Pi's global extensions, which points at this installation of the toolkit.
"""

import argparse

from toolkit.cli import terminal

EXAMPLES = """
toolkit pi install
toolkit pi uninstall
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["install", "uninstall"])


def run(args: argparse.Namespace) -> None:
    import shutil

    from toolkit.agents import pi_install

    if args.action == "uninstall":
        terminal.status("Removed CodeMode from Pi." if pi_install.uninstall() else "CodeMode is not installed in Pi.")
        return
    terminal.status(f"Installed CodeMode in {pi_install.install()}")
    if shutil.which("pi"):
        terminal.status("Start Pi, or type /reload in one that is running.")
    else:
        terminal.status("Pi is not on PATH. Install it with: npm install -g @earendil-works/pi-coding-agent")
