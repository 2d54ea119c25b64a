"""Delete a stream's container, volume, worktree and branch. Its journal and changes stay."""

import argparse

from toolkit.cli import options, terminal
from toolkit.errors import ToolkitError

EXAMPLES = """
codeless remove search
codeless remove search --force
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slug", metavar="SLUG", help="the stream")
    parser.add_argument("--force", action="store_true", help="also discard unlanded commits and changed files")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    from toolkit.agents.presence import forget_roles, is_running
    from toolkit.streams.removal import remove
    from toolkit.streams.stream import Stream

    stream = Stream.find(args.slug, args.project)
    if not args.force and is_running(stream, "planner"):
        raise ToolkitError(f"Cannot remove {stream.slug}", "its planner is running", "Quit it, or use --force.")
    remove(stream, args.force, terminal.status)
    forget_roles(stream)
    terminal.data(f"Removed {stream.slug}. Its journal is still in {stream.documents}")
