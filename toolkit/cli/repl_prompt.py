"""The editor of `toolkit repl`: multi-line input, history and completion."""

import functools
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.styles import style_from_pygments_dict
from pygments.token import Token

from toolkit.cli.repl_syntax import CellLexer, is_complete, open_brackets
from toolkit.locations import project_runtime_dir, state_dir
from toolkit.presentation.lines import harmless

Tools = Callable[[], Mapping[str, list[str]]]
Bindings = Callable[[], Mapping[str, str]]

_IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*")
_TOOL = re.compile(r"(?<![\w$.])tools\.([\w$]*)$")
_PARAMETER = re.compile(r"""\btools(?:\.([\w$]+)|\[["']([^"']+)["']\])\(\s*\{(?:[^{}]*,)?\s*([\w$]*)$""")
_WORD = re.compile(r"(?<![\w$.])[\w$]*$")
_LOOK_BACK = 500
# The terminal's own colours, which suit a light background and a dark one.
_COLOURS = {Token.Keyword: "ansiblue", Token.String: "ansiyellow", Token.Number: "ansiblue", Token.Comment: "italic"}


class Names(Completer):
    def __init__(self, tools: Tools, bindings: Bindings) -> None:
        self._tools = functools.cache(tools)
        self._bindings = functools.cache(bindings)

    def forget(self) -> None:
        self._tools.cache_clear()
        self._bindings.cache_clear()

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor[-_LOOK_BACK:]
        if found := _TOOL.search(before):
            for name, parameters in sorted(self._tools().items()):
                if name.startswith(found[1]):
                    member = f".{name}" if _IDENTIFIER.fullmatch(name) else f"[{json.dumps(name)}]"
                    yield Completion(member, -len(found[1]) - 1, harmless(name), harmless(", ".join(parameters)))
        elif found := _PARAMETER.search(before):
            for name in self._tools().get(found[1] or found[2], ()):
                if name.startswith(found[3]):
                    key = name if _IDENTIFIER.fullmatch(name) else json.dumps(name)
                    yield Completion(f"{key}: ", -len(found[3]), harmless(name))
        elif found := _WORD.search(before):
            for name, shape in sorted({**self._bindings(), "tools": "", "await": "", "console": ""}.items()):
                if name.startswith(found[0]):
                    yield Completion(name, -len(found[0]), harmless(name), harmless(shape))


class Prompt:
    def __init__(self, project: str, tools: Tools, bindings: Bindings) -> None:
        self._names = Names(tools, bindings)
        history = os.path.join(state_dir("repl"), os.path.basename(project_runtime_dir(project)))
        self._session: PromptSession[str] = PromptSession(
            "> ",
            multiline=True,
            prompt_continuation=". ",
            history=FileHistory(history),
            completer=self._names,
            complete_while_typing=False,
            lexer=PygmentsLexer(CellLexer),
            style=style_from_pygments_dict(_COLOURS),
            include_default_pygments_style=False,
            key_bindings=_keys(),
        )

    def read(self) -> str | None:
        """The next Cell, or `None` when the user leaves."""
        self._names.forget()
        try:
            return self._session.prompt()
        except KeyboardInterrupt:
            return ""
        except EOFError:
            return None


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def add_line(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        buffer.insert_text("\n" + "  " * max(0, open_brackets(buffer.document.text_before_cursor)))

    @keys.add("enter", filter=~is_searching)
    def run_or_add_line(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif is_complete(buffer.text) or re.search(r"\n *\n *$", buffer.text):
            buffer.validate_and_handle()
        else:
            add_line(event)

    @keys.add("}", filter=~is_searching)
    @keys.add("]", filter=~is_searching)
    @keys.add(")", filter=~is_searching)
    def close_bracket(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.current_line_before_cursor.isspace():
            buffer.delete_before_cursor(min(2, buffer.document.cursor_position_col))
        buffer.insert_text(event.data)

    return keys
