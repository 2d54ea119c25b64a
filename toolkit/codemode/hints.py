"""Makes a guest's error message say what to do next."""

import json
import re
from collections.abc import Collection

_INSTEAD = {
    "print": "Use console.log, or return the value",
    "setTimeout setInterval setImmediate clearTimeout clearInterval clearImmediate": (
        "Timers are withheld: use `await tools.sleep({ms})`"
    ),
    "fetch XMLHttpRequest WebSocket Request Response Headers": "Cells have no network: call a tool",
    "require module exports": "Cells cannot load modules: use `tools`",
    "process Bun fs path os __dirname __filename": "Cells cannot reach the machine: use `tools`",
    "Buffer": "Use Uint8Array, TextEncoder, TextDecoder, atob or btoa",
    "Worker WebAssembly": "It is withheld: use Promise.all to run tool calls at once",
    "window self global document": "Use `globalThis`",
    "performance": "Use Date.now()",
    "crypto": "It is withheld: use Math.random(), or call a tool",
    "AbortController": "It is withheld: give the Cell a timeout",
}
_BY_GLOBAL = {name: advice for names, advice in _INSTEAD.items() for name in names.split()}
_BY_MESSAGE = {
    r"TypeError: Deno\.\w+.* is not a ": "Deno has only `version`: use `tools`",
    r"EvalError: Code generation": "eval and Function are withheld: write the code in the Cell",
    r"RangeError: Array buffer allocation failed": "That is more memory than a Session has",
    r'TypeError: "" is not a function': "If the Cell is in a Markdown fence, put nothing outside the fence",
}
_NEW_SESSION = "This Cell started a new Session. To use an earlier Cell's variables, continue that Cell's Session"


def advice_for(message: str, tools: Collection[str] = (), *, is_first_cell: bool = False) -> str:
    """A sentence to follow the message, with its leading full stop, or nothing."""
    message = message.removeprefix("Unhandled rejection: ")[:300]
    if missing := re.match(r"ReferenceError: ([\w$]+) is not defined", message):
        advice = _tool_meant(missing[1], tools) or _BY_GLOBAL.get(missing[1]) or _NEW_SESSION * is_first_cell
    elif dotted := re.match(r"TypeError: tools\.(\w+)\.(\w+) is not a function", message):
        advice = _tool_meant(f"{dotted[1]}_{dotted[2]}", tools) or _tool_meant(dotted[1], tools)
    else:
        advice = next((text for start, text in _BY_MESSAGE.items() if re.match(start, message)), "")
    return advice and f". {advice}"


def for_syntax(message: str, source: bytes) -> str:
    """The same for a syntax error. JavaScript takes a statement that begins with a brace for a block."""
    ends_in_object = source.rstrip(b"; \t\r\n").endswith(b"}") and re.search(rb"(?:^|\n|; ?)\{", source)
    return ". To return an object, write `return {...}`" if "Expected ';'" in message and ends_in_object else ""


def _tool_meant(name: str, tools: Collection[str]) -> str:
    """For a tool without `tools.`, a server used as an object, or a hyphen that JavaScript took for a minus."""
    alike = (each for each in tools if each.startswith(f"{name}_") or name in each.split("-")[1:2])
    if tool := name if name in tools else next(alike, ""):
        access = f".{tool}" if tool.isidentifier() else f"[{json.dumps(tool)}]"
        return f"If you meant a tool, they are called like `await tools{access}({{...}})`"
    return ""


def without_internals(message: str) -> str:
    """V8 quotes the code that failed, which may be the rewriter's."""
    return re.sub(r"'?__cell\.open\(\.\.\.\)'?", "the value", message).replace(
        "the value is not a function or its return value is not iterable", "the value is not iterable"
    )
