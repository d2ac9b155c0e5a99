"""The limits on a repair: it may change no more than its findings need.

A check that points at a few words knows nothing about the rest of the sentence, so it would pass
any sentence at all that a model puts there. Code therefore compares each replacement with the text
that it replaces. A finding that covers a whole passage, or that comes from the critic, sets no such
limit, because its judge reads the new text for its meaning.
"""

import math
import re
from collections.abc import Sequence
from itertools import product

from .._machine.run import Draft
from .._machine.values import Finding
from .._support.types import Span
from .._text import negations
from .._text.edits import merged
from .._text.numbers import NUMBER_OR_TIME
from .._text.refusal import REFUSAL

# Such as "N/A", "<new value>", "No change needed." or "Your text goes here".
_PLACEHOLDER = re.compile(
    r"(?i)\W*(?:n/?a|none|null|string|todo|tbd|unchanged|same|removed|deleted|redacted"
    r"|no changes?(?: (?:is |are )?(?:needed|required|necessary))?|lorem ipsum.*|.* goes here)?\W*"
    r"|[<\[{(][^<>\[\]{}()]*[>\]})]\W*"
    r"|.*\b(?:new|revised|mended|your) (?:passage|wording|value)\b.*"
)
_APOLOGY = re.compile(r"(?i)\W*(?:sorry|unable to|unfortunately|cannot (?:comply|help|assist))\b")
_SPEAKS_FOR_ITSELF = re.compile(r"\bI\b|\b[Ww]e (?:can|will|are|apo)|(?i:sorry|unfortunately)")
_SPOKEN_WITH_A_VOWEL = re.compile(r"\W?(?:8|1[18](?!\d))")
_GRAMMAR_WORDS = frozenset(["a", "an", "the", "of", "that", "is", "are", "do", "does"])
"""A repair may add or drop these. They cannot change what a sentence claims."""

_MAX_CORRECTIONS = 12
_EXTRA_WORDS = 3
"""How many more words than it replaces a repair may put in place of each fault."""
_MAX_ARTICLE_LENGTH = 4


def is_non_answer(old: str, new: str) -> bool:
    """Return whether `new` is empty, a placeholder or a refusal, where `old` was none."""
    if _PLACEHOLDER.fullmatch(new) and not (new and _PLACEHOLDER.fullmatch(old)):
        return True
    declines = REFUSAL.search(new) or (_APOLOGY.match(new) and not _APOLOGY.match(old))
    return bool(declines) and not _SPEAKS_FOR_ITSELF.search(old)


def is_within_limits(draft: Draft, passage: Span, new: str) -> bool:
    """Return whether `new` may replace this part of the draft's text."""
    if values := wrong_values(draft, passage):
        return _changes_only_values(draft.text, passage, values, new)
    faults = _words_at_fault(draft, passage)
    if not faults:
        return True
    if negations.is_reversal(draft.text, passage, faults, new):
        return False
    return _changes_only_words(draft.text, passage, faults, new)


def wrong_values(draft: Draft, passage: Span) -> dict[Span, tuple[str, ...]]:
    """Return the location of each wrong value in a passage, with the candidates to replace it.

    The result is empty if the passage has any other kind of fault.
    """
    candidates = {
        value: (value,) if new is None else new
        for check in draft.checks
        for value, new in check.replacements.items()
    }
    findings = _findings_in(draft, passage)
    if not all(f.quote in candidates and f.reason in draft.reasons for f in findings):
        return {}
    return {finding.span: candidates[finding.quote] for finding in findings if finding.span}


def is_faulted_by_critic(draft: Draft, passage: Span) -> bool:
    """Return whether the critic has a finding in this passage."""
    return any(finding.reason not in draft.reasons for finding in _findings_in(draft, passage))


def corrections_of(draft: Draft, passage: Span) -> list[str]:
    """Return the passage with each combination of candidates in place of its wrong values.

    The result is empty if a value has no candidate, or if there are too many to choose from.
    """
    values = dict(sorted(wrong_values(draft, passage).items()))
    if not values or math.prod(map(len, values.values())) > _MAX_CORRECTIONS:
        return []
    first, *others = _between(draft.text, passage, list(values))
    corrections = []
    for chosen in product(*values.values()):
        text = first
        for value, following in zip(chosen, others, strict=True):
            text = _with_article_for(value, text) + value + following
        corrections.append(" ".join(text.split()))
    return corrections


def words_in(text: str) -> list[str]:
    """Return the words of a text. In scripts without spaces, each character is a word."""
    return re.findall(r"[\u2e80-\ud7af]|[^\W_\u2e80-\ud7af]+", text)


def _with_article_for(value: str, before: str) -> str:
    """Return the text before a number, with "a" or "an" as that number needs it."""
    if not re.match(r"\W?\d", value):
        return before
    ending = "n " if _SPOKEN_WITH_A_VOWEL.match(value) else " "
    return re.sub(r"\b([Aa])n? \Z", rf"\g<1>{ending}", before)


def _findings_in(draft: Draft, passage: Span) -> list[Finding]:
    start, end = passage
    return [f for f in draft.findings if f.span and f.span[0] < end and f.span[1] > start]


def _words_at_fault(draft: Draft, passage: Span) -> list[Span]:
    """Return the parts of a passage that checks point at, or nothing if all of it may change."""
    claims = {link.span for link in draft.doubts}
    spans = []
    for finding in _findings_in(draft, passage):
        assert finding.span is not None
        covers_passage = finding.span[0] <= passage[0] and finding.span[1] >= passage[1]
        if covers_passage or finding.span in claims or finding.reason not in draft.reasons:
            return []
        spans.append((max(finding.span[0], passage[0]), min(finding.span[1], passage[1])))
    return merged(spans)


def _between(text: str, passage: Span, faults: Sequence[Span]) -> list[str]:
    """Return the pieces of a passage before, between and after its faults."""
    edges = [passage[0], *(edge for fault in faults for edge in fault), passage[1]]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _changes_only_values(
    text: str, passage: Span, values: dict[Span, tuple[str, ...]], new: str
) -> bool:
    """Return whether each value became one of its candidates, and nothing else changed.

    A value without candidates may get other digits.
    """
    spans = merged(values)
    first, *others = _between(text, passage, spans)
    pattern = _literally(first)
    for span, following in zip(spans, others, strict=True):
        old = text[slice(*span)]
        if candidates := values.get(span):
            value = "|".join(map(_literally, [old, *candidates]))
        else:
            value = NUMBER_OR_TIME.join(map(_literally, re.split(NUMBER_OR_TIME, old)))
        pattern += f"(?i:{value}){_literally(following)}"
    return re.fullmatch(pattern, new.strip()) is not None


def _literally(text: str) -> str:
    """Return a pattern for this text, however its lines are wrapped, and with "a" or "an"."""
    words = re.split(r"\s+", text)
    return r"\s+".join("[Aa]n?" if w.lower() in ("a", "an") else re.escape(w) for w in words)


def _changes_only_words(text: str, passage: Span, faults: Sequence[Span], new: str) -> bool:
    """Return whether all other words stay in their order, with a few new ones at each fault."""
    words = _content_words(new)
    pieces = [_content_words(piece) for piece in _between(text, passage, faults)]
    starts = {0}  # where in `words` the next piece could begin
    for piece, fault in zip(pieces, faults, strict=False):
        at_fault = words_in(text[slice(*fault)])
        may_have_numbers = any(map(str.isdigit, at_fault))
        ends = {start + len(piece) for start in starts if _fits(piece, words, start)}
        starts = {
            end + count
            for end in ends
            for count in range(len(at_fault) + _EXTRA_WORDS + 1)
            if may_have_numbers or not any(map(str.isdigit, words[end : end + count]))
        }
    return any(start <= len(words) and words[start:] == pieces[-1] for start in starts)


def _fits(piece: list[str], words: list[str], start: int) -> bool:
    """Return whether the words before a fault stand at `start`.

    The last one may be inflected if it is as short as an article: "ein" may become "eine".
    """
    found = words[start : start + len(piece)]
    if len(found) < len(piece) or found[:-1] != piece[:-1]:
        return False
    if found == piece:
        return True
    old = piece[-1]
    new = found[-1]
    is_short = max(len(old), len(new)) <= _MAX_ARTICLE_LENGTH
    return is_short and old.isalpha() and old[0] == new[0]


def _content_words(text: str) -> list[str]:
    words = words_in(re.sub("n['\u2019]t\\b", " not", text.casefold()))
    return [word for word in words if word not in _GRAMMAR_WORDS]
