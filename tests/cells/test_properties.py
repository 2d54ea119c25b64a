"""Generated inputs for what we parse: frames, positions and whole programs."""

import json
import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit.codemode import positions, syntax, wire
from toolkit.codemode.rewrite import Refused, rewrite
from toolkit.sandbox.launch import deno_path


@given(st.lists(st.tuples(st.integers(0, 255), st.binary(max_size=50))), st.lists(st.integers(1, 40), min_size=1))
def test_frames_survive_any_splitting(frames, sizes):
    stream = b"".join(wire.frame(kind, 0, payload) for kind, payload in frames)
    reader, found, at = wire.FrameReader(), [], 0
    while at < len(stream):
        size = sizes[at % len(sizes)]
        found += reader.feed(stream[at : at + size])
        at += size
    assert found == frames


@given(st.lists(st.binary(max_size=30)))
def test_noise_is_read_as_frames_or_refused(chunks):
    reader = wire.FrameReader()
    try:
        payloads = [payload for chunk in chunks for _, payload in reader.feed(chunk)]
    except wire.ProtocolError as error:
        assert int(str(error).split()[3]) > wire.MAX_FRAME_BYTES
    else:
        assert all(payload in b"".join(chunks) for payload in payloads)


@given(st.text("a é😀\n\u2028"), st.text("a é😀\n"))
def test_positions_and_offsets_agree(before, after):
    text, offset = (before + after).encode(), len(before.encode())
    assert positions.offset_at(text, *positions.position_at(text, offset)) == offset


WORDS = "var let const function class for in of if with try catch a b 1 = => , ; . ... ( ) [ ] { } `${ ` //"
TOKENS = [*WORDS.split(), "\n"]


@given(st.lists(st.sampled_from(TOKENS), max_size=14))
def test_token_soup_is_rewritten_or_refused(tokens):
    source = " ".join(tokens).encode()
    try:
        edits = rewrite(source, syntax.parse(source)).edits
    except (Refused, LookupError):
        return
    assert all(first[1] <= second[0] for first, second in zip(edits, edits[1:], strict=False))  # noqa: RUF007


class Program:
    """A random program that declares each name before its use, so that splitting it into Cells keeps its meaning."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.prefix = f"p{seed}_"
        self.values, self.variables, self.functions = [], [], []
        self.statements = [self.statement() for _ in range(self.random.randint(5, 25))]

    def name(self, *roles):
        name = f"{self.prefix}{self.random.choice(['v', '$', 'é'])}{self.random.randrange(10**9)}"
        for role in roles:
            role.append(name)
        return name

    def number(self, depth=0):
        pick = self.random.choice
        forms = [lambda: str(self.random.randint(0, 9))] + [lambda: pick(self.values)] * 2 * bool(self.values)
        if depth < 2:
            inner = lambda: self.number(depth + 1)  # noqa: E731
            forms += [
                lambda: f"({inner()} {pick('+-^')} {inner()})",
                lambda: f"({inner()} > 4 ? {inner()} : {inner()})",
                lambda: f"`a;${{{inner()}}}}}var`.length",
                lambda: f"[{inner()}].map(function (n) {{ var own = n; return own + 1 }})[0]",
                lambda: "/[/;}]var/.source.length",
                lambda: f"({inner()} as number)",
                *[lambda: f"{pick(self.functions)}()"] * bool(self.functions),
                *[lambda: f"({pick(self.variables)} {pick(['=', '+=', '||='])} {inner()})"] * bool(self.variables),
            ]
        return pick(forms)()

    def statement(self):
        pick, a, b = self.random.choice, self.number(), self.number()
        kind, gap = pick(["const", "let", "var"]), pick([" ", "\n", " /* c */ ", " // c\n"])
        typed = pick(["", "", ": any"])

        def fresh(kind=kind):
            return self.name(self.values, *[self.variables] * (kind != "const"))

        def klass():
            name = self.name()
            self.values.append(f"new {name}().n")
            return f"class {name}{gap}{{ n{typed} = 3; static m() {{ var own }} }}"

        def enum():
            name = self.name()
            self.values.append(f"{name}.B")
            return f"enum {name} {{ A = 2, B }}"

        forms = [
            lambda: f"{kind}{gap}{fresh()}{typed}{gap}={gap}{a},{gap}{fresh()} = await {b}",
            lambda: f"{kind} {{x: {fresh()}, y: [{fresh()} = {a}], ...{self.name()}}}{typed} ={gap}{{x: {b}, y: []}}",
            lambda: f"{kind}[, {fresh()}]=[{a}, {b}]",
            lambda: f"function {self.name(self.functions)}(){typed}{gap}{{ return {a} }}",
            lambda: f"const {self.name(self.functions)} = () => {pick([a, f'{{ return {a} }}'])}",
            lambda: f"for (var {(i := fresh('var'))} = 0; {i} < 2; {i}++){gap}var {fresh('var')} = {a}",
            lambda: f"for (var {fresh('var')} of [{a}, {b}]) {{ let own = 1 }}",
            lambda: f"if ({a} > 3) var {(v := fresh('var'))} = {b}; else {{ var {v} = 1 }}",
            lambda: f"try {{ throw {a} }} catch (e) {{ var {fresh('var')} = e }}",
            lambda: f"do {{ var [{fresh('var')}] = [{a}] }} while (false)",
            lambda: f"void {a}",
            klass,
            enum,
        ]
        return pick(forms)() + pick([";", "\n", "; ", " // end\n", ";\r\n"])

    def cells(self):
        cells = [""]
        for statement in self.statements:
            cells[-1] += statement
            cells += [""] * (self.random.random() < 0.4)
        return cells


@pytest.mark.parametrize("batch", range(2))
async def test_a_program_split_into_cells_computes_what_plain_deno_does(start, tmp_path, batch):
    programs = [Program(seed) for seed in range(batch * 100, batch * 100 + 100)]
    whole = "".join(
        f"{''.join(p.statements)}\n;console.log(JSON.stringify([{', '.join(p.values)}]));" for p in programs
    )
    (tmp_path / "whole.ts").write_text(whole)
    plain = subprocess.run([deno_path(), "run", tmp_path / "whole.ts"], capture_output=True, text=True)
    assert plain.returncode == 0, plain.stderr[:2000]
    notebook = await start()
    for program, expected in zip(programs, plain.stdout.splitlines(), strict=True):
        for cell in (cells := program.cells()):
            result = await notebook.run(cell)
            assert not result.error, cell
        assert (await notebook.run(f"[{', '.join(program.values)}]")).data == json.loads(expected), cells
