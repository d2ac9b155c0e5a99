"""Recognizes numbers that are not amounts: labels, versions, and a text's counts of itself.

Each function takes a match of `numbers.NUMBER`, and looks at the words around it.
"""

import re
from decimal import Decimal

from .common import CURRENCY, SINGULAR_UNIT
from .units import Measure

PERCENT = re.compile(r" ?(?:%|per ?cent)")
_MONEY = re.compile(rf" ?(?:{CURRENCY}|[A-Z]{{3}}\b|dollar|euro|pound)")
_BEFORE_A_VERSION = re.compile(r"(?i)\b(?:v|(?:version|release|section|clause) )\Z")
_PRODUCT_NAME = re.compile(r"\b(?!Total|Price|Cost|Pay|Only)(?:[A-Z][a-z]+|\w*OS) \Z")
# The words before the last number of "step 2" or "passages 1, 2 and 3".
_LABEL = re.compile(r"(?i)\b(?:source|passage|document|step)(?:s(?: \d\d?,?)+(?: and| &)?|s)? \Z")
_BEFORE_A_PRONOUN = re.compile(r"(?i)\b(?:each|every|this|which|no|any|another|new|old) \Z")
_OWN_COUNT = re.compile(r" (?:\w+ )?(?:things|steps|ways|options|points|tips|reasons)\b[^.\n]*:")
_OWN_LENGTH = re.compile(r" words(?: or (?:less|fewer))?:")
_WORD = re.compile(r"\S+")
_ITEM = re.compile(r"\n([ \t]*)(?:[-*+\u2022]|\d\d?[.)]) ")
# A table whose first column is headed "#", "Step" or "No.", up to the start of a row.
_ROW_NUMBER = re.compile(r"(?i)\| *(?:#|step|no\.?) *\|.*\n(?:\|.*\n)+\| *\Z")


def is_label(number: re.Match[str], measure: Measure) -> bool:
    """Return whether it is a label as in "step 2", unlike "send the document 14 days before"."""
    text = number.string
    start, end = number.span()
    if not (re.fullmatch(r"\d\d?", number[0]) and _LABEL.search(text, max(start - 40, 0), start)):
        return False
    unit = text[end : measure.span[1]]
    return not unit or unit.strip(" -\n").istitle()  # "Step 1 Second, ..." has no seconds.


def is_figure_of_speech(number: re.Match[str], measure: Measure) -> bool:
    """Return whether a number in words counts nothing, as in "one of them" or "first of all"."""
    if number["ordinal"]:
        begins_a_point = number.string.startswith((",", ":"), number.end())  # As in "Fourth, ...".
        return begins_a_point or number["digits"] in ("1", "2", "3")
    if number["number"] != "1" or measure.units:
        return False
    start = number.start()
    is_pronoun = _BEFORE_A_PRONOUN.search(number.string, max(start - 12, 0), start)
    return bool(is_pronoun) or not measure.is_count


def is_version(number: re.Match[str]) -> bool:
    """Return whether it is a version, as in "v2.10" or "Python 3.10"."""
    if "." not in number["digits"]:
        return False
    before = number.string[max(number.start() - 15, 0) : number.start()]
    if _BEFORE_A_VERSION.search(before):
        return True
    if any(unit.match(number.string, number.end()) for unit in (PERCENT, _MONEY, SINGULAR_UNIT)):
        return False
    return bool(re.fullmatch(r"\d\d?\.\d+", number[0]) and _PRODUCT_NAME.search(before))


def describes_own_text(number: re.Match[str]) -> bool:
    """Return whether it correctly describes the text that it is in, and so needs no source."""
    return _counts_own_parts(number) or _limits_own_length(number)


def _counts_own_parts(number: re.Match[str]) -> bool:
    """Recognize "Do these 3 things:" before a list of three, and a table's column of steps."""
    text = number.string
    start, end = number.span()
    if not re.fullmatch(r"\d\d?", number[0]):
        return False
    if re.match(r"\.? *\|", text[end : end + 9]):
        table = _ROW_NUMBER.search(text, max(start - 3000, 0), start)
        # The lines above the first row are the header and its ruler.
        return table is not None and table[0].count("\n") - 1 == int(number[0])
    lead_in = _OWN_COUNT.match(text, end)
    if not lead_in:
        return False
    indents = _ITEM.findall(text, lead_in.end(), lead_in.end() + 5000)
    return bool(indents) and indents.count(indents[0]) == int(number[0])


def _limits_own_length(number: re.Match[str]) -> bool:
    """Recognize "Here is a summary in 50 words:" before a text that has no more than that."""
    text = number.string
    start, end = number.span()
    lead_in = _OWN_LENGTH.match(text, end)
    if not (lead_in and number[0].isdecimal() and text.endswith(("in ", "under "), 0, start)):
        return False
    limit = Decimal(number[0])
    length = 0
    for length, _ in enumerate(_WORD.finditer(text, lead_in.end()), 1):
        if length > limit:
            return False
    return length > 0
