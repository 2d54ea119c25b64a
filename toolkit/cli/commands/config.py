"""Show or change the settings.

Changes go to the global file, or with --local to the project's toolkit.toml. Running engines pick them up.
"""

import argparse
from typing import Any

from toolkit.cli import options, terminal
from toolkit.cli.main import examples
from toolkit.errors import SettingsError
from toolkit.locations import find_project

EXAMPLES = """
toolkit config show
toolkit config get max_sessions
toolkit config set allow write,edit --local
toolkit config set servers.git '{command = "uvx", args = ["mcp-server-git"]}'
toolkit config unset servers.git
toolkit config import .mcp.json
toolkit config token
"""


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, function: object, about: str, *arguments: str) -> argparse.ArgumentParser:
        own = examples("\n".join(line for line in EXAMPLES.splitlines() if line.startswith(f"toolkit config {name}")))
        each = actions.add_parser(name, help=about, description=about, epilog=own)
        each.formatter_class = parser.formatter_class
        each.set_defaults(action=function)
        for argument in arguments:
            each.add_argument(argument, metavar=argument.upper())
        options.add_project(each)
        return each

    for each in (
        action("show", _show, "Print the settings in force, with secrets hidden."),
        action("get", _get, "Print one setting.", "key"),
    ):
        options.add_json(each)
        each.add_argument("--reveal", action="store_true", help="print secrets too")
    for each in (
        action("set", _set, "Change one setting. VALUE is TOML, or plain text.", "key", "value"),
        action("unset", _unset, "Remove one setting or server.", "key"),
        action("import", _import, "Add the servers of an MCP client's `mcpServers` JSON.", "file"),
    ):
        each.add_argument("--local", action="store_true", help="change the project's toolkit.toml")
    action("token", _token, "Print the bearer token that `toolkit serve --http` accepts.")


def run(args: argparse.Namespace) -> None:
    args.action(args, find_project(args.project))


def _show(args: argparse.Namespace, project: str) -> None:
    import tomlkit

    values, files = _in_force(args, project)
    if args.json:
        return terminal.json_value(values)
    origin = "".join(f"# {terminal.printable(ascii(path)[1:-1])}\n" for path in files) or "# No file: the defaults\n"
    shown = {key: value for key, value in values.items() if value not in ({}, None)}  # TOML has no null.
    return terminal.data(origin + tomlkit.dumps(shown).rstrip())


def _get(args: argparse.Namespace, project: str) -> None:
    import tomlkit

    from toolkit.settings.editing import parse_key

    key = parse_key(args.key)
    value: Any = _in_force(args, project, defaults=len(key) > 2)[0]
    for name in key:
        if not isinstance(value, dict) or name not in value:
            raise SettingsError(f"There is no setting {args.key}", next_step="`toolkit config show` lists them.")
        value = value[name]
    if args.json:
        terminal.json_value(value)
    elif value is None:
        terminal.status(f"{args.key} is not set.")
    elif isinstance(value, dict):
        terminal.data(tomlkit.dumps(value).rstrip())
    elif isinstance(value, list):
        array = tomlkit.array()
        array.extend(value)
        terminal.data(array.as_string())
    else:
        terminal.data(value if isinstance(value, str) else tomlkit.item(value).as_string())


def _in_force(args: argparse.Namespace, project: str, defaults: bool = False) -> tuple[dict[str, Any], list[str]]:
    from toolkit.settings.loading import load
    from toolkit.settings.masking import masked

    loaded = load(project)
    for notice in loaded.notices:
        terminal.status(f"toolkit: {notice}")
    values = loaded.settings.model_dump()
    values["servers"] = {
        name: server.model_dump(exclude_defaults=not defaults) for name, server in loaded.settings.servers.items()
    }
    return values if args.reveal else masked(values), loaded.files


def _set(args: argparse.Namespace, project: str) -> None:
    from toolkit.settings.editing import editing, parse_key, set_value

    key, path = parse_key(args.key), _target(args, project)
    with editing(path, project) as document:
        set_value(document, key, args.value, path)
    terminal.status(f"Set {args.key} in {path}")
    _say_what_else_counts(project, path, key)


def _unset(args: argparse.Namespace, project: str) -> None:
    from toolkit.settings.editing import editing, parse_key, unset_value

    key, path = parse_key(args.key), _target(args, project)
    with editing(path, project) as document:
        unset_value(document, key, path)
    terminal.status(f"Removed {args.key} from {path}")
    _say_what_else_counts(project, path, key)


def _import(args: argparse.Namespace, project: str) -> None:
    from toolkit.settings.editing import editing
    from toolkit.settings.importing import add_servers, read_servers

    servers, path = read_servers(args.file, project), _target(args, project)
    with editing(path, project) as document:
        outcomes = list(add_servers(document, servers))
    terminal.status("\n".join([*outcomes, f"The servers are in {path}. `toolkit tools` lists their tools."]))
    _say_what_else_counts(project, path, ())


def _token(args: argparse.Namespace, project: str) -> None:
    from toolkit.server.http_tokens import bearer_tokens

    terminal.data(bearer_tokens(project)[0])


def _target(args: argparse.Namespace, project: str) -> str:
    from toolkit.settings.files import global_file, project_file

    return project_file(project) if args.local else global_file()


def _say_what_else_counts(project: str, changed: str, key: tuple[str, ...]) -> None:
    from toolkit.settings.files import parse_settings, read_file
    from toolkit.settings.loading import load

    try:
        loaded = load(project)
    except SettingsError as error:
        return terminal.status(f"toolkit: {error}")
    for notice in loaded.notices:
        terminal.status(f"toolkit: {notice}")
    if key and changed in loaded.files[:-1]:
        stronger = parse_settings(read_file(loaded.files[-1]) or b"", loaded.files[-1])
        if key[1] in stronger.servers if key[0] == "servers" and key[1:] else key[0] in stronger.model_fields_set:
            terminal.status(f"toolkit: In this project, {loaded.files[-1]} overrides it.")
    return None
