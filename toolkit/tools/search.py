"""Finds tools by name or by what they do."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from toolkit.tools.tool import Tool

_LONGEST_QUERY = 500
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\dA-Za-z_]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ing|ed|es|(?<!s)s|e|y)$")
_FILLERS = frozenset({"a", "an", "the", "of", "to", "in", "on", "for", "and", "or", "with", "from", "by", "is"})
_NAME_WEIGHT = 3.0
_PARAMETER_WEIGHT = 0.4


class SearchIndex:
    """Ranks tools by their rare words, as BM25 does. A word of the name counts most, and an exact name comes first."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._weights: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for name, tool in self._tools.items():
            for word, weight in _weighted_words(tool).items():
                self._weights[word][name] = weight

    def named(self, query: str) -> list[Tool]:
        """The tools that `query` names, if it is nothing but exact names."""
        names = [query] if query in self._tools else _names(query)
        return [self._tools[name] for name in names] if all(name in self._tools for name in names) else []

    def search(self, query: str) -> list[Tool]:
        """The matching tools, the best first. An empty query matches all."""
        query = query[:_LONGEST_QUERY]
        if not query.strip(" *"):
            return list(self._tools.values())
        scores: defaultdict[str, float] = defaultdict(float)
        for word in dict.fromkeys(_words(query)):
            weights = self._weights.get(word) or self._containing(word)
            rarity = math.log(1 + len(self._tools) / (len(weights) or 1))
            for name, weight in weights.items():
                scores[name] += rarity * weight
        exact = {query, *(name for name in _names(query) if not name.isalpha())} & self._tools.keys()
        exact |= {tool.name for tool in self.named(query)}
        # People often know a tool by the name that its own server gives it.
        suffix = f"_{query.strip()}"
        ranked = sorted(
            scores.keys() | exact,
            key=lambda name: (name != query, name not in exact, not name.endswith(suffix), -scores[name], name),
        )
        return [self._tools[name] for name in ranked]

    def _containing(self, part: str) -> dict[str, float]:
        """For half a word, and for scripts that put no spaces between words."""
        if len(part) < 3 and part.isascii():
            return {}
        found = (weights for word, weights in self._weights.items() if part in word)
        return {name: weight / 2 for weights in found for name, weight in weights.items()}


def summary(tool: Tool, longest: int = 100) -> str:
    """The first sentence of the description."""
    sentence = re.split(r"(?<=[.!?])\s|\n", tool.description.strip(), maxsplit=1)[0].strip()
    return sentence if len(sentence) <= longest else sentence[: longest - 1] + "…"


def _names(query: str) -> list[str]:
    return list(dict.fromkeys(name.removeprefix("tools.") for name in query.replace(",", " ").split()))


def _words(text: str) -> list[str]:
    words = (word.lower() for word in _WORD.findall(text))
    return [_ENDING.sub("", word) for word in words if word not in _FILLERS]


def _weighted_words(tool: Tool) -> dict[str, float]:
    properties = tool.input_schema.get("properties")
    terms = []
    for key, schema in properties.items() if isinstance(properties, dict) else ():
        # Tools that do several jobs list them in an enum.
        terms += [str(key), str(schema.get("enum", "")) if isinstance(schema, dict) else ""]
    weights = dict.fromkeys(_words(" ".join(terms)), _PARAMETER_WEIGHT)
    described = _words(tool.description)
    for word, count in Counter(described).items():
        weights[word] = weights.get(word, 0) + 2 * count / (count + 0.5 + len(described) / 30)
    named = _words(tool.name)
    for word in set(named):
        weights[word] = weights.get(word, 0) + _NAME_WEIGHT * (1 + 1 / len(named))
    return weights
