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
from .._text.refusal import REFUSAL

_PLACEHOLDER = re.compile(
    r"(?i)\W*(?:n/?a|none|null|todo|tbd|unchanged|no changes?|same|removed|deleted|redacted)?\W*"
    r"|[<\[{(][^<>\[\]{}()]*[>\]})]\W*"
    r"|.*\b(?:new|revised|mended|your) (?:passage|wording|value)\b.*"
)
_SPEAKS_FOR_ITSELF = re.compile(r"\bI\b|\b[Ww]e (?:can|will|are|apo)|(?i:sorry)")
_SPOKEN_WITH_A_VOWEL = re.compile(r"\W?(?:8|1[18](?!\d))")
_NUMBER = r"\d+(?:[.,:]\d+)*"

_MOST_CORRECTIONS = 12
_FEWEST_WORDS_TO_COMPARE = 3
_EXTRA_WORDS = 3
"""How many more words than it replaces a repair may bring in for each fault, for the grammar."""


def is_non_answer(old: str, new: str) -> bool:
    """Return whether `new` is empty, a placeholder or a refusal, where `old` was none."""
    if _PLACEHOLDER.fullmatch(new) and not (new and _PLACEHOLDER.fullmatch(old)):
        return True
    return bool(REFUSAL.search(new)) and not _SPEAKS_FOR_ITSELF.search(old)


def wrong_values(draft: Draft, passage: Span) -> dict[Span, tuple[str, ...]]:
    """Return the location of each wrong value in a passage, with what may replace it.

    The result is empty if the passage has any other kind of fault.
    """
    allowed = {value: new for check in draft.checks for value, new in check.replacements.items()}
    findings = _findings_in(draft, passage)
    if not all(f.quote in allowed and f.reason in draft.reasons for f in findings):
        return {}
    return {finding.span: allowed[finding.quote] for finding in findings if finding.span}


def corrections_of(draft: Draft, passage: Span) -> list[str]:
    """Return the passage with each combination of candidates in place of its wrong values.

    The result is empty if a value has no candidate, or if there are too many to choose from.
    """
    values = dict(sorted(wrong_values(draft, passage).items()))
    if not values or math.prod(map(len, values.values())) > _MOST_CORRECTIONS:
        return []
    first, *others = _between(draft.text, passage, list(values))
    corrections = []
    for chosen in product(*values.values()):
        text = first
        for value, following in zip(chosen, others, strict=True):
            text = _with_article_for(value, text) + value + following
        corrections.append(" ".join(text.split()))
    return corrections


def _with_article_for(value: str, before: str) -> str:
    """Return the text before a number, with "a" or "an" as that number needs it."""
    if not re.match(r"\W?\d", value):
        return before
    ending = "n " if _SPOKEN_WITH_A_VOWEL.match(value) else " "
    return re.sub(r"\b([Aa])n? \Z", rf"\g<1>{ending}", before)


def is_within_limits(draft: Draft, passage: Span, new: str) -> bool:
    """Return whether `new` may replace a passage of the draft's text."""
    if values := wrong_values(draft, passage):
        return _changes_only_values(draft.text, passage, values, new)
    faults = _words_at_fault(draft, passage)
    if not faults:
        return True
    return (
        _keeps_other_words(draft.text, passage, faults, new, share=1 / 2)
        and _adds_little(draft.text, passage, faults, new)
        and not negations.is_reversal(draft.text, passage, faults, new)
    )


def is_field_within_limits(draft: Draft, field: Span, new: str) -> bool:
    """Return whether `new` may replace the content of a JSON string in the draft's text.

    A field may hold several sentences, and the model is asked for all of it again. So it may be
    reworded more freely than a passage, as long as it can be recognised as the same text.
    """
    faults = _words_at_fault(draft, field)
    if not faults:
        return True
    if values := wrong_values(draft, field):
        return _changes_only_values(draft.text, field, values, new)
    if negations.is_reversal(draft.text, field, faults, new):
        return False
    return _keeps_other_words(draft.text, field, faults, new, share=1 / 3)


def words_in(text: str) -> list[str]:
    """Return the words of a text. In scripts without spaces, each character is a word."""
    return re.findall(r"[\u2e80-\ud7af]|[^\W\u2e80-\ud7af]+", text)


def _distinct_words(text: str) -> set[str]:
    return set(words_in(re.sub("n['\u2019]t\\b", " not", text.casefold())))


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
    """Return whether each value has other digits or is one of its replacements, and no more."""
    spans = merged(values)
    first, *others = _between(text, passage, spans)
    pattern = _literally(first)
    for span, following in zip(spans, others, strict=True):
        other_digits = _NUMBER.join(map(_literally, re.split(_NUMBER, text[slice(*span)])))
        choices = [other_digits, *map(_literally, values.get(span, ()))]
        pattern += f"(?i:{'|'.join(choices)}){_literally(following)}"
    return re.fullmatch(pattern, new.strip()) is not None


def _literally(text: str) -> str:
    """Return a pattern for this text, however its lines are wrapped, and with "a" or "an"."""
    words = ("[Aa]n?" if w.lower() in ("a", "an") else re.escape(w) for w in re.split(r"\s+", text))
    return r"\s+".join(words)


def _keeps_other_words(
    text: str, passage: Span, faults: Sequence[Span], new: str, *, share: float
) -> bool:
    """Return whether `new` has every number that was not at fault, and a share of the words."""
    sound = " ".join(_between(text, passage, faults)).casefold()
    if not set(re.findall(rf"\b{_NUMBER}", sound)) <= set(re.findall(_NUMBER, new)):
        return False
    words = _distinct_words(sound)
    if len(words) < _FEWEST_WORDS_TO_COMPARE:
        return True
    kept = words & _distinct_words(new)
    return sum(map(len, kept)) >= share * sum(map(len, words))  # so that "a" counts for little


def _adds_little(text: str, passage: Span, faults: Sequence[Span], new: str) -> bool:
    at_fault = [word for fault in faults for word in words_in(text[slice(*fault)])]
    added = _distinct_words(new) - _distinct_words(text[slice(*passage)])
    if any(word.isdigit() for word in added) and not any(word.isdigit() for word in at_fault):
        return False
    return len(added) <= len(at_fault) + _EXTRA_WORDS * len(faults)
