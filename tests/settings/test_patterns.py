from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit.settings.patterns import compile_pattern


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("github_*", "github_get", "GitHub_get"),
        ("read", "read", "read_all"),
        ("read", "read", "read\n"),
        ("?d", "3d", "d"),
        ("{read,ls}", "ls", "grep"),
        ("a{1..3}", "a2", "a4"),
        ("[a-c]x", "bx", "dx"),
        ("[!a-c]x", "dx", "bx"),
        ("@(get|list)_*", "list_a", "put_a"),
        ("!(get)", "put", "get"),
        ("!get_*", "put_a", "get_a"),
        ("a.b", "a.b", "a_b"),
        (r"a\*", "a*", "ab"),
        ("s_*", "s_a/.b", "t_a"),
    ],
)
def test_matching(pattern, matching, other):
    assert compile_pattern(pattern)(matching)
    assert not compile_pattern(pattern)(other)


@pytest.mark.parametrize("pattern", ["", " a", "a[", "{a,b", "a}", "@(a", "a\\", "[z-a]", "{1..99999}", "a" * 2000])
def test_invalid(pattern):
    with pytest.raises(ValueError, match="it"):
        compile_pattern(pattern)


@given(st.text("ab*?[]{}()!@|,.-^\\", max_size=12), st.text("ab./", min_size=1))
def test_any_pattern_is_usable_or_refused(pattern, name):
    assert compile_pattern("*")(name)
    with suppress(ValueError):
        assert compile_pattern(pattern)(name) in (True, False)
