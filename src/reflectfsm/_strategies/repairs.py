"""The limits on a repair: it may change no more than its findings need.

A check that points at a few words knows nothing about the rest of the sentence, so it would pass
any sentence at all that a model puts there. Code therefore compares each replacement with the text
that it replaces. A finding that covers a whole passage, or that comes from the critic, sets no such
limit, because its judge reads the new text for its meaning.
"""

import math
import re
from collections.abc import Sequence
from functools import partial
from itertools import product

from .._machine.run import Draft
from .._machine.values import Finding
from .._support.types import Span
from .._text import negations
from .._text.edits import merged
from .._text.numbers import NUMBER_OR_TIME
from .._text.refusal import REFUSAL
from .._text.same_value import has_year, is_day_of, is_same_value
from . import refusal_reasons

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
_MAX_WORDS_IN_A_PHRASE = 50
"""Up to this many extra words count as a phrase that is too long. This only selects the reason."""
_MAX_ARTICLE_LENGTH = 4
_MAX_VALUE_LENGTH = 60
"""The most characters that a candidate may take up when it is written in another form."""


def is_non_answer(old: str, new: str) -> bool:
    """Return whether `new` is empty, a placeholder or a refusal, where `old` was none."""
    if _PLACEHOLDER.fullmatch(new) and not (new and _PLACEHOLDER.fullmatch(old)):
        return True
    declines = REFUSAL.search(new) or (_APOLOGY.match(new) and not _APOLOGY.match(old))
    return bool(declines) and not _SPEAKS_FOR_ITSELF.search(old)


def broken_limit(draft: Draft, passage: Span, new: str) -> str | None:
    """Return why `new` may not replace this part of the draft's text, or `None` if it may."""
    if values := wrong_values(draft, passage):
        return _broken_limit_on_values(draft.text, passage, values, new)
    faults = _words_at_fault(draft, passage)
    if not faults:
        return None
    if negations.count_negations(draft.text[slice(*passage)]) != negations.count_negations(new):
        return refusal_reasons.CHANGES_NEGATION
    if negations.is_reversal(draft.text, passage, faults, new):
        return refusal_reasons.MOVES_NEGATION
    return _broken_limit_on_words(draft.text, passage, faults, new)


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


def _broken_limit_on_values(
    text: str, passage: Span, values: dict[Span, tuple[str, ...]], new: str
) -> str | None:
    """Return a reason, unless each value became one of its candidates and nothing else changed."""
    spans = merged(values)
    first, *others = map(_literally, _between(text, passage, spans))
    allowed = [_allowed_values(text[slice(*span)], values.get(span, ())) for span in spans]
    others[-1] += r"\Z"
    new = new.strip()
    opening = re.match(first, new)
    starts = {opening.end()} if opening else set()  # where in `new` the next value could begin
    for span, value, following in zip(spans, allowed, others, strict=True):
        rest = re.compile(following)
        starts = {
            match.end()
            for start in starts
            for end in range(start + 1, len(new) + 1)
            if (match := rest.match(new, end))
            if re.fullmatch(value, new[start:end])
            or _is_a_candidate(new[start:end], text[slice(*span)], values.get(span, ()))
        }
    if starts:
        return None
    # To name the cause, find what stands in the place of each value.
    with_any_values = first + "".join(f"(?>(.*?){following})" for following in others)
    if match := re.match(with_any_values, new, re.DOTALL):
        for value, offered in zip(allowed, match.groups(), strict=True):
            if not re.search(rf"(?<![\w.,]){value}(?!\w|[.,]\d)", offered):
                return refusal_reasons.VALUE_NOT_IN_SOURCES
    return refusal_reasons.CHANGES_OTHER_WORDS


def _is_a_candidate(offered: str, old: str, candidates: Sequence[str]) -> bool:
    """Return whether `offered` is a candidate in any form. It may lack a year if `old` does."""
    if len(offered) > _MAX_VALUE_LENGTH or offered != offered.strip(" ,"):
        return False
    return any(
        is_same_value(offered, candidate) or (not has_year(old) and is_day_of(offered, candidate))
        for candidate in candidates
    )


def _allowed_values(old: str, candidates: Sequence[str]) -> str:
    """Return a pattern for what may replace a value. Without candidates, its digits may change."""
    if candidates:
        pattern = "|".join(map(_literally, [old, *candidates]))
    else:
        pattern = NUMBER_OR_TIME.join(map(_literally, re.split(NUMBER_OR_TIME, old)))
    return f"(?i:{pattern})"


def _literally(text: str) -> str:
    """Return a pattern for this text, however its lines are wrapped, and with "a" or "an"."""
    words = re.split(r"\s+", text)
    return r"\s+".join("[Aa]n?" if w.lower() in ("a", "an") else re.escape(w) for w in words)


def _broken_limit_on_words(
    text: str, passage: Span, faults: Sequence[Span], new: str
) -> str | None:
    """Return a reason, unless only the words at fault changed, and to a few words at most."""
    keeps_the_rest = partial(_changes_only_words, text, passage, faults, new)
    if keeps_the_rest(extra_words=_EXTRA_WORDS, may_add_numbers=False):
        return None
    # To name the cause, lift one limit after the other.
    if keeps_the_rest(extra_words=_EXTRA_WORDS, may_add_numbers=True):
        return refusal_reasons.ADDS_NUMBER
    if keeps_the_rest(extra_words=_MAX_WORDS_IN_A_PHRASE, may_add_numbers=True):
        return refusal_reasons.TOO_MANY_NEW_WORDS
    return refusal_reasons.CHANGES_OTHER_WORDS


def _changes_only_words(
    text: str,
    passage: Span,
    faults: Sequence[Span],
    new: str,
    *,
    extra_words: int,
    may_add_numbers: bool,
) -> bool:
    """Return whether all other words stay in their order, with a few new ones at each fault."""
    words = _content_words(new)
    pieces = [_content_words(piece) for piece in _between(text, passage, faults)]
    starts = {0}  # where in `words` the next piece could begin
    for piece, fault in zip(pieces, faults, strict=False):
        at_fault = words_in(text[slice(*fault)])
        may_have_numbers = may_add_numbers or any(map(str.isdigit, at_fault))
        ends = {start + len(piece) for start in starts if _fits(piece, words, start)}
        starts = {
            end + count
            for end in ends
            for count in range(len(at_fault) + extra_words + 1)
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
