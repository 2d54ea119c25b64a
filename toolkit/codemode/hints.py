"""Makes a guest's error message say what to do next."""

import re

_INSTEAD = {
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
}


def advice_for(message: str) -> str:
    """A sentence to follow the message, with its leading full stop, or nothing."""
    message = message.removeprefix("Unhandled rejection: ")
    missing = re.match(r"ReferenceError: (\w+) is not defined", message)
    advice = _BY_GLOBAL.get(missing[1]) if missing else None
    advice = advice or next((text for start, text in _BY_MESSAGE.items() if re.match(start, message[:300])), None)
    return f". {advice}" if advice else ""


def without_internals(message: str) -> str:
    """V8 quotes the code that failed, which may be the rewriter's."""
    return re.sub(r"'?__cell\.open\(\.\.\.\)'?", "the value", message).replace(
        "the value is not a function or its return value is not iterable", "the value is not iterable"
    )
