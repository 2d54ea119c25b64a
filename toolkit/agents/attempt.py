"""One run of the implementer, as its events tell it."""

from dataclasses import dataclass
from typing import Any

from toolkit.agents.presence import Event
from toolkit.streams.process import Report

_LONGEST_LINE = 160


@dataclass
class Attempt:
    outcome: str | None = None
    """`settled`, or why there is nothing to review; `None` while it runs."""
    cause: str = ""
    text: str = ""
    """Its last words."""
    tokens: int | None = None
    cost: float | None = None
    _last: Event | None = None

    def end(self, outcome: str, cause: str = "") -> None:
        if self.outcome is None:
            self.outcome, self.cause = outcome, cause

    def take(self, event: Event, report: Report) -> None:
        match event["type"]:
            case "tool":
                report(f"  {event['name']} {' '.join(event['about'].split())}"[:_LONGEST_LINE].rstrip())
            case "message":
                self._last, self.text = event, event["text"]
                self._count(event.get("usage") or {})
            case "usage":
                self._count(event.get("usage") or {})
            case "blocked":
                self.end("blocked", f"it stopped to ask a person: {event.get('title') or 'no title'}")
            case "settled":
                self._settle(event["aborted"])

    def describe_usage(self) -> str:
        tokens = "tokens unavailable" if self.tokens is None else f"{self.tokens:,} tokens"
        return f"{tokens}, {'cost unavailable' if self.cost is None else f'${self.cost:.4f}'}"

    def _count(self, usage: dict[str, Any]) -> None:
        # Pi gives zero for a provider that reports no usage, and for a model whose price it does not know.
        if tokens := usage.get("totalTokens"):
            self.tokens = (self.tokens or 0) + tokens
        if cost := usage.get("cost", {}).get("total"):
            self.cost = (self.cost or 0) + cost

    def _settle(self, aborted: bool) -> None:
        """Pi settles after a failure too, so only its last message shows whether it finished."""
        last = self._last or {}
        reason = last.get("stopReason")
        if aborted or reason == "aborted":
            self.end("cancelled", "it was interrupted")
        elif reason == "stop" and self.text.strip():
            self.end("settled")
        elif reason == "error":
            self.end("provider-error", last.get("error") or "the provider gave no reason")
        elif reason == "length":
            self.end("incomplete", "the model reached its output limit")
        else:
            self.end("incomplete", "it stopped without a final message")
