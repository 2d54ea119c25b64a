"""Let the project's toolkit.toml count, as it is now.

The file can start programs and allow writing, so read it first. Any later edit needs trust again.
"""

import argparse
import os

from toolkit.cli import options, terminal
from toolkit.errors import SettingsError
from toolkit.locations import find_project

EXAMPLES = """
toolkit trust
toolkit trust --revoke
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--revoke", action="store_true", help="stop trusting it")
    options.add_project(parser)


def run(args: argparse.Namespace) -> None:
    import shlex

    from toolkit.settings.files import named_file, parse_settings, read_file
    from toolkit.settings.masking import masked
    from toolkit.settings.trust import revoke, trust

    project = find_project(args.project)
    path = os.path.join(project, "toolkit.toml")
    if args.revoke:
        revoke(project)
        terminal.status(f"{path} is not trusted any more.")
        return
    if (content := read_file(path)) is None:
        raise SettingsError(f"Cannot trust {path}", "there is no such file", "`toolkit config set --local` makes one.")
    settings = parse_settings(content, path)
    trust(project, content, settings)

    lines = [f"Trusted {path}"]
    if settings.allow:
        lines.append(f"  allows {', '.join(settings.allow)}")
    if settings.isolation == "process":
        lines.append("  runs Cells without a container")
    for name, server in masked(settings.model_dump())["servers"].items():
        if server["enabled"]:
            words = [*(f"{variable}=..." for variable in server["env"]), server["command"], *server["args"]]
            lines.append(
                f"  {name} " + (f"connects to {server['url']}" if server["url"] else f"runs {shlex.join(words)}")
            )
    if named_file() not in (None, path):
        lines.append(f"While TOOLKIT_CONFIG is set, {named_file()} counts in its place.")
    terminal.status("\n".join(lines))
