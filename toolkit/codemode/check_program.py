"""Writes the one TypeScript file that stands for a Cell in its Session.

Each earlier Cell is a function around the later ones, so a name that is declared again hides the old one, as it does
when Cells run. A binding whose declaration is unknown is `any`.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from toolkit.codemode import positions, syntax
from toolkit.tools.declarations import declarations
from toolkit.tools.tool import Tool

DISGUISED_IMPORT = "\xecmport"
_GLOBALS = Path(__file__).with_name("check_globals.d.ts")
_OPEN = "\n;async function __cell() {\n"
_TYPE = re.compile(r"\b(?:type|interface|class|enum)\s+([A-Za-z_$][\w$]*)\s*(?:[<={]|extends\b|implements\b)", re.ASCII)
_WORD = re.compile(r"[\w$]+")
_RESERVED = frozenset(
    _WORD.findall(
        "arguments await break case catch class const continue debugger default delete do else enum eval export "
        "extends false finally for function if implements import in instanceof interface let new null package private "
        "protected public return static super switch this throw true try typeof var void while with yield"
    )
)
# TypeScript takes a keyword for itself even when its letters are escaped.
_LETTERS = [rf"(?:{letter}|\\u(?i:00{ord(letter):x}|\{{0*{ord(letter):x}\}}))" for letter in "import"]
_IMPORT = re.compile(f"{_LETTERS[0]}(?={''.join(_LETTERS[1:])})")


@dataclass(slots=True)
class EarlierCell:
    source: str
    names: set[str]
    """The bindings that it declares."""
    finished: bool


@dataclass(slots=True)
class History:
    bindings: Mapping[str, str] = field(default_factory=dict)
    """The kind of each live binding."""
    cells: Sequence[EarlierCell] = ()
    is_whole: bool = True
    """Whether `cells` reach back to the Session's first declaration."""


@dataclass(slots=True)
class Program:
    text: bytes
    lines_before: int
    """Above the Cell that is being checked."""


def program_for(source: str, tools: Iterable[Tool], history: History) -> Program:
    # With a name, the type is not spelt out in each message about a misspelt tool.
    declared = declarations(tools).replace("\ndeclare const tools: {", "\ndeclare const tools: tools;\ntype tools = {")
    scopes = _scopes(history)
    used = set(_WORD.findall(" ".join([source, *scopes])))
    scopes.insert(0, _untyped(used, history.bindings))
    before = _disguised(_OPEN.join([_GLOBALS.read_text("utf-8") + declared, *scopes, ""]))
    text = before + _disguised(_body(source)) + b"\n}" * (len(scopes) + 1)
    return Program(text, positions.position_at(before, len(before))[0] - 1)


def declared_names(javascript: bytes) -> set[str]:
    """The bindings that a compiled Cell declares."""
    targets = []
    for statement in syntax.code_children(syntax.parse_valid(javascript)):
        for node, parent, _ in syntax.statements_within(statement):
            if node.type == "variable_declaration" or (node.type == "lexical_declaration" and not parent):
                targets += [each.child_by_field_name("name") for each in syntax.code_children(node)]
            elif node.type.endswith("_declaration") and not parent:
                targets.append(node.child_by_field_name("name"))
            elif node.type == "for_in_statement" and any(child.type == "var" for child in node.children):
                targets.append(node.child_by_field_name("left"))
    names = [name for target in targets if target for name in syntax.names_in(target)]
    return {javascript[name.start_byte : name.end_byte].decode() for name in names}


def _scopes(history: History) -> list[str]:
    scopes = []
    seen: set[str] = set()
    for cell in history.cells:
        # Of a Cell that failed, a declaration is known to have run only if nothing else can have made its binding.
        has_run = cell.finished or not cell.names or (history.is_whole and not cell.names & seen)
        if has_run and cell.names <= history.bindings.keys():
            scopes.append(_body(cell.source))
        else:
            types = set(_TYPE.findall(cell.source)) - _RESERVED
            aliases = "".join(f"type {name}<A = any, B = any, C = any, D = any> = any;" for name in sorted(types))
            scopes.append(_untyped(cell.names, history.bindings) + aliases)
        seen |= cell.names
    return scopes


def _untyped(names: set[str], bindings: Mapping[str, str]) -> str:
    # Through `globalThis`, a binding can have any text for its name.
    valid = sorted(name for name in (names & bindings.keys()) - _RESERVED if name.replace("$", "_").isidentifier())
    return "".join(f"{'const' if bindings[name] == 'const' else 'let'} {name}: any = 0;" for name in valid)


def _body(source: str) -> str:
    return "//" + source[2:] if source.startswith("#!") else source


def _disguised(text: str) -> bytes:
    """Respells every `import` at the same length. Names and strings still match, as all of them change alike."""
    respelt = _IMPORT.sub(lambda first: first[0].replace("i", DISGUISED_IMPORT[0]).replace("69", "ec"), text)
    return respelt.encode(errors="backslashreplace")
