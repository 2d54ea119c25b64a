"""A handshake-era MCP server on stdio that misbehaves on request. It needs no library, so it starts at once.

It appends each message that it gets to the file LOG. Its other variables are read where they are used.
"""

import json
import os
import sys
import time

NAMES = ["echo", "hang", "crash", "fail", "grow", "pid", "big", "environment"]
tools = [{"name": name, "inputSchema": {"type": "object"}} for name in NAMES]
tools[0]["annotations"] = {"readOnlyHint": True}
if "TOOLS" in os.environ:
    with open(os.environ["TOOLS"]) as file:
        tools = json.load(file)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value, **more):
    return {"content": [{"type": "text", "text": str(value)}], **more}


def call(name, arguments):
    if name == "crash":
        sys.exit(f"dying with {os.environ.get('SECRET')}")
    if name == "grow":
        tools.append({"name": "grown", "inputSchema": {"type": "object"}})
        send(method="notifications/tools/list_changed")
    return {
        "hang": lambda: None,
        "fail": lambda: text(f"no luck with {os.environ.get('SECRET')}", isError=True),
        "pid": lambda: text(os.getpid()),
        "big": lambda: text(arguments.get("text", "\ud83d") * arguments["times"]),
        "environment": lambda: text("", structuredContent={"env": dict(os.environ), "args": sys.argv[1:]}),
    }.get(name, lambda: text(name, structuredContent=arguments))()


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "scripted", "version": "1"},
        }
    if method == "tools/list":
        start, size = int(params.get("cursor", 0)), int(os.environ.get("PAGE", 3))
        following = 0 if "ENDLESS" in os.environ else start + size
        return {
            "tools": tools[start : start + size],
            **({"nextCursor": str(following)} if following < len(tools) else {}),
        }
    return call(params["name"], params.get("arguments", {}))


def main():
    parent = os.getppid()
    while "WAIT_FOR" in os.environ and not os.path.exists(os.environ["WAIT_FOR"]) and os.getppid() == parent:
        time.sleep(0.02)
    print("a banner that is not JSON", flush=True)
    for line in sys.stdin:
        with open(os.environ.get("LOG", os.devnull), "a") as log:
            log.write(line)
        message = json.loads(line)
        method, params = message["method"], message.get("params", {})
        if method == "notifications/cancelled":
            send(id=params["requestId"], result=text("a late reply"))
        elif method == "server/discover":
            if "INITIALIZE_FIRST" in os.environ:
                sys.exit("expected initialize")
            send(id=message["id"], error={"code": -32601, "message": "Method not found"})
        elif "reply" in params.get("arguments", {}):
            send(id=message["id"], **params["arguments"]["reply"])
        elif "id" in message and (result := answer(method, params)):
            send(id=message["id"], result=result)


if __name__ == "__main__":
    main()
