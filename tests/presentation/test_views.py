import json
import os
import subprocess
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit.cli.repl_syntax import is_complete
from toolkit.locations import state_dir
from toolkit.presentation import observer, source, states, transcript, values
from toolkit.presentation.lines import duration, plain, unique_prefixes
from toolkit.presentation.spills import Spills

ID = "3f2a91c0-0000-4000-8000-000000000000"
texts = st.text(st.characters() | st.sampled_from("\x1b\x9b\r\n\t\x07\u202e\ud800"), max_size=30)
data = st.recursive(
    st.none() | st.booleans() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


def cell(**fields):
    counts = {"callCount": 0, "failedCallCount": 0, "calls": []}
    return {"ordinal": 3, "seconds": 1.25, "outcome": "success", "source": "1", "console": [], **counts, **fields}


def success(value):
    return {"result": "success", "sessionId": ID, "data": value}


def session(number, state="idle", used=0, cause=None):
    fields = {"name": None, "state": state, "cause": cause, "lastUsed": used, "cell": cell()}
    return {"sessionId": f"{number:08}-rest", **fields}


def shown(lines):
    return [plain(line) for line in lines]


def test_the_six_states():
    outcomes = ["pending", "idle", "success", "failed", "cancellation", "timeout", "busy"]
    labels = ["◉ running", "○ idle", "✓ completed", "× failed", "■ cancelled", "! timed out", "× failed (busy)"]
    assert list(map(states.label, outcomes)) == labels


def test_collapsed_and_expanded_rows():
    calls = [
        {"name": "read", "outcome": "completed", "seconds": 0.004},
        {"name": "ls", "outcome": "failed", "seconds": 2},
    ]
    record = cell(source="let a\na", calls=calls, callCount=60, failedCallCount=1, console=["hi"])
    made = transcript.snapshot(success({"n": 1}), record, {"script": "let a\na", "timeoutMs": 50})
    row = "✓ completed · 3f2a91c0 · Cell 3 · → {n} · 60 tool calls (1 failed) · 1.2 s"
    assert shown(made["collapsed"]) == [row]
    assert shown(made["expanded"]) == [
        *[row, f"Session {ID}", "Arguments timeoutMs: 50", "Source", "  1 │ let a", "  2 │ a", "Tool calls"],
        *["  ✓ completed  read  4 ms", "  × failed     ls    2.0 s", "  … +58 more"],
        *["Console", "  hi", "Returned", "  {", '    "n": 1', "  }"],
    ]


def test_a_background_cell_has_no_clock():
    made = transcript.snapshot({"result": "pending", "sessionId": ID}, cell(), {"script": "1", "wait": False})
    assert shown(made["collapsed"]) == ["◉ running · 3f2a91c0 · Cell 3 · in the background"]


def test_shapes_and_durations():
    examples = [None, 1.5, "hi", "x" * 5000, [1, 2], {}, dict.fromkeys("abcdef")]
    shapes = ["null", "1.5", '"hi"', "string(5,000)", "array(2)", "{}", "{a, b, c, d, … +2}"]
    assert list(map(values.shape, examples)) == shapes
    assert list(map(duration, [0, 0.9996, 59.97, 3720])) == ["<1 ms", "1.0 s", "1 min 0 s", "1 h 2 min"]


@pytest.mark.parametrize(
    ("text", "lines", "last"),
    [
        ("a\r\n" * 200, 200, "  200 │ a"),
        ("a\n" * 201, 201, "  … +1 more line"),
        ("é" * 25_600, 1, "  1 │ " + "é" * 25_600),
        ("é" * 25_601, 2, "  … cut at the size limit"),
    ],
    ids=["200 lines", "201 lines", "50 KB", "over 50 KB"],
)
def test_source_limits(text, lines, last):
    listing = shown(source.listing(text))
    assert (len(listing), listing[-1]) == (lines, last)


@pytest.mark.parametrize(
    ("value", "spills"),
    [("a\n" * 2000, False), ("a\n" * 2001, True), ("\x1b" * 20_000, True), (["x" * 4_000_000], True)],
    ids=["2000 lines", "2001 lines", "controls", "huge"],
)
def test_data_past_the_limits_is_spilled_whole(value, spills):
    files = Spills()
    made = transcript.snapshot(success(value), cell(), {}, spill=files.save)
    assert ("spill" in made) == spills
    assert len(json.dumps(made)) < 100_000
    if spills:
        path = Path(made["spill"]["path"])
        assert path.read_text() == values.as_text(value)
        assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
        files.close()
        assert not path.exists()


def test_spills_of_a_dead_process_go_and_a_failed_spill_keeps_the_excerpt():
    with subprocess.Popen(["true"]) as dead:
        orphan, alive = Path(state_dir("spills", str(dead.pid))), Path(state_dir("spills", str(os.getppid())))
    Path(state_dir("spills"), str(os.getpid())).write_text("in the way")
    made = transcript.snapshot(success("a\n" * 2001), cell(), {}, spill=Spills().save)
    assert "spill" not in made and shown(made["expanded"])[-1] == "  … +1 more line"
    assert not orphan.exists() and alive.exists()


@given(texts, data, st.booleans())
def test_no_control_character_gets_through(text, value, fails):
    record = cell(source=text, console=[text], calls=[{"name": text, "outcome": "running", "seconds": 0}], callCount=1)
    failure = {"result": "failed", "sessionId": text, "error": {"code": "script", "message": f"{text} at cell:1:2"}}
    made = transcript.snapshot(failure if fails else success(value), record, {text: value})
    lines = [*made["collapsed"], *made["expanded"], *source.around(text, (1, 2), 20)]
    lines += observer.rows([session(1) | {"name": text, "cell": record}], 0)
    lines += transcript.text_snapshot(text, text, fails)["expanded"]
    everything = "".join(shown(lines))
    assert not {unicodedata.category(each) for each in everything} & {"Cc", "Cs"} and "\u202e" not in everything


@pytest.mark.parametrize("before", ["", "\t", "'漢字' + ", "x + " * 100])
def test_the_caret_stands_under_the_column(before):
    _, line, caret, _ = shown(source.around(f"one\n{before}BAD\nthree", (2, len(before) + 1), 40))
    wide = sum(unicodedata.east_asian_width(each) == "W" for each in line)
    assert line.startswith("> 2 │ ") and caret.index("^") == line.index("BAD") + wide < 40


@pytest.mark.parametrize("end", ["\r", "\r\n", "\u2028"])
def test_positions_count_as_in_javascript(end):
    script = f"one{end}'😀😀'; BAD"
    _, line, caret = shown(source.around(script, (2, 9), 40))
    assert line == shown(source.listing(script, (2, 9)))[1] == "> 2 │ '😀😀'; BAD"
    assert caret.index("^") == line.index("BAD") + 2


@given(st.sets(st.text("ab", min_size=5, max_size=5).map(lambda tail: "000000" + tail), max_size=12))
def test_prefixes_are_the_shortest_that_are_unique(ids):
    for each, prefix in unique_prefixes(ids).items():
        assert [other for other in ids if other.startswith(prefix)] == [each] and len(prefix) >= 8
        assert len(prefix) == 8 or sum(other.startswith(prefix[:-1]) for other in ids) > 1


def test_the_observer_is_bounded_and_puts_running_sessions_first():
    sessions = [session(number, used=number) for number in range(9)]
    sessions += [session(20, "running"), session(21, "ended", 95, "timeout"), session(22, "ended", 80, "timeout")]
    title, *rows, more = shown(observer.widget(sessions, 100))
    assert (title, len(rows), more) == ("CodeMode", 8, "… +3 more")
    assert rows[:2] == ["◉ running  00000020 · Cell 3 · 1.2 s", "○ idle     00000008 · Cell 3 · ✓ completed · 1.2 s"]
    assert plain(observer.footer(sessions)) == "◉ 1 running · 10 live"


def test_the_observer_fades_ten_seconds_after_the_last_activity():
    sessions = [session(1, used=50), session(2, "ended", 100, "cancellation")]
    assert shown(observer.widget(sessions, 109.9))[2].startswith("■ cancelled  00000002")
    assert observer.widget(sessions, 110) == observer.footer(sessions) == []


@pytest.mark.parametrize(
    "text", ["1", "", "f({a: [1]})", "'{'", "// {", "/[(]/.test(s)", "`a${{b: 1}.b}`", "i++", ")", "`/*`", "'/*'", "x!"]
)
def test_complete_cells(text):
    assert is_complete(text)


@pytest.mark.parametrize("text", ["f(", "if (a) {\n b", "`a\nb", "`${f(", "const a =", "x =>", "/* note", "a.", "a &&"])
def test_unfinished_cells(text):
    assert not is_complete(text)


def test_any_open_operator_needs_more_but_type_arguments_do_not():
    assert not any(is_complete(f"a {operator}") for operator in ["===", "!==", "<", "/", "**", "-=", "??=", "^"])
    assert is_complete("x as Map<string, Set<T>>")
