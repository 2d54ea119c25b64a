"""A stand-in for the `herdr` program, version 0.8.2. Its panes are those of a private tmux server.

So shells, typing and Pi are real. HERDR_STAND_IN names a folder with that server's socket, and gets a log of replies.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(os.environ["HERDR_STAND_IN"])


class Refusal(Exception):
    pass


def tmux(*args):
    done = subprocess.run(["tmux", "-S", FOLDER / "tmux", *args], capture_output=True, text=True)
    if done.returncode:
        raise Refusal("pane_not_found", done.stderr.strip())
    return done.stdout.rstrip("\n")


def panes():
    fields = ["pane_id", "window_id", "pane_left", "pane_top", "pane_width", "pane_height", "pane_pid"]
    fields += ["pane_current_command", "pane_current_path", "@name", "@status", "@worktree"]
    rows = tmux("list-panes", "-a", "-F", "\t".join(f"#{{{field}}}" for field in fields)).split("\n")
    return {row.split("\t")[0]: dict(zip(fields, row.split("\t"), strict=True)) for row in rows}


def pane_info(pane):
    window = panes()[pane]["window_id"]
    where = {"pane_id": pane, "terminal_id": pane, "workspace_id": window, "tab_id": window}
    return where | {"focused": False, "agent_status": "unknown", "revision": 1}


def workspace_info(window):
    counts = {"number": 1, "pane_count": 1, "tab_count": 1, "focused": False, "agent_status": "unknown"}
    return {"workspace_id": window, "label": window, "active_tab_id": window} | counts


def agent_info(target):
    for pane, found in panes().items():
        if found["pane_current_command"] in ("pi", "node") and target in (pane, found["@name"]):
            state = {"agent": "pi", "agent_status": found["@status"] or "idle"}
            return pane_info(pane) | state | ({"name": found["@name"]} if found["@name"] else {})
    raise Refusal("agent_not_found", f"no agent {target}")


def new_pane(*args):
    return tmux(*args, "-d", "-P", "-F", "#{pane_id}", "HERDR_ENV=1 HERDR_PANE_ID=$TMUX_PANE exec sh")


def enter(pane, text):
    tmux("send-keys", "-t", pane, "-l", text)
    tmux("send-keys", "-t", pane, "Enter")


def set_name(pane, name):
    if not re.fullmatch("[a-z][a-z0-9_-]{0,31}", name):
        raise Refusal("invalid_agent_name", name)
    tmux("set-option", "-p", "-t", pane, "@name", name)


def worktree_open(args):
    known = [pane for pane, found in panes().items() if found["@worktree"] == args.path]
    pane = known[0] if known else new_pane("new-window", "-n", args.label, "-c", args.path)
    tmux("set-option", "-p", "-t", pane, "@worktree", args.path)
    workspace = workspace_info(panes()[pane]["window_id"])
    flags = {"is_bare": False, "is_detached": False, "is_prunable": False, "is_linked_worktree": True}
    return {
        "type": "worktree_opened",
        "workspace": workspace,
        "tab": workspace | {"tab_id": workspace["workspace_id"]},
        "root_pane": pane_info(pane),
        "worktree": {"path": args.path, "label": args.label} | flags,
        "already_open": bool(known),
    }


def workspace_focus(args):
    tmux("select-window", "-t", args.words[0])
    return {"type": "workspace_info", "workspace": workspace_info(args.words[0])}


def pane_split(args):
    return {"type": "pane_info", "pane": pane_info(new_pane("split-window", "-h", "-t", args.pane, "-c", args.cwd))}


def pane_layout(args):
    window = panes()[args.pane]["window_id"]
    keys = {"x": "pane_left", "y": "pane_top", "width": "pane_width", "height": "pane_height"}
    listed = [
        {"pane_id": pane, "focused": False, "rect": {key: int(found[field]) for key, field in keys.items()}}
        for pane, found in panes().items()
        if found["window_id"] == window
    ]
    layout = {"workspace_id": window, "tab_id": window, "zoomed": False, "focused_pane_id": args.pane, "splits": []}
    return {"type": "pane_layout", "layout": layout | {"area": listed[0]["rect"], "panes": listed}}


def pane_process_info(args):
    found = panes()[args.pane]
    shell, name = int(found["pane_pid"]), found["pane_current_command"]
    process = {"pid": shell if name == "sh" else shell + 1, "name": name, "cwd": found["pane_current_path"]}
    info = {"pane_id": args.pane, "shell_pid": shell, "foreground_processes": [process]}
    return {"type": "pane_process_info", "process_info": info}


def pane_run(args):
    enter(args.words[0], " ".join(args.words[1:]))


def agent_start(args):
    if panes()[args.pane]["pane_current_command"] != "sh":
        raise Refusal("agent_pane_busy", "the pane is not at its shell prompt")
    if not 3000 < args.timeout <= 300_000:
        raise Refusal("invalid_timeout", str(args.timeout))
    set_name(args.pane, args.words[0])
    argv = [args.kind, *args.rest]
    enter(args.pane, f"clear; {shlex.join(argv)}")
    deadline = time.monotonic() + args.timeout / 1000
    while tmux("display-message", "-p", "-t", args.pane, "#{alternate_on}") != "1" or not is_drawn(args.pane):
        if time.monotonic() > deadline:
            raise Refusal("timeout", "the agent did not become ready")
        time.sleep(0.05)
    return {"type": "agent_started", "agent": agent_info(args.pane), "argv": argv}


def is_drawn(pane):
    return bool(re.search("(planner|implementer), (contained|on the host)", tmux("capture-pane", "-p", "-t", pane)))


def agent_get(args):
    return {"type": "agent_info", "agent": agent_info(args.words[0])}


def agent_rename(args):
    pane = agent_info(args.words[0])["pane_id"]
    set_name(pane, args.words[1])
    return {"type": "agent_info", "agent": agent_info(pane)}


def agent_prompt(args):
    agent = agent_info(args.words[0])
    enter(agent["pane_id"], args.words[1])
    return {"type": "agent_prompted", "agent": agent}


def main(argv):
    parser = argparse.ArgumentParser()
    parser.add_argument("words", nargs="*")
    for option in ("path", "label", "pane", "direction", "ratio", "cwd", "kind"):
        parser.add_argument(f"--{option}")
    parser.add_argument("--timeout", type=int, default=30_000)
    parser.add_argument("--no-focus", action="store_true")
    end = argv.index("--") if "--" in argv else len(argv)
    args = parser.parse_args(argv[2:end], argparse.Namespace(rest=argv[end + 1 :]))
    try:
        reply = {"id": "cli", "result": globals()["_".join(argv[:2]).replace("-", "_")](args)}
    except Refusal as refusal:
        reply = {"id": "cli", "error": dict(zip(["code", "message"], refusal.args, strict=True))}
    with (FOLDER / "herdr.jsonl").open("a") as log:
        log.write(json.dumps({"argv": argv, "reply": reply}) + "\n")
    if "error" in reply:
        sys.exit(json.dumps(reply))
    if reply["result"]:
        print(json.dumps(reply))


if __name__ == "__main__":
    main(sys.argv[1:])
