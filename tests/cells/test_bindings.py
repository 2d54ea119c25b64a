"""The rules of Notebook Bindings. Each case is a list of (Cell, its value or the start of its error)."""

import re

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")


class Fails(str):
    pass


CONST = Fails("TypeError: Assignment to constant variable")
UNDEFINED = Fails("ReferenceError")
CASES = {
    "every kind persists": [
        ("let A = 1; const B = 2; var C = 3; function D() { return 4 } class E { x = 5 }", None),
        ("const {F, g: [G = 7], ...H} = {F: 6, g: [], z: 8}; function* I() { yield 9 } let J", None),
        ("[A, B, C, D(), new E().x, F, G, H.z, ...I(), J ?? 0]", [1, 2, 3, 4, 5, 6, 7, 8, 9, 0]),
    ],
    "functions see later assignments and redefinitions": [
        ("let A = 1; function B() { return A }; const C = () => D(); function D() { return 'old' }", None),
        ("A += 1; return B()", 2),
        ("const A = 10; function D() { return 'new' }; [B(), C()]", [10, "new"]),
    ],
    "a function's own calls go through its binding": [
        ("function A(n) { return n ? A(n - 1) : 'old' }; const B = A", None),
        ("A = () => 'new'; B(1)", "new"),
    ],
    "hoisting": [("const A = [B(), typeof C]; function B() { return 1 } var C = 2; A", [1, "undefined"])],
    "var in blocks and loops": [
        (
            "if (true) { var A = 1 } for (var B = 0, C = 5; B < 3; B++); for (var D of [7]); for (var E in {k: 1});",
            None,
        ),
        ("try { var {F} = {F: 1} } finally { switch (1) { case 1: var G = 2 } } if (false) var H = 1; else 0", None),
        ("for (var [I] of [[4]]) label: while (true) { var J = 6; break label }", None),
        ("[A, B, C, D, E, F, G, H ?? 'hoisted', I, J]", [1, 3, 5, 7, "k", 1, 2, "hoisted", 4, 6]),
        ("var A; A", 1),
    ],
    "nested scopes stay local": [
        ("{ let A = 1; function B() { return 2 } } for (let C of [1]); with ({}) { var D = 4 }; [B(), D]", [2, 4]),
        ("(function () { var E = 1 })(); [typeof A, typeof B, typeof C, typeof D, typeof E]", ["undefined"] * 5),
    ],
    "a block function does not hide a binding": [
        ("const A = 1; { function A() {} } switch (1) { case 1: function A() {} } if (1) function A() {}; A", 1),
    ],
    "const is protected": [
        ("const A = 1; function B() { A = 5 }", None),
        *[(cell, CONST) for cell in ["A = 2", "A++", "A ||= 0, A += 1", "[A] = [2]", "({A} = {A: 2})", "B()"]],
        *[
            (cell, CONST)
            for cell in ["for (A of [2]);", "(A) = 2", "globalThis.A = 2", "Object.assign(globalThis, {A})"]
        ],
        ("Object.defineProperty(globalThis, 'A', {value: 2})", Fails("TypeError")),
        ("delete A", Fails("SyntaxError: A variable cannot be deleted")),
        ("[delete globalThis.A, A, globalThis.A]", [False, 1, 1]),
    ],
    "const is protected through globalThis before any assignment": [("const A = 1; globalThis.A = 2", CONST)],
    "a let that becomes const stops old writers": [
        ("let A = 1; const B = () => A++", None),
        ("const A = 5", None),
        ("B()", CONST),
        ("let A = 7; B(); globalThis.A += 1; A", 9),
    ],
    "redefinition": [
        ("const A = 1", None),
        ("const A = A + 1; A", 2),
        ("var A = 3; A++; A", 4),
        ("class A {}; A.name === 'A'", True),
        ("const A = 1; const A = 2", Fails("SyntaxError: Identifier 'A' has already been declared")),
    ],
    "each declarator commits by itself": [
        ('const A = 1; const B = JSON.parse("{")', Fails("SyntaxError")),
        ("B", UNDEFINED),
        ("const B = 2; A + B", 3),
        ("const A = 10, B = null.x, C = 30", Fails("TypeError")),
        ("[A, B, typeof C]", [10, 2, "undefined"]),
    ],
    "a failed pattern rolls back": [
        ("const A = 1; let D = 0", None),
        ("D = 1; let [A, B, C = null.x] = [5, 6]", Fails("TypeError")),
        ("[A, typeof B, D]", [1, "undefined", 1]),
        ("A = 2", CONST),
        ("const {A} = undefined", Fails("TypeError: Cannot destructure property 'A' of the value")),
        ("var A = null.x", Fails("TypeError")),
        ("A = 2", CONST),
    ],
    "a failed class keeps the old one": [("let A = 1", None), ("class A extends null.x {}", Fails("Type")), ("A", 1)],
    "defaults see earlier names, and may await": [("const {A, B = await A + 1} = {A: 1}; B", 2)],
    "names are kept": [
        (
            "const A = () => {}; let B = class {}; var C = function () {}; function D() {}; const {E = () => {}} = {}",
            None,
        ),
        ("[A, B, C, D, E].map(each => each.name).join() === 'A,B,C,D,E'", True),
    ],
    "line breaks end statements": [
        ("let A\n[1].length\nconst B = () => {} // note\nvar C\n(2)\nclass D {} // note\nB.name === 'B' // note", True)
    ],
    "strict Cells": [('"use strict"; let A = 1; B = 2', UNDEFINED)],
    "TypeScript declarations persist": [
        ("enum A {X = 2}; const enum B {Y = 3}; namespace C { export const z = 4 }; abstract class D { v = 5 }", None),
        ("class E extends D { constructor(public w: number) { super() } }; [A.X, B.Y, C.z, new E(6).w]", [2, 3, 4, 6]),
        ("enum A {Z}; Object.keys(A)", ["0", "Z"]),
    ],
}


@pytest.mark.parametrize("title", CASES)
async def test_rule(shared, title):
    suffix = list(CASES).index(title)

    def own_names(text):
        return re.sub(r"\b[A-J]\b(?! variable)", rf"\g<0>{suffix}", text)

    for cell, expected in CASES[title]:
        if isinstance(expected, Fails):
            assert (await shared.error(own_names(cell))).startswith(own_names(expected)), cell
        else:
            assert await shared.value(own_names(cell)) == expected, cell


@pytest.mark.parametrize("cell", ["const tools = 1", "var Deno", "function globalThis() {}", "let {a: undefined} = {}"])
async def test_protected_names_are_refused(shared, cell):
    assert "is a protected name" in await shared.error(cell)


async def test_other_globals_may_be_replaced_without_breaking_the_runtime(shared):
    shared = type(shared)(shared.codemode, shared.tools)
    await shared.value(
        "const process = 1, fetch = 2, URL = 'u', Map = 0, JSON = 0, Object = 0, Promise = 0, __proto__ = 3"
    )
    assert await shared.value("[process + fetch, URL, __proto__, (await tools.echo({a: 1})).structuredContent]") == [
        *(3, "u", 3),
        {"a": 1},
    ]
