"""Replaces words and phrases in prose, and keeps the sentences around them grammatical.

Code, links and names are left alone. So is any word whose replacement cannot be made safely. In the
patterns here, U+FFFC stands for markup that the caller has masked.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._support.types import Span
from .edits import Edit, Edits
from .fences import fenced_blocks
from .negations import is_denied
from .words import NormalizedText, Term, stands_alone

_CODE = re.compile(
    r"(?<![`\\])(`{1,2}+)[^`\n]{1,500}+\1"  # inline code
    r"|\]\([^()\s]++|^ {0,3}\[[^\]\n]{1,200}+\]: *+\S++(?= *+$| ++[\"'(])"  # a link's target
    r"|</?[A-Za-z][^<>\n]{0,500}+>|\{\{?[\w. ]{1,80}+\}"  # a tag, or a template's placeholder
    r'|[{,]\s{0,200}+"[^"\n]{1,200}+"(?=:)',  # a key in JSON
    re.MULTILINE,
)
_CONTEXT_LENGTH = 80  # How many characters on each side of a word are examined.
_MARKS = "*_[(\"'\u201c\u2018\ufffc"
# "A" or "an" at the end of a text, followed at most by opening marks.
_ARTICLE = re.compile(rf"(?<![\w'-])([Aa]n?|AN)[\s>]+[{re.escape(_MARKS)}]*\Z")
_ENGLISH = re.compile(r"(?i)\b(?:the|is|are|and|of|to|it|you|we|this|that|for|with)\b")
# The beginnings of words that start with a vowel sound ("hour"), and with a consonant ("user").
_TAKES_AN = re.compile(r"[aio]|e(?!u|we)|h(?:our|onest|onou?r|eir)|u(?:[bglmp]|n[^ia]|r[gn]|tt)")
_TAKES_A = re.compile(r"onc?e\b|eu|u(?:s[aeu]|ti|ni[cfoqtv]|bi)|(?!her)[b-df-hj-np-tvwyz]")
# Matches at the end of a text if the next word would start a sentence, a cell or a list item.
_SENTENCE_BEGINS = re.compile(
    r"(?:\A|[.!?:]['\")*_]*\s|\n\s*\n|[\ufffc|]|^\W+|^\s*\d+\.)\W*\Z", re.M
)
_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")
# These abbreviations never end a sentence.
_NEVER_LAST = ("e.g.", "i.e.", "vs.", "cf.", "viz.")


class Swap(NamedTuple):
    """One occurrence of a term, and its replacement."""

    span: Span
    new: str
    edits: list[Edit]
    """The edits that make the replacement. The list is empty if it cannot be made safely."""


class Replacements:
    """A table of terms and their replacements. Calling it applies them to a text."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._pairs = [(old.strip(), new) for old, new in pairs]
        self._terms = [Term(old, through_markup=False) for old, _ in self._pairs]

    @property
    def originals(self) -> list[str]:
        """The terms that are replaced."""
        return [old for old, _ in self._pairs]

    def __call__(self, text: str) -> str:
        return Edits(edit for swap in self.swaps(text) for edit in swap.edits).applied(text)

    def swaps(self, text: str) -> Iterator[Swap]:
        """Yield each occurrence to replace. Where terms overlap, the longest one wins.

        An occurrence gets no edits if they would overlap an earlier one's. A second call on the
        edited text will replace it.
        """
        matched_to = 0
        edited_to = 0
        hits = sorted(self._hits(text), key=lambda hit: (hit[0][0], -hit[0][1]))
        for (start, end), old, new in hits:
            if start < matched_to:
                continue
            matched_to = end
            new = _match_case(new, old, text[start:end])
            if new == text[start:end]:
                continue
            edits = _edits(text, start, end, old, new)
            if any(edit.start < edited_to for edit in edits):
                edits = []
            edited_to = max((edit.end for edit in edits), default=edited_to)
            yield Swap((start, end), new, edits)

    def _hits(self, text: str) -> Iterator[tuple[Span, str, str]]:
        """Yield the span of each occurrence in prose, with its term and its replacement."""
        plain = NormalizedText(text)
        code = None
        for term, (old, new) in zip(self._terms, self._pairs, strict=True):
            # A term such as a domain, a path or a symbol is replaced even inside code and links.
            is_name = re.search(r"\w\w[./@_]\w|^\W+$", old)
            for start, end in term.places(plain):
                if code is None:
                    code = _code_mask(text)
                if old.isupper() and len(old) > 1 and not text[start:end].isupper():
                    continue
                if _is_already_replaced(text, start, end, new):
                    continue
                if is_name or (stands_alone(text, start, end) and not any(code[start:end])):
                    yield (start, end), old, new


def _code_mask(text: str) -> bytearray:
    """Return one flag for each character, which is set if the character is code."""
    code = bytearray(len(text))
    inline = (match.span() for match in _CODE.finditer(text))
    for start, end in (*inline, *(block.span for block in fenced_blocks(text))):
        code[start:end] = b"\1" * (end - start)
    return code


def _is_already_replaced(text: str, start: int, end: int, new: str) -> bool:
    """Return whether the match is part of its own replacement, as "app" is of "mobile app"."""
    around = text[max(end - len(new), 0) : start + len(new)]
    return len(new) > end - start and new.lower() in around.lower()


def _match_case(new: str, old: str, found: str) -> str:
    """Return `new` capitalized like `found`, unless the table has capitals, as for a name."""
    if old[0].isupper() or not new.partition(" ")[0].islower():
        return new
    if found.isupper() and len(found) > 1:
        return new.upper()
    return new[0].upper() + new[1:] if found[0].isupper() else new


def _edits(text: str, start: int, end: int, old: str, new: str) -> list[Edit]:
    """Return the edits that replace one occurrence, or none if that is not safe."""
    before = text[max(start - _CONTEXT_LENGTH, 0) : start]
    found = text[start:end]
    after = text[end : end + _CONTEXT_LENGTH]
    is_quoted = before[-1:] + after[:1] in _QUOTES and not _is_json_value(text, before)
    is_in_name = found[0].isupper() and old.islower() and _is_in_a_name(before, found, after)
    if is_quoted or is_in_name or re.search(r"\n\s*\n", found):
        return []
    if new:
        edit = _with_full_stop(Edit(start, end, new), old, after)
    elif is_denied(before, found):
        return []
    else:
        has_capital = found[0].isupper() and not old.isupper()
        edit = _deletion(before, Edit(start, end, ""), after, has_capital)
    if edit is None:
        return []

    # "A" or "an" before the word may have to change with it.
    article = _ARTICLE.search(before)
    if not article:
        return [edit]
    needed = _article_for(new or after.lstrip())
    if needed is None:
        return []
    if needed in (_article_for(found), article[1].lower()):
        return [edit]
    is_english = _ENGLISH.search(text, max(start - 500, 0), end + 500)
    # A capital "A" inside a sentence is a label, as in "plan A".
    is_label = article[1].isupper() and not _SENTENCE_BEGINS.search(before, 0, article.start())
    if not is_english or is_label:
        return []
    article_start = start - len(before) + article.start()
    new_article = article[1][0] + needed[1:]
    return [Edit(article_start, article_start + len(article[1]), new_article), edit]


def _is_json_value(text: str, before: str) -> bool:
    return bool(re.match(r'\s*(?:\{\s*"|\[\s*["{])', text) and re.search(r'[:,[]\s*"\Z', before))


def _is_in_a_name(before: str, found: str, after: str) -> bool:
    """Return whether the word is part of a name, as in "Create React App" or "Code of Conduct"."""
    if not found.istitle():
        return bool(re.match(r" OF [A-Z]{2}", after))
    if re.search(r"\b[A-Z]\w+ \Z", before) and not re.search(r"\b(?:An|The) \Z", before):
        return True
    # Within a sentence, only a name or a label has a capital.
    return not _SENTENCE_BEGINS.search(before) or bool(re.match(r" of [A-Z]", after))


def _article_for(words: str) -> str | None:
    """Return "a" or "an", or `None` if the spelling does not tell, as for "SQL", "8" or code."""
    word = re.match(r"[*_]*([A-Za-z][a-z]+)\b", words)
    if word is None or not re.search("[aeiouy]", word[1].lower()):
        return None
    if _TAKES_A.match(word[1].lower()) and not word[1].lower().startswith(("hour", "hon", "heir")):
        return "a"
    return "an" if _TAKES_AN.match(word[1].lower()) else None


def _with_full_stop(edit: Edit, old: str, after: str) -> Edit | None:
    """Adjust an edit for an abbreviation whose dot may also end the sentence.

    Returns `None` if it is unclear whether the sentence ends there.
    """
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
    """Extend a deletion to the space beside the word, and to a comma that only it needed.

    Returns `None` if the sentence cannot be repaired.
    """
    start, end, _ = edit
    if has_capital or not re.search(r"[^\W\d_]", before.rpartition("\ufffc")[2]):
        # The word starts its sentence, so the next word takes its place and any capital.
        following = re.match(r"(,?\s+)([^\W\d_]+)(?=[\s,.;:!?'\u2019]|\Z)", after)
        if not following:
            return None
        gap, word = following.groups()
        if re.search(r"\n\s*\n", gap) or not stands_alone(after, *following.span(2)):
            return None
        first = word[0].upper() if has_capital and word.islower() else word[0]
        return Edit(start, end + len(gap) + 1, first)
    if re.match(r" +[^\s,.;:!?)]", after):
        return Edit(start, end + len(after) - len(after.lstrip(" ")), "")
    is_last = re.match(r"[.!?](?:\s|\Z)", after)
    comma = re.search(r"\w(, )\Z", before)
    if comma and is_last:
        return Edit(start - len(comma[1]), end, "")
    is_wrapped = before.endswith(" ") and re.match(r"\r?\n[ \t>]*(?:\w|\ufffc.)", after)
    if is_wrapped or (re.search(r"\w \Z", before) and (is_last or re.match(r"[,;:)]", after))):
        return Edit(start - 1, end, "")
    return None
