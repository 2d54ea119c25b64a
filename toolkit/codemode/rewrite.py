"""Rewrites a Cell's JavaScript so that its top-level declarations become Notebook Bindings.

    const a = f(), {b} = g()     __cell.define("const",{["a"]:f()}), void({b} = __cell.open(["b"],g())),__cell.commit(…)
    for (var i = 0; …)           for (void(i = 0); …)             after  __cell.hoist(["i"])
    function f() {}              function f$cell() {}             after  __cell.function("f",f$cell)
    a + b                        return(a + b)

No text moves, so a position in the result leads back to the source. worker/guest/bindings.ts is the other half.
"""

import re
from dataclasses import dataclass

from tree_sitter import Node

from toolkit.codemode import syntax
from toolkit.codemode.syntax import end_of, field

PROTECTED_NAMES = frozenset(b"tools Deno CodeModeToolError Error globalThis undefined NaN Infinity __cell __gc".split())
_FUNCTIONS = ("function_declaration", "generator_function_declaration")


class Refused(Exception):
    """The Cell cannot run, because of what stands at a byte offset."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.message = message
        self.offset = offset


@dataclass(slots=True)
class Rewritten:
    code: bytes
    """An async function expression. Its first line is ours, and the Cell starts on the second."""
    edits: list[tuple[int, int, bytes]]
    """Each replaced byte range of the source, in order."""

    def source_offset(self, offset: int) -> int:
        """Maps an offset counted from the start of the second line."""
        growth = 0
        for start, end, text in self.edits:
            if offset < start + growth + len(text):
                return min(offset - growth, start)
            growth += len(text) - (end - start)
        return offset - growth


def rewrite(source: bytes, program: Node, *, from_transform: bool = False) -> Rewritten:
    return _Rewriter(source, from_transform).rewrite(program)


class _Rewriter:
    def __init__(self, source: bytes, from_transform: bool) -> None:
        self._source = source
        self._from_transform = from_transform
        self._edits: list[tuple[int, int, bytes]] = []
        self._declared: dict[bytes, bool] = {}
        """Each name, and whether it is lexical, which forbids a second declaration in the same Cell."""
        self._vars: dict[bytes, None] = {}
        self._functions: dict[bytes, None] = {}

    def rewrite(self, program: Node) -> Rewritten:
        statements = syntax.code_children(program)
        if program.is_error:
            raise Refused("This syntax is not supported", 0)
        if self._source.startswith(b"#!"):
            self._edits.append((0, 2, b"//"))
        for statement in statements:
            self._top_level(statement)
        if b"var" in self._source or b"function" in self._source:
            self._nested(statements)
        if statements and statements[-1].type == "expression_statement":
            self._return(statements[-1], alone=len(statements) == 1)
        elif statements and statements[-1].type == "statement_block":
            self._return_shorthand(statements[-1])
        prologue = self._prologue(program, statements)

        self._edits.sort(key=lambda edit: edit[:2])
        pieces, done = [b"(async function(__cell){", prologue, b"\n"], 0
        for start, end, text in self._edits:
            pieces += self._source[done:start], text
            done = end
        return Rewritten(b"".join([*pieces, self._source[done:], b"\n})"]), self._edits)

    def _prologue(self, program: Node, statements: list[Node]) -> bytes:
        lines = []
        if statements and self._text(statements[0]).startswith((b'"use strict"', b"'use strict'")):
            lines.append(b'"use strict";')
        assigned, deleted = syntax.writes(program)
        if deleted:
            raise Refused("A variable cannot be deleted. Assign undefined to free its value", deleted[0].start_byte)
        if assigned:
            lines.append(b"__cell.assigns(%s);" % _array(dict.fromkeys(map(self._text, assigned))))
        if self._vars:
            lines.append(b"__cell.hoist(%s);" % _array(self._vars))
        lines += [b'__cell.function("%s",%s$cell);' % (name, name) for name in self._functions]
        return b"".join(lines)

    def _top_level(self, node: Node) -> None:
        kind = node.type
        if kind == "lexical_declaration":
            self._lexical(node)
        elif kind in _FUNCTIONS:
            name = field(node, "name")
            self._functions[self._declare(name, lexical=False)] = None
            self._insert(name.end_byte, b"$cell")
        elif kind == "class_declaration":
            self._insert(node.start_byte, b'__cell.define("class",{["%s"]:' % self._declare(field(node, "name")))
            self._insert(end_of(node), b"});")
        elif kind == "import_statement":
            raise Refused(
                "Cells cannot import modules. Use `tools` to reach anything outside the Cell", node.start_byte
            )
        elif kind == "export_statement":
            raise Refused("Cells cannot export. Drop `export`: top-level declarations stay anyway", node.start_byte)
        elif kind == "ERROR":
            raise Refused("This syntax is not supported", node.start_byte)

    def _lexical(self, node: Node) -> None:
        keyword = field(node, "kind")
        kind = self._text(keyword)
        self._replace(keyword, b"")
        declarators = syntax.code_children(node)
        for declarator in declarators:
            target = field(declarator, "name")
            names = [self._declare(name) for name in syntax.names_in(target)]
            equals = next((child for child in declarator.children if child.type == "="), None)
            is_pattern = target.type.endswith("_pattern")
            if not equals and (is_pattern or kind == b"const"):
                raise Refused("Missing initializer in declaration", declarator.start_byte)
            if equals and is_pattern:
                self._insert(target.start_byte, b"void(")
                self._replace(equals, b"=__cell.open(%s," % _array(names))
                self._insert(end_of(declarator), b')),__cell.commit("%s")' % kind)
                continue
            self._replace(target, b'__cell.define("%s",{["%s"]' % (kind, names[0]))
            if equals:
                self._replace(equals, b":")
            self._insert(end_of(declarator), b"})" if equals else b":void 0})")
        self._terminate(node, declarators[-1])

    def _nested(self, statements: list[Node]) -> None:
        """`var`s at any depth, and functions in blocks."""
        under_withs, block_functions = [], []
        for statement in statements:
            for node, parent, under_with in syntax.statements_within(statement):
                if node.type in _FUNCTIONS and parent:
                    block_functions.append((node, parent))
                elif names := self._var_names(node):
                    if under_with:
                        under_withs.append((node, names))
                    else:
                        self._var(node, names)
        # These two stay local to the Cell, but must not hide a binding of the same name from the rest of it.
        for node, names in under_withs:
            if any(self._text(name) in self._declared for name in names):
                self._var(node, names)
        for node, parent in block_functions:
            if (name := self._text(field(node, "name"))) in self._declared:
                block = {"statement_block": parent, "if_statement": node, "else_clause": node}.get(parent.type)
                self._keep_in_block(name, block or _enclosing_switch(parent))

    def _keep_in_block(self, name: bytes, block: Node | None) -> None:
        # A `let` on the way out is what stops JavaScript from hoisting a function out of its block.
        if block:
            self._insert(block.start_byte, b"{let %s;{" % name)
            self._insert(end_of(block), b"}}")

    def _var_names(self, node: Node) -> list[Node]:
        if node.type == "variable_declaration":
            return [name for each in syntax.code_children(node) for name in syntax.names_in(field(each, "name"))]
        if node.type == "for_in_statement" and (kind := node.child_by_field_name("kind")) and kind.type == "var":
            return list(syntax.names_in(field(node, "left")))
        return []

    def _var(self, node: Node, names: list[Node]) -> None:
        first_use = self._text(names[0]) not in self._declared
        self._vars.update((self._declare(name, lexical=False), None) for name in names)
        if node.type == "for_in_statement":
            self._replace(field(node, "kind"), b"")
            return
        last = syntax.code_children(node)[-1]
        if self._from_transform and first_use:
            self._start_enum_afresh(self._text(names[0]), end_of(last))
        self._replace(node.children[0], b"void(")
        self._insert(end_of(last), b")")
        self._terminate(node, last)

    def _start_enum_afresh(self, name: bytes, end: int) -> None:
        """A compiled enum extends whatever has its name, which would keep the members of an earlier Cell's."""
        existing = b"}(%s || {})" % name
        if self._source.endswith(existing, 0, end) and self._source.find(b"(%s = {})" % name, 0, end) < 0:
            self._edits.append((end - len(existing), end, b"}({})"))

    def _return(self, statement: Node, *, alone: bool) -> None:
        inner = expression = syntax.code_children(statement)[0]
        while inner.type == "parenthesized_expression":
            inner = syntax.code_children(inner)[0]
        # Models often wrap a whole Cell in a function. Returning it could only fail, so it is called.
        is_wrapper = alone and inner.type in ("arrow_function", "function_expression")
        self._insert(expression.start_byte, b"return(")
        self._insert(end_of(expression), b")(%s)" % self._wrapper_argument(inner) if is_wrapper else b")")

    def _wrapper_argument(self, function: Node) -> bytes:
        """`(tools) => …` and `({tools}) => …` get what they ask for."""
        parameters = function.child_by_field_name("parameter") or field(function, "parameters")
        asked = re.match(rb"\(?\s*(\{\s*)?tools\b", self._text(parameters))
        return b"" if not asked else b"globalThis" if asked[1] else b"tools"

    def _return_shorthand(self, block: Node) -> None:
        """A last `{a, b}` is a block that does nothing, so it can only be meant as an object."""
        match syntax.code_children(block):
            case [statement] if statement.type == "expression_statement":
                names = syntax.code_children(statement)
                if names[0].type == "sequence_expression":
                    names = syntax.code_children(names[0])
                if all(name.type == "identifier" for name in names):
                    self._insert(block.start_byte, b"return")
                    if statement.children[-1].type == ";":
                        self._replace(statement.children[-1], b"")

    def _terminate(self, declaration: Node, last: Node) -> None:
        # After `let a` a line break ends the statement. After our call it might not.
        if declaration.children[-1].type != ";":
            self._insert(end_of(last), b";")

    def _declare(self, node: Node, *, lexical: bool = True) -> bytes:
        name = self._text(node)
        if name in PROTECTED_NAMES:
            raise Refused(f"'{name.decode()}' is a protected name. Choose another", node.start_byte)
        if name in self._declared and (lexical or self._declared[name]):
            raise Refused(f"Identifier '{name.decode()}' has already been declared in this Cell", node.start_byte)
        self._declared[name] = lexical
        return name

    def _text(self, node: Node) -> bytes:
        return self._source[node.start_byte : node.end_byte]

    def _insert(self, offset: int, text: bytes) -> None:
        self._edits.append((offset, offset, text))

    def _replace(self, node: Node, text: bytes) -> None:
        self._edits.append((node.start_byte, node.end_byte, text))


def _enclosing_switch(case: Node) -> Node | None:
    return case.parent.parent if case.type.startswith("switch_") and case.parent else None


def _array(names: "list[bytes] | dict[bytes, None]") -> bytes:
    # An identifier's escapes mean the same inside a string.
    return b"[%s]" % b",".join(b'"%s"' % name for name in names)
