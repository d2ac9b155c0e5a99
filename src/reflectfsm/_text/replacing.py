"""Swaps words where they plainly stand in a sentence, and keeps that sentence sound."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._support.types import Span
from .edits import Edit, Edits
from .fences import fenced_blocks
from .negations import is_denied
from .words import NormalizedText, Term, stands_alone

_CODE = re.compile(
    r"(?<![`\\])(`{1,2}+)[^`\n]{1,500}+\1"
    r"|\]\([^()\s]++|^ {0,3}\[[^\]\n]{1,200}+\]: *+\S++(?= *+$| ++[\"'(])"  # a link's target
    r"|</?[A-Za-z][^<>\n]{0,500}+>|\{\{?[\w. ]{1,80}+\}"  # a tag, or a slot in a template
    r'|[{,]\s{0,200}+"[^"\n]{1,200}+"(?=:)',  # a key in JSON
    re.MULTILINE,
)
_NEAR = 80  # characters, to each side of a word
_MARKS = "*_[(\"'\u201c\u2018\ufffc"
_ARTICLE = re.compile(rf"(?<![\w'-])([Aa]n?|AN)[\s>]+[{re.escape(_MARKS)}]*\Z")
_ENGLISH = re.compile(r"(?i)\b(?:the|is|are|and|of|to|it|you|we|this|that|for|with)\b")
_TAKES_AN = re.compile(r"[aio]|e(?!u|we)|h(?:our|onest|onou?r|eir)|u(?:[bglmp]|n[^ia]|r[gn]|tt)")
_TAKES_A = re.compile(r"onc?e\b|eu|u(?:s[aeu]|ti|ni[cfoqtv]|bi)|(?!her)[b-df-hj-np-tvwyz]")
_SENTENCE_BEGINS = re.compile(
    r"(?:\A|[.!?:]['\")*_]*\s|\n\s*\n|[\ufffc|]|^\W+|^\s*\d+\.)\W*\Z", re.M
)
_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")
_NEVER_LAST = ("e.g.", "i.e.", "vs.", "cf.", "viz.")


class Swap(NamedTuple):
    span: Span
    new: str
    edits: list[Edit]
    """None, if it cannot be made safely."""


class Replacements:
    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._pairs = [(old.strip(), new) for old, new in pairs]
        self._terms = [Term(old, through_markup=False) for old, _ in self._pairs]

    def __call__(self, text: str) -> str:
        return Edits(edit for swap in self.swaps(text) for edit in swap.edits).applied(text)

    def swaps(self, text: str) -> Iterator[Swap]:
        """The longest match wins. One that leans on another's change waits for a second go."""
        taken = changed = 0
        for (start, end), old, new in sorted(self._hits(text), key=lambda h: (h[0][0], -h[0][1])):
            if start < taken:
                continue
            taken, new = end, _cased(new, old, text[start:end])
            if new != text[start:end]:
                edits = _edits(text, start, end, old, new)
                edits = edits if all(edit.start >= changed for edit in edits) else []
                changed = max((edit.end for edit in edits), default=changed)
                yield Swap((start, end), new, edits)

    def _hits(self, text: str) -> Iterator[tuple[Span, str, str]]:
        plain, code = NormalizedText(text), None
        for term, (old, new) in zip(self._terms, self._pairs, strict=True):
            is_name = re.search(r"\w\w[./@_]\w|^\W+$", old)  # which is meant wherever it stands
            for start, end in term.places(plain):
                code = code or _code_in(text)
                if old.isupper() and len(old) > 1 and not text[start:end].isupper():
                    continue
                if _is_done(text, start, end, new):
                    continue
                if is_name or (stands_alone(text, start, end) and not any(code[start:end])):
                    yield (start, end), old, new


def _code_in(text: str) -> bytearray:
    """For each character, whether it is code."""
    code = bytearray(len(text))
    inline = (match.span() for match in _CODE.finditer(text))
    for start, end in (*inline, *(block.span for block in fenced_blocks(text))):
        code[start:end] = b"\1" * (end - start)
    return code


def _is_done(text: str, start: int, end: int, new: str) -> bool:
    """It is a part of its own replacement, as "app" is of "mobile app"."""
    around = text[max(end - len(new), 0) : start + len(new)]
    return len(new) > end - start and new.lower() in around.lower()


def _cased(new: str, old: str, found: str) -> str:
    """Capitals that the table spells out, as in a name, are its own affair."""
    if old[0].isupper() or not new.partition(" ")[0].islower():
        return new
    if found.isupper() and len(found) > 1:
        return new.upper()
    return new[0].upper() + new[1:] if found[0].isupper() else new


def _edits(text: str, start: int, end: int, old: str, new: str) -> list[Edit]:
    before, found, after = (
        text[max(start - _NEAR, 0) : start],
        text[start:end],
        text[end : end + _NEAR],
    )
    is_mentioned = before[-1:] + after[:1] in _QUOTES and not _is_a_value_of_json(text, before)
    is_in_name = found[0].isupper() and old.islower() and _is_in_a_name(before, found, after)
    if is_mentioned or is_in_name or re.search(r"\n\s*\n", found):
        return []
    if not new and is_denied(before, found):
        return []
    if not new:
        edit = _deletion(
            before, Edit(start, end, ""), after, found[0].isupper() and not old.isupper()
        )
    else:
        edit = _with_full_stop(Edit(start, end, new), old, after)
    if edit is None:
        return []
    if not (article := _ARTICLE.search(before)):
        return [edit]
    had, needs = _article_for(found), _article_for(new or after.lstrip())
    if needs and needs in (had, article[1].lower()):
        return [edit]
    is_english = _ENGLISH.search(text, max(start - 500, 0), end + 500)
    is_label = article[1].isupper() and not _SENTENCE_BEGINS.search(before, 0, article.start())
    if not needs or not is_english or is_label:
        return []
    at = start - len(before) + article.start()
    return [Edit(at, at + len(article[1]), article[1][0] + needs[1:]), edit]


def _is_a_value_of_json(text: str, before: str) -> bool:
    return bool(re.match(r'\s*(?:\{\s*"|\[\s*["{])', text) and re.search(r'[:,[]\s*"\Z', before))


def _is_in_a_name(before: str, found: str, after: str) -> bool:
    """As "App" is in "Create React App", and "Code" in "our Code of Conduct"."""
    if not found.istitle():
        return bool(re.match(r" OF [A-Z]{2}", after))
    if re.search(r"\b[A-Z]\w+ \Z", before) and not re.search(r"\b(?:An|The) \Z", before):
        return True
    # Within a sentence, only a name or a label has a capital.
    return not _SENTENCE_BEGINS.search(before) or bool(re.match(r" of [A-Z]", after))


def _article_for(words: str) -> str | None:
    """`None` where spelling does not tell, as for "SQL", "8" or a piece of code."""
    word = re.match(r"[*_]*([A-Za-z][a-z]+)\b", words)
    if word is None or not re.search("[aeiouy]", word[1].lower()):
        return None
    if _TAKES_A.match(word[1].lower()) and not word[1].lower().startswith(("hour", "hon", "heir")):
        return "a"
    return "an" if _TAKES_AN.match(word[1].lower()) else None


def _with_full_stop(edit: Edit, old: str, after: str) -> Edit | None:
    """The dot of an abbreviation may end its sentence too."""
    if edit.replacement.lower() in _NEVER_LAST and re.match(r"[.)!?]", after):
        return None
    if edit.replacement.endswith(".") and re.match(r"\.(?!\.)", after):
        return edit._replace(end=edit.end + 1)
    if not old.endswith(".") or edit.replacement.endswith(".") or old.lower() in _NEVER_LAST:
        return edit
    if re.match(r"[*_]*(?:[,;:)]|\s+[a-z\d])", after):
        return edit
    is_last = re.match(r"[ \t\r]*(?:\n\s*\n|\n\ufffc[\s\ufffc]|[\s\ufffc]*\Z)", after)
    is_followed = old.lower() == "etc." and re.match(r"[\s\ufffc(]+[A-Z]", after)
    return edit._replace(replacement=f"{edit.replacement}.") if is_last or is_followed else None


def _deletion(before: str, edit: Edit, after: str, has_capital: bool) -> Edit | None:
    """A deleted word takes a space along, and a comma that was there for it alone."""
    start, end, _ = edit
    if has_capital or not re.search(r"[^\W\d_]", before.rpartition("\ufffc")[2]):
        if not (following := re.match(r"(,?\s+)([^\W\d_]+)(?=[\s,.;:!?'\u2019]|\Z)", after)):
            return None
        gap, word = following.groups()
        if re.search(r"\n\s*\n", gap) or not stands_alone(after, *following.span(2)):
            return None
        first = word[0].upper() if has_capital and word.islower() else word[0]
        return Edit(start, end + len(gap) + 1, first)
    if re.match(r" +[^\s,.;:!?)]", after):
        return Edit(start, end + len(after) - len(after.lstrip(" ")), "")
    is_last = re.match(r"[.!?](?:\s|\Z)", after)
    if (comma := re.search(r"\w(, )\Z", before)) and is_last:
        return Edit(start - len(comma[1]), end, "")
    is_wrapped = before.endswith(" ") and re.match(r"\r?\n[ \t>]*(?:\w|\ufffc.)", after)
    if is_wrapped or (re.search(r"\w \Z", before) and (is_last or re.match(r"[,;:)]", after))):
        return Edit(start - 1, end, "")
    return None
