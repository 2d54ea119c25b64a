import asyncio
import os
import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.workspace.conftest import make
from toolkit.errors import ToolError
from toolkit.tools.workspace import search_pool
from toolkit.tools.workspace.host_tree import HostTree
from toolkit.tools.workspace.prefilter import prefilter
from toolkit.tools.workspace.walk import walk


def git(root, *arguments):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "core.excludesFile="]
    return subprocess.run(["git", *settings, *arguments], cwd=root, check=True, capture_output=True, text=True).stdout


async def test_globs(tools, root):
    make(root, dict.fromkeys(["a.py", ".b.py", "src/c.py", "src/d.ts", "src/deep/e.py"], ""))
    for pattern, path, expected in [
        ("*.py", ".", [".b.py", "a.py", "src/c.py", "src/deep/e.py"]),
        ("./*.py", ".", [".b.py", "a.py"]),
        ("src/*.{py,ts}", ".", ["src/c.py", "src/d.ts"]),
        ("src/**/*.py", ".", ["src/c.py", "src/deep/e.py"]),
        ("deep/**", "src", ["src/deep/e.py"]),
        ("**/[cd].*", "src", ["src/c.py", "src/d.ts"]),
        ("*.PY", ".", []),
    ]:
        assert await tools.find(pattern=pattern, path=path) == {"paths": expected}
    for pattern in ["/etc/*", "src/", "{1..99999}"]:
        with pytest.raises(ToolError, match="Invalid glob"):
            await tools.find(pattern=pattern)


async def test_ignore_files_count_and_git_config_does_not_run(tools, root, monkeypatch):
    main = root.parent / "main"
    git(root.parent, "init", main)
    git(main, "commit", "--allow-empty", "-m", "first")
    git(main, "worktree", "add", "--detach", root)
    git(main, "config", "core.fsmonitor", f"touch {root.parent}/ran")
    make(main, {".git/info/exclude": "excluded\n/git\n*.py\n"})
    make(root, {".gitignore": "\ufeff*.log\r\nbuild/ \r\n", "src/.gitignore": "!keep.log\n/a\n", "src/.ignore": "b"})
    kept = ["a", "b", "src/deep/a", "src/keep.log"]
    ignored = ["excluded", "x.log", "build/out", "build/x.log", "src/a", "src/deep/b", "src/x.log"]
    make(root, dict.fromkeys(kept + ignored, "needle"))
    # What a careless search would take for its own programs and libraries.
    make(root, {"git": f"#!/bin/sh\ntouch {root.parent}/ran", "bracex.py": f"open('{root.parent}/ran', 'w')"})
    (root / "git").chmod(0o755)
    monkeypatch.chdir(root)
    monkeypatch.setenv("PATH", f".{os.pathsep}{os.environ['PATH']}")
    assert await tools.find(pattern="[!.]*") == {"paths": kept}
    assert [each["path"] for each in (await tools.grep(pattern="needle"))["matches"]] == kept
    assert await tools.find(pattern="*", path="src/deep") == {"paths": ["src/deep/a"]}
    assert await tools.find(pattern="*", path="build") == {"paths": ["build/out"]}
    assert not (root.parent / "ran").exists()


async def test_tracked_files_are_searched_whatever_git_would_ignore(tools, root):
    make(
        root,
        dict.fromkeys(["a.log", "build/deep/kept", "build/gone", "build/.env", "logs/x.log", "vendor/v"], "needle"),
    )
    git(root, "init"), git(root, "add", ".")
    git(root, "config", "core.fsmonitor", f"touch {root.parent}/ran")
    make(
        root,
        {".gitignore": "*.log\nbuild/\nvendor", ".ignore": "vendor", "b.log": "needle", "build/deep/out": "needle"},
    )
    (root / "build/gone").unlink()
    (root / "logs").rename(root.parent / "logs"), (root / "logs").symlink_to("../logs")
    assert [each["path"] for each in (await tools.grep(pattern="needle"))["matches"]] == ["a.log", "build/deep/kept"]
    assert await tools.find(pattern="*.log") == {"paths": ["a.log"]}
    assert await tools.find(pattern="deep/k*", path="build") == {"paths": ["build/deep/kept"]}
    assert not (root.parent / "ran").exists()


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    root = tmp_path_factory.mktemp("repository")
    git(root, "init")
    folders = ["", "a/", "b/", "a/a/", "a/b/", "a/b/a/", "b/.c/"]
    make(root, {folder + name: "" for folder in folders for name in ["ab", "a.x", ".x", "c", "c d", "#c", "{a,b}"]})
    git(root, "add", "ab", "a/b/c", "b/.c/a.x")
    return root


segments = st.sampled_from(
    ["a", "b", "c", "*", "**", "*.x", "a*", "?", "[ab]", "[!a]*", ".*", "c\\ d", "\\#c", "{a,b}"]
)
rules = st.tuples(
    st.sampled_from(["", "", "!", "/", "!/", "#"]),
    st.lists(segments, min_size=1, max_size=3).map("/".join),
    st.sampled_from(["", "", "/", " ", "\r"]),
).map("".join)
ignore_files = st.lists(rules, max_size=4).map("\n".join)


@settings(max_examples=200)
@given(ignore_files, ignore_files, ignore_files)
def test_ignore_rules_agree_with_git(repository, top, nested, excludes):
    make(repository, {".gitignore": top, "a/.gitignore": nested, ".git/info/exclude": excludes})
    expected = sorted(git(repository, "ls-files", "-coz", "--exclude-standard").split("\0")[:-1])
    assert walk(HostTree(str(repository)), "", False, "", [], secrets=False, symlinks=True) == expected


async def test_grep(tools, root):
    make(root, {"a.txt": "\ufeffone\r\nTwo (2)\r\nthree\r\n", "b.md": b"caf\xe9 one", "binary": b"one\0", "empty": ""})

    async def lines(pattern, **options):
        return [(each["path"], each["line"]) for each in (await tools.grep(pattern=pattern, **options))["matches"]]

    assert await lines("^one$") == [("a.txt", 1)]
    assert await lines("one|three") == [("a.txt", 1), ("a.txt", 3), ("b.md", 1)]
    assert await lines("one", glob="*.md") == await lines("one", path="b.md") == [("b.md", 1)]
    assert (
        await lines("tWO", ignoreCase=True) == await lines("o (2", literal=True) == await lines(r"\d") == [("a.txt", 2)]
    )
    assert await lines(r"one\sTwo") == await lines("^$") == []
    assert await tools.grep(pattern="Two", context=5) == {
        "matches": [{"path": "a.txt", "line": 2, "text": "Two (2)", "before": ["one"], "after": ["three"]}]
    }
    with pytest.raises(ToolError, match=r"Invalid regular expression.*literal"):
        await lines("(")


async def test_many_matches_come_whole_or_not_at_all(workspace, root, container_id):
    count = 1100 if container_id else 6100  # Enough for a second shell and a second fetch, or a second process.
    make(root, {f"{n % 7}/{n}": "needle" if n % 2 == 0 else "" for n in range(count)})
    paths = [each["path"] for each in (await workspace.grep("needle"))["matches"]]
    assert paths == sorted(f"{n % 7}/{n}" for n in range(0, count, 2))
    make(root, {"large": ("needle" * 100 + "\n") * 15_000})
    with pytest.raises(ToolError, match=r"exceeds 8 MiB\. Narrow"):
        await workspace.grep("needle")


async def test_a_name_that_is_not_utf8_breaks_nothing(tools, root):
    try:
        make(root, {os.fsdecode(b"\xff"): "needle"})
    except OSError:
        pytest.skip("needs a file system that allows such names")
    assert await tools.find(pattern="*") == {"paths": ["\ufffd"]}
    assert await tools.grep(pattern="needle") == {"matches": [{"path": "\ufffd", "line": 1, "text": "needle"}]}


async def test_an_endless_match_is_stopped_and_blocks_nothing(tools, root, monkeypatch):
    make(root, {"a": "a" * 100 + "!"})
    endless = asyncio.create_task(tools.grep(pattern="(a+)+$"))
    assert len((await tools.grep(pattern="a!"))["matches"]) == 1
    assert endless.cancel()
    await asyncio.wait([endless])
    monkeypatch.setattr(search_pool, "TIME_LIMIT_SECONDS", 0.2)
    with pytest.raises(ToolError, match="Simplify the pattern"):
        await tools.grep(pattern="(a+)+$")


atoms = st.sampled_from(
    [*"aBké.^-]", "ab", "[ab]", "(?!a)", "(?i:b)", "(?-i:B)", r"\w{2}", r"\d*", r"\b", "[^a]", r"[^\]^-]", r"\W"]
) | st.sampled_from(["a+", "a{2,3}", "[A-Z]+", "[a-k]{1,2}?", r"\d", "(?-i:[^b])", "b?", r"(?a:\W)"])
expressions = st.recursive(
    atoms,
    lambda inner: st.builds(
        str.format, st.sampled_from(["{}{}", "({}|{})", "({})?{}", "({})+{}", "({}|){}"]), inner, inner
    ),
    max_leaves=5,
)


@settings(max_examples=300)
@given(expressions, st.booleans(), st.lists(st.text("aAbBkéÉ\u212a1-]^ ", max_size=6), min_size=10, max_size=10))
def test_no_matching_file_is_passed_over(expression, fold, lines):
    regex = re.compile(expression, re.IGNORECASE if fold else 0)
    wanted, matching = prefilter(regex), [line.encode() + b"\n" for line in lines if regex.search(line)]
    for line in matching:
        assert wanted.passes(line)
    if matching and wanted.shape:
        grep = ["env", "LC_ALL=C", "grep", "-E", "-e", wanted.shape]
        assert subprocess.run(grep, input=b"".join(matching), capture_output=True).stdout == b"".join(matching)


@pytest.mark.parametrize(
    ("expression", "hit", "miss"),
    [("[A-Z]{4}", b"a TODO", b"One Or Two"), (r"\d+\.\d+", b"10.25", b"End. 1."), ("a{20}b", b"a" * 20 + b"b", b"ab")],
)
def test_character_classes_rule_files_out(expression, hit, miss):
    wanted = prefilter(re.compile(expression))
    assert (wanted.passes(hit), wanted.passes(miss)) == (True, False)
