"""Reads JavaScript with tree-sitter: the few facts about a Cell that rewriting it needs."""

import re
from collections.abc import Iterator

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser, Query, QueryCursor

_LANGUAGE = Language(tree_sitter_javascript.language())
_WRITES = Query(
    _LANGUAGE,
    """
    (assignment_expression left: (_) @assigned)
    (augmented_assignment_expression left: (_) @assigned)
    (update_expression argument: (_) @assigned)
    (for_in_statement left: (_) @assigned)
    (unary_expression operator: "delete" argument: (identifier) @deleted)
    """,
)
_LET = re.compile(rb"let\b")
_CHUNK_BYTES = 16 * 1024
_NOT_CODE = frozenset({"comment", "html_comment", "hash_bang_line", "empty_statement"})
_HOLDS_STATEMENTS = frozenset(
    {
        *("statement_block", "labeled_statement", "with_statement", "if_statement", "else_clause"),
        *("for_statement", "for_in_statement", "while_statement", "do_statement"),
        *("try_statement", "catch_clause", "finally_clause"),
        *("switch_statement", "switch_body", "switch_case", "switch_default"),
    }
)
_PATTERN_FIELDS = {"pair_pattern": "value", "assignment_pattern": "left", "object_assignment_pattern": "left"}


def parse(source: bytes) -> Node:
    # tree-sitter holds the GIL, but lets other threads run each time it calls back for a chunk.
    parser = Parser(_LANGUAGE)
    if len(source) <= _CHUNK_BYTES:
        return parser.parse(source).root_node
    return parser.parse(lambda offset, _: source[offset : offset + _CHUNK_BYTES]).root_node


def parse_valid(source: bytes) -> Node:
    """For code that Deno has accepted. The grammar refuses malformed escapes even in tagged templates."""
    program = parse(source)
    return parse(re.sub(rb"\\[ux]", rb"\\n", source)) if program.has_error else program


def is_misread(source: bytes, program: Node) -> bool:
    """Whether the tree cannot be relied on. The grammar takes `let` before a line break for a variable."""
    return program.has_error or any(
        child.type == "expression_statement" and _LET.match(source, child.start_byte) for child in program.children
    )


def code_children(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type not in _NOT_CODE]


def end_of(node: Node) -> int:
    """Where the node's last token ends. The node itself may reach further, over a trailing comment."""
    while node.child_count:
        last = node.child_count - 1
        while last and (child := node.child(last)) and child.type in ("comment", "html_comment"):
            last -= 1
        node = node.child(last) or node
    return node.end_byte


def field(node: Node, name: str) -> Node:
    child = node.child_by_field_name(name)
    if child is None:
        raise LookupError(f"{node.type} without {name}")
    return child


def names_in(pattern: Node) -> Iterator[Node]:
    """The identifiers that a binding or assignment pattern writes."""
    pending = [pattern]
    while pending:
        node = pending.pop()
        if node.type in ("identifier", "shorthand_property_identifier_pattern", "undefined"):
            yield node
        elif node.type in _PATTERN_FIELDS:
            pending.append(field(node, _PATTERN_FIELDS[node.type]))
        elif node.type in ("object_pattern", "array_pattern", "rest_pattern", "parenthesized_expression"):
            pending.extend(reversed(node.named_children))


def statements_within(statement: Node) -> Iterator[tuple[Node, Node | None, bool]]:
    """The statement and those nested in it outside any function, each with its parent and whether a `with` is above."""
    pending: list[tuple[Node, Node | None, bool]] = [(statement, None, False)]
    while pending:
        yield (entry := pending.pop())
        node, _, under_with = entry
        if node.type in _HOLDS_STATEMENTS:
            under_with = under_with or node.type == "with_statement"
            pending.extend((child, node, under_with) for child in reversed(node.named_children))


def writes(program: Node) -> tuple[list[Node], list[Node]]:
    """The identifiers that are assigned, and those that are deleted, in any scope."""
    found = QueryCursor(_WRITES).captures(program)
    return [name for target in found.get("assigned", ()) for name in names_in(target)], found.get("deleted", [])
