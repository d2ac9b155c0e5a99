"""The one rule for what counts as evidence. A model's turn or a tool's error never does."""

import re
from typing import TypedDict

from .._text.messages import text_of
from .run import Run


class Evidence(TypedDict):
    """The texts that a draft may be checked against."""

    sources: dict[str, str]
    """The call's sources, by name."""
    given: dict[str, str]
    """The instructions, the results of tools that succeeded, and what the draft is an edit of."""
    turns: list[str]
    """What the user has said. It may be a wish or a guess, so it weighs less than those."""
    feedback: list[list[str]]
    """Each change that a person asked for, and the text that it was about."""


def evidence(run: Run) -> Evidence:
    """Return the evidence that the run has so far."""
    spec = run.spec

    def turns(*roles: str) -> list[str]:
        return [text_of(message) for message in spec.prompt if message["role"] in roles]

    # `tool_rounds` makes the result of every refused, failed or interrupted call begin that way.
    results = [result for result in turns("tool") if not re.match(r"Error\b", result)]
    given = {"instructions": "\n\n".join([spec.instructions, *turns("system", "developer")])}
    for number, result in enumerate([*results, *run.tool_results], 1):
        given[f"tool {number}"] = result
    if spec.made_from and not spec.feedback:  # in a revision, that text was itself under review
        given["original"] = spec.made_from
    # An old trace may have feedback without the text that it was about.
    subjects = [*[""] * len(spec.feedback), *spec.sent_back, spec.draft or ""]
    feedback = zip(spec.feedback, subjects[-len(spec.feedback) :], strict=False)
    return {
        "sources": spec.sources,
        "given": {name: text for name, text in given.items() if text.strip()},
        "turns": turns("user"),
        "feedback": [list(pair) for pair in feedback],
    }


def only(sources: dict[str, str]) -> Evidence:
    """Return evidence that consists of these sources alone."""
    return {"sources": sources, "given": {}, "turns": [], "feedback": []}
