"""Reads the answer that a draft votes for, in a form in which equal answers are equal."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from itertools import pairwise
from typing import Any

from .._support.types import Json
from .equality import with_digits
from .fences import unfenced
from .meaning import canonicalize
from .paths import join_path, schema_alternatives, schemas_at, strict_json
from .refusal import REFUSAL

_ANSWER = re.compile(
    r"(?im)(?:^[^\w\n]*+_*|(?<=[.!?,] )[*_]*)"
    r"(?:(?:the |my )?(?:final|correct) )?answer[*_ ]*+(?::(?:\*\*|__)?|$)"
)
_IN_A_SENTENCE = re.compile(r"(?i)\bthe (?:final |correct )?answer is\b:?(?=.*\Z)")
_BOXED = re.compile(r"(?<!\$)(?=\$*\\boxed\{.*\Z)")
# Any other words after an answer might take it back, so these are all that may follow one.
_SIGN_OFF = re.compile(
    r"(?i)(?:[\s*_.!]*+(?:(?:I )?hope (?:this|that) helps"
    r"|let me know if you (?:need (?:anything else|more help)|have any (?:other )?questions)"
    r"|confidence[*_ ]*+:[*_ ]*+(?:high|medium|low|[\d.]{1,5}%?)))++[\s*_.!]*+"
)
_NO_ANSWER = re.compile(
    r"(?i)[<\[][\w ]*(?:answer|value|number)[\w ]*[>\]]|\bI(?: am|.m) not sure\b"
    r"|\bI (?:do not|don.t) (?:know|have|see)"
    r"|\bI(?: would|.d)? need (?:more|to|the)\b|\bdo you mean\b"
    r"|\b(?:please|(?:could|can|would) you) (?:paste|share|provide|clarify|send|give|specify)\b"
)
_MARKUP = {
    r"\{,\}": ",",
    r"(?<=\d)(?=\\[dt]?frac)": " ",
    r"\\[dt]?frac\{(\d+)\}\{(\d+)\}": r"\1/\2",
    r"(?<=\d) ?\\text\{ ?([^{}]*)\}": r" \1",
    r"\^\{?\\circ\}?": "\u00b0",
    "\u00b2": "^2",
    "\u00b3": "^3",
    r" ?\\pi\b": "\u03c0",
    r"\\boxed\{([^{}]{1,100})\}": r"\1",
    r"\\\((.{1,100}?)\\\)": r"\1",
    r"(?<![\\\w$])\$([^$\s][^$\n]{0,100})\$(?![\d$])": r"\1",
    r"(?<![\w*])(?:\*\*)?([^*\s]{1,100})\*\*(?= \w)": r"\1",
}
_AROUND = re.compile(
    r"(?:\*\*|__)(.*)|(.*)(?:\*\*|__)|(.*[^.])\.|(.*[^\W\d])!|(.*)\u3002|[*_`\"'$](.*)[*_`\"'$]"
    r"|\u201c(.*)\u201d|\\[(\[](.*)\\[)\]]|\\(?:boxed|text|mathbf)\{(.*)\}|\(?([A-Za-z])\)"
)
_NUMBER = re.compile(
    r"(?:(?P<name>[A-Za-z]) ?= ?)?"
    r"(?P<sign>[-+]?)\\?(?P<currency>[$\u20ac\u00a3\u00a5\u20b9]?) ?(?P<inner_sign>-?)"
    r"(?P<digits>(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d+)?|\.\d+)"
    r"(?P<unit> ?\\?[%\u20ac\u00b0]| ?(?:[kcm]m|[km]?g|ml|lb|oz|ft|hr|min)s?"
    r"| (?![A-Z][a-z])[^\W\d]{3,}(?: [^\W\d]+){0,3})?"
)
_CHOICE = re.compile(r"(?:[Oo]ption )?(?:\(?([A-Za-z])\)|([A-H])(?:[.:]|$|(?= \()))(?: (.+))?")
_NO_CHOICE = re.compile(r"(?i:^(?:and|or|is|was)\b|\b[a-z]\)|(?:\band|\bor|,) [a-h]\b(?! \w))")
# After a number, these make it another.
_NO_UNIT = re.compile(
    r"(?i)\b(?:hundred|thousand|\w+illion|dozen|lakh|crore|hal(?:f|ve)|third|quarter|\w+(?<!mon)th"
    r"|grand|mil|mille|mio|mln|[mb]ill?[ij]?(?:one?|ard|oen)"
    r"|squared|cubed|root|plus|minus|over|and|or|not|no|less|fewer|more|least|most|below)s?\b"
)
_UNITS = {"$": "dollar", "\u20ac": "euro", "\u00a3": "pound", "%": "percent", "\u00b0": "degree"}
_UNITS |= {"hr": "hour", "min": "minute", "sec": "second", "kg": "kilogram", "km": "kilometer"}
_UNITS |= {"usd": "dollar", "eur": "euro", "gbp": "pound", "g": "gram"}
_MOMENTS: dict[str, Any] = {"date-time": datetime, "time": time}
_LONGEST_MARKED = 1000
_LONGEST_PART = 8


def answer_in(text: str) -> tuple[str, str]:
    """Of its last line "Answer: ...", or of its only line: the answer, if any, and its unit."""
    text = unicodedata.normalize("NFC", text).replace("\uff1a", ":").replace("\u2019", "'").strip()
    answer = _bare(_as_typed(_stated(text)))
    if (choice := _CHOICE.fullmatch(answer)) and not _NO_CHOICE.search(choice[3] or ""):
        return choice[1] or choice[2], (choice[3] or "").strip("()").casefold()
    number = _NUMBER.fullmatch(answer) or _NUMBER.fullmatch(with_digits(answer))
    if not number or _NO_UNIT.search(number.string):
        return answer if answer.strip(".\u2026*_`") else "", ""
    return _quantity(number)


def _quantity(number: re.Match[str]) -> tuple[str, str]:
    signs = (number["currency"], *(number["unit"] or "").replace("\\", "").casefold().split())
    singulars = (re.sub("(?<=[xh])es$|(?<!s)s$", "", word) for word in signs if word)
    unit = " ".join(dict.fromkeys(_UNITS.get(word, word) for word in singulars))
    sign = "-" if "-" in number["sign"] + number["inner_sign"] else ""
    value = Decimal(sign + number["digits"].replace(",", ""))
    if unit == "percent" and 0 < abs(value) <= 1:  # a bare 0.5 may well be 50%
        return f"{value_as_text(value)}%", ""
    return value_as_text(value), f"{unit} for {number['name']}".strip() if number["name"] else unit


def _stated(text: str) -> str:
    """Return all that follows the last mark, since a part of it could hide a difference."""
    found = (list(mark.finditer(text)) for mark in (_ANSWER, _IN_A_SENTENCE, _BOXED))
    if not (marks := next(filter(None, found), [])):
        return "" if "\n" in text or _declines(text) else text
    whole = text[marks[-1].end() :].strip()
    whole = whole.removesuffix("```").strip() if whole.count("```") == 1 else whole
    first, _, rest = whole.partition("\n")
    if _declines(first):
        return ""
    answer = first if _SIGN_OFF.fullmatch(rest) else whole
    return "; ".join([*_earlier_parts(text, marks, first), answer])


def _declines(words: str) -> bool:
    return bool(REFUSAL.search(words) or _NO_ANSWER.search(words))


def _earlier_parts(text: str, marks: list[re.Match[str]], last: str) -> list[str]:
    """A question of several parts has several answers, unless the last replaces the others."""
    if "final" in marks[-1][0].lower():
        return []
    marks = marks[not marks[0].start() :]  # one that opens the reply is a heading, or a guess
    lines = (_bare(text[a.end() : b.start()].partition("\n")[0]) for a, b in pairwise(marks))
    return [line for line in lines if 0 < len(line.split()) < _LONGEST_PART and line != _bare(last)]


def _as_typed(answer: str) -> str:
    for pattern, plain in _MARKUP.items():
        answer = re.sub(pattern, plain, answer)
    return answer.replace("\u2212", "-")


def _bare(words: str) -> str:
    """Without emphasis, quotation marks or a full stop."""
    words = " ".join(words.split())
    while len(words) < _LONGEST_MARKED and (marked := _AROUND.fullmatch(words)):
        words = marked[marked.lastindex or 0].strip()
    return words


def value_as_text(value: Any) -> str:
    """A value of JSON as an answer. 18.0 is 18."""
    if type(value) in (float, Decimal):
        digits = f"{Decimal(str(value)):f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
    )


def answers_by_path(text: str, schema: Json, fields: Sequence[str]) -> dict[str, str]:
    """Each value of typed output, or each within these fields."""
    source = strict_json(text)
    data = canonicalize(json.loads(source) if source else unfenced(text).strip(), schema, schema)
    return {
        path: _as_in_schema(value, schemas_at(schema, path) if path else [schema], schema)
        for path, value in _leaves(data, "")
        if not fields or any(_overlap(path, field) for field in fields)
    }


def _overlap(path: str, field: str) -> bool:
    """One is the other, or within it. `*` is each item of a list."""
    steps = zip(path.split("."), field.split("."), strict=False)
    return all(wanted in (step, "*") for step, wanted in steps)


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """A list of plain values is one."""
    is_nested = isinstance(value, list) and any(isinstance(item, dict | list) for item in value)
    if is_nested or (isinstance(value, dict) and value):
        for step, item in enumerate(value) if is_nested else value.items():
            yield from _leaves(item, join_path(path, step))
    else:
        yield path, value


def _as_in_schema(value: Any, schemas: list[Json], root: Json) -> str:
    allowed = [option for schema in schemas for option in schema_alternatives(schema, root)]
    if isinstance(value, list) and any(option.get("uniqueItems") for option in allowed):
        return value_as_text(sorted(set(value), key=value_as_text))
    if not isinstance(value, str):
        return value_as_text(value)
    for moment in (_MOMENTS[o["format"]] for o in allowed if o.get("format") in _MOMENTS):
        with suppress(ValueError):
            return str(moment.fromisoformat(value).isoformat())
    labels = [value_as_text(label) for option in allowed for label in option.get("enum", ())]
    spelled = [label for label in labels if label.casefold() == _bare(value).casefold()]
    if len(set(spelled)) > 1 and value in spelled:  # as with "b" and "B", which a tally would fold
        return f"{value} (option {labels.index(value) + 1})"
    words = " ".join(unicodedata.normalize("NFC", value).split()).removesuffix(".")
    return spelled[0] if len(spelled) == 1 else words
