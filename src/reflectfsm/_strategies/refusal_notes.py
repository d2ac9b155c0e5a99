"""Tells a model which of its replacements code refused, and why. Otherwise it sends them again.

Only the latest reply is described, so a request does not grow with the run. What the model wrote is
quoted as JSON on one line, so it cannot pass for a part of the request.
"""

import json
import re
from collections.abc import Sequence

from .._machine.run import Draft, RefusedReplacement
from .._text.paths import is_within
from .planning import SHORT, clipped, feedback_share


def on_reply(latest: Draft) -> str:
    """Return the note on a reply that was refused as a whole, or else an empty string."""
    for refused in latest.refused:
        if not (refused.passage or refused.path):
            return _note("reply", refused, SHORT)
    return ""


def on_passages(latest: Draft, passages: Sequence[str]) -> list[str]:
    """Return a note for each of these passages, which is empty if nothing was refused for it.

    Passages are recognized by their text, because accepted replacements change their numbers and
    their locations.
    """
    share = feedback_share(len(passages))
    notes = [""] * len(passages)
    unmatched = []
    for refused in latest.refused:
        same = (i for i, text in enumerate(passages) if text == refused.passage and not notes[i])
        if (index := next(same, None)) is not None:
            notes[index] = _note("replacement", refused, share)
        elif refused.passage:
            unmatched.append(refused)
    for refused in unmatched:  # a passage may since have been split, or joined with its neighbour
        for index, text in enumerate(passages):
            if not notes[index] and (text in refused.passage or refused.passage in text):
                notes[index] = _note("replacement", refused, share)
    return notes


def on_fields(latest: Draft, paths: Sequence[str]) -> list[str]:
    """Return a note for each of these paths, which is empty if nothing was refused for it."""
    share = feedback_share(len(paths))
    notes = []
    for path in paths:
        related = (r for r in latest.refused if r.path and _overlap(r.path, path))
        refused = next(related, None)
        notes.append(_note("value", refused, share) if refused else "")
    return notes


def _overlap(one: str, other: str) -> bool:
    return one == other or is_within(one, other) or is_within(other, one)


def _note(noun: str, refused: RefusedReplacement, max_length: int) -> str:
    if refused.text is None:
        return f"Your last reply had no {noun} for this. {refused.reason}"
    if refused.path and len(refused.text) <= max_length:  # it is JSON already
        quoted = re.sub(r"\s*[\r\n]\s*", " ", refused.text)
    else:
        quoted = json.dumps(clipped(refused.text, max_length), ensure_ascii=False)
    return f"Your last {noun}, {quoted}, was refused. {refused.reason}"
