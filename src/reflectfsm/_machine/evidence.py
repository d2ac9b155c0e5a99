"""The one rule for what counts as evidence. No model's turn, tool's error or draft does."""

import re
from typing import TypedDict

from .._text.messages import text_of
from .run import Run


class Evidence(TypedDict):
    sources: dict[str, str]
    given: dict[str, str]
    """The instructions, the results of tools that succeeded, and what the draft is an edit of."""
    turns: list[str]
    """What the user has said. It may be a wish or a guess, so it weighs less than those."""
    feedback: list[list[str]]
    """Each wish for a change, and the text that it was about."""


def evidence(run: Run) -> Evidence:
    spec = run.spec

    def turns(*roles: str) -> list[str]:
        return [text_of(message) for message in spec.prompt if message["role"] in roles]

    results = [result for result in turns("tool") if not re.match(r"Error\b", result)]
    given = {"instructions": "\n\n".join([spec.instructions, *turns("system", "developer")])}
    given |= {f"tool {n}": result for n, result in enumerate([*results, *run.tool_results], 1)}
    if spec.made_from and not spec.feedback:  # in a revision, that text was under review once
        given["original"] = spec.made_from
    about = [*[""] * len(spec.feedback), *spec.sent_back, spec.draft or ""][-len(spec.feedback) :]
    return {
        "sources": spec.sources,
        "given": {name: text for name, text in given.items() if text.strip()},
        "turns": turns("user"),
        "feedback": [list(pair) for pair in zip(spec.feedback, about, strict=False)],
    }


def only(sources: dict[str, str]) -> Evidence:
    return {"sources": sources, "given": {}, "turns": [], "feedback": []}
