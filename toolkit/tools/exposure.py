"""Decides from a list of rules who may call each tool."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from toolkit.settings.model import Exposure, Rule
from toolkit.settings.patterns import compile_pattern


def exposure_by_rules(rules: Sequence[Rule], default: Exposure | None) -> Callable[[str], Exposure | None]:
    """A function for `Registry.replace`. The last rule that matches wins, and `default` stands for none."""
    tests = [(compile_pattern(rule.pattern), rule.exposure) for rule in reversed(rules)]

    @lru_cache(maxsize=65536)
    def exposure_of(name: str) -> Exposure | None:
        return next((exposure for matches, exposure in tests if matches(name)), default)

    return exposure_of
