"""Stop the project's orchestrator, which ends its Sessions and removes their containers.

Named Sessions are checkpointed first, and come back when their name is next used.
"""

import argparse

from toolkit.cli import options, results, terminal
from toolkit.locations import find_project
from toolkit.server import client

EXAMPLES = "toolkit stop"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    try:
        count = client.request(find_project(args.project), "stop", {}, results.notify, start=False)
    except client.NotRunning:
        terminal.status("No orchestrator is running for this project.")
    else:
        terminal.status(f"Stopped the orchestrator and {count} Session{'' if count == 1 else 's'}.")
