"""Extracts the answer that a draft votes for, without its markup and surrounding words.

`equality` then decides whether two extracted answers are the same.
"""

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
from .letter_case import without_stylistic_case
from .meaning import canonicalize
from .paths import join_path, schema_alternatives, schemas_at, strict_json
from .refusal import REFUSAL

# A label that starts a line or a sentence, such as "Answer:" or "**Final answer**".
_ANSWER = re.compile(
    r"(?im)(?:^[^\w\n]*+_*|(?<=[.!?,] )[*_]*)"
    r"(?:(?:the |my )?(?:final|correct) )?answer[*_ ]*+(?::(?:\*\*|__)?|$)"
)
# "The answer is", on the last line.
_IN_A_SENTENCE = re.compile(r"(?i)\bthe (?:final |correct )?answer is\b:?(?=.*\Z)")
# The position before LaTeX's \boxed{...}, on the last line.
_BOXED = re.compile(r"(?<!\$)(?=\$*\\boxed\{.*\Z)")
# Closing remarks such as "Hope this helps!" or "Confidence: high". Only these may follow an answer,
# because any other words might retract it.
_SIGN_OFF = re.compile(
    r"(?i)(?:[\s*_.!]*+(?:(?:I )?hope (?:this|that) helps"
    r"|let me know if you (?:need (?:anything else|more help)|have any (?:other )?questions)"
    r"|confidence[*_ ]*+:[*_ ]*+(?:high|medium|low|[\d.]{1,5}%?)))++[\s*_.!]*+"
)
# A placeholder such as "<your answer>", an "I don't know", or a request for more information.
_NO_ANSWER = re.compile(
    r"(?i)[<\[][\w ]*(?:answer|value|number)[\w ]*[>\]]|\bI(?: am|.m) not sure\b"
    r"|\bI (?:do not|don.t) (?:know|have|see)"
    r"|\bI(?: would|.d)? need (?:more|to|the)\b|\bdo you mean\b"
    r"|\b(?:please|(?:could|can|would) you) (?:paste|share|provide|clarify|send|give|specify)\b"
)
# What a model writes in place of an answer. An explanation may follow it after punctuation.
_NON_ANSWER = re.compile(
    r"(?i)[-?\u2013\u2014]+|[<\[(]?(?:n/a|n\.a|(?-i:NA)|tb[acd]|unknown|unclear|unsure|uncertain"
    r"|undetermined|unanswerable|unavailable|unspecified|no (?:answer|idea)(?: \w+)?"
    r"|(?:(?:it|this|that|there|the (?:answer|information)) )?(?:is )?"
    r"(?:not (?:applicable|available|known|sure)"
    r"|not (?:found|given|mentioned|provided|specified|stated)(?: in .*)?"
    r"|(?:not enough|insufficient|no) (?:info|information|data|context)\b.*"
    r"|(?:can ?not|can't|unable to|impossible to|not possible to) (?:be )?"
    r"(?:determine|answer|say|tell|know)\w*.*|(?:don't|do not) know))"
    r"(?:[>\])]|[,.;:].*| [-(].*| ?[\u2013\u2014].*)?"
)
# LaTeX and Markdown, each with what a person would type instead. They are applied in this order.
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
# One layer around an answer: emphasis, closing punctuation, quotation marks, LaTeX delimiters, or
# the parentheses of "(a)". The group that matches holds what is inside.
_WRAPPER = re.compile(
    r"(?:\*\*|__)(.*)|(.*)(?:\*\*|__)|(.*[^.])\.|(.*[^\W\d])!|(.*)\u3002|[*_`\"'$](.*)[*_`\"'$]"
    r"|\u201c(.*)\u201d|\\[(\[](.*)\\[)\]]|\\(?:boxed|text|mathbf)\{(.*)\}|\(?([A-Za-z])\)"
)
# A number with an optional variable, currency and unit: "x = 5", "-$1,200.50" or "3 red apples".
_NUMBER = re.compile(
    r"(?:(?P<name>[A-Za-z]) ?= ?)?"
    r"(?P<sign>[-+]?)\\?(?P<currency>[$\u20ac\u00a3\u00a5\u20b9]?) ?(?P<inner_sign>-?)"
    r"(?P<digits>(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d+)?|\.\d+)"
    r"(?P<unit> ?\\?[%\u20ac\u00b0]| ?(?:[kcm]m|[km]?g|ml|lb|oz|ft|hr|min)s?"
    r"| (?![A-Z][a-z])[^\W\d]{3,}(?: [^\W\d]+){0,3})?"
)
# A multiple-choice letter and any text after it: "(b)", "Option C" or "B. Paris".
_CHOICE = re.compile(r"(?:[Oo]ption )?(?:\(?([A-Za-z])\)|([A-H])(?:[.:]|$|(?= \()))(?: (.+))?")
# Text after a letter which shows that the answer is not a single choice, as in "(a) and (c)".
_NO_CHOICE = re.compile(r"(?i:^(?:and|or|is|was)\b|\b[a-z]\)|(?:\band|\bor|,) [a-h]\b(?! \w))")
# Words that change the number before them, and so are not its unit: "2 million", "5 or more".
_NO_UNIT = re.compile(
    r"(?i)\b(?:hundred|thousand|\w+illion|dozen|lakh|crore|hal(?:f|ve)|third|quarter|\w+(?<!mon)th"
    r"|grand|mil|mille|mio|mln|[mb]ill?[ij]?(?:one?|ard|oen)"
    r"|squared|cubed|root|plus|minus|over|and|or|not|no|less|fewer|more|least|most|below)s?\b"
)
_UNITS = {"$": "dollar", "\u20ac": "euro", "\u00a3": "pound", "%": "percent", "\u00b0": "degree"}
_UNITS |= {"hr": "hour", "min": "minute", "sec": "second", "kg": "kilogram", "km": "kilometer"}
_UNITS |= {"usd": "dollar", "eur": "euro", "gbp": "pound", "g": "gram"}
_UNITS |= {"USD": "dollar", "EUR": "euro", "GBP": "pound"}
_TIME_TYPES: dict[str, Any] = {"date-time": datetime, "time": time}
_UNWRAP_LENGTH_LIMIT = 1000
_PART_WORD_LIMIT = 8


def answer_in(text: str) -> tuple[str, str]:
    """Return the answer and its unit, from the last "Answer: ..." line or from the only line.

    The answer is empty if the text gives none. For a multiple-choice letter, the second value is
    the text that follows the letter.
    """
    text = unicodedata.normalize("NFC", text).replace("\uff1a", ":").replace("\u2019", "'").strip()
    answer = _unwrap(_without_markup(_stated_answer(text)))
    choice = _CHOICE.fullmatch(answer)
    if choice and not _NO_CHOICE.search(choice[3] or ""):
        return choice[1] or choice[2], (choice[3] or "").strip("()").casefold()
    if quantity := quantity_in(answer):
        return quantity
    if not answer.strip(".\u2026*_`"):
        return "", ""
    return answer, ""


def is_non_answer(answer: str) -> bool:
    """Return whether an answer only says that there is none, as "N/A" and "unknown" do."""
    return bool(_NON_ANSWER.fullmatch(answer))


def quantity_in(text: str) -> tuple[str, str] | None:
    """Return the value and the unit of a text such as "$5" or "five dollars", or else `None`."""
    number = _NUMBER.fullmatch(text) or _NUMBER.fullmatch(with_digits(text))
    return _quantity(number) if number and not _NO_UNIT.search(number.string) else None


def _quantity(number: re.Match[str]) -> tuple[str, str]:
    """Return the value and the unit of a match of `_NUMBER`, each in a standard spelling."""
    written = (number["unit"] or "").replace("\\", "").strip()
    unit_words = (number["currency"], *without_stylistic_case(written, follows_number=True).split())
    singulars = (re.sub("(?<=[xh])es$|(?<!s)s$", "", word) for word in unit_words if word)
    unit = " ".join(dict.fromkeys(_UNITS.get(word, word) for word in singulars))
    sign = "-" if "-" in number["sign"] + number["inner_sign"] else ""
    value = Decimal(sign + number["digits"].replace(",", ""))
    if unit == "percent" and 0 < abs(value) <= 1:
        # "0.5%" must not agree with a bare "0.5", which may well mean 50%.
        return f"{value_as_text(value)}%", ""
    if number["name"]:
        unit = f"{unit} for {number['name']}".strip()
    return value_as_text(value), unit


def _stated_answer(text: str) -> str:
    """Return everything after the last answer label, since a part could hide a difference."""
    labels = _answer_labels(text)
    if not labels:
        return "" if "\n" in text or _declines(text) else text
    answer = text[labels[-1].end() :].strip()
    if answer.count("```") == 1:
        answer = answer.removesuffix("```").strip()
    first_line, _, rest = answer.partition("\n")
    if _declines(first_line):
        return ""
    if _SIGN_OFF.fullmatch(rest):
        answer = first_line
    return "; ".join([*_earlier_parts(text, labels, first_line), answer])


def _answer_labels(text: str) -> list[re.Match[str]]:
    """Return every label of the most explicit kind that the text uses."""
    for pattern in (_ANSWER, _IN_A_SENTENCE, _BOXED):
        labels = list(pattern.finditer(text))
        if labels:
            return labels
    return []


def _declines(words: str) -> bool:
    return bool(REFUSAL.search(words) or _NO_ANSWER.search(words))


def _earlier_parts(text: str, labels: list[re.Match[str]], last_answer: str) -> list[str]:
    """Return the answers to a question's earlier parts, unless a final answer replaces them."""
    if "final" in labels[-1][0].lower():
        return []
    if labels[0].start() == 0:  # A label that opens the reply is a heading or a first guess.
        labels = labels[1:]
    parts = []
    for label, next_label in pairwise(labels):
        line = _unwrap(text[label.end() : next_label.start()].partition("\n")[0])
        if 0 < len(line.split()) < _PART_WORD_LIMIT and line != _unwrap(last_answer):
            parts.append(line)
    return parts


def _without_markup(answer: str) -> str:
    for pattern, plain in _MARKUP.items():
        answer = re.sub(pattern, plain, answer)
    return answer.replace("\u2212", "-")


def _unwrap(words: str) -> str:
    """Return the words without the emphasis, quotation marks or full stop around them."""
    words = " ".join(words.split())
    while len(words) < _UNWRAP_LENGTH_LIMIT and (marked := _WRAPPER.fullmatch(words)):
        words = marked[marked.lastindex or 0].strip()
    return words


def value_as_text(value: Any) -> str:
    """Return a JSON value as the text of an answer. For example, 18.0 becomes "18"."""
    if type(value) in (float, Decimal):
        digits = f"{Decimal(str(value)):f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def answers_by_path(text: str, schema: Json, fields: Sequence[str]) -> dict[str, str]:
    """Return each value of a typed output by its path, limited to `fields` if any are given."""
    source = strict_json(text)
    data = canonicalize(json.loads(source) if source else unfenced(text).strip(), schema, schema)
    return {
        path: _canonical_text(value, schemas_at(schema, path) if path else [schema], schema)
        for path, value in _leaves(data, "")
        if not fields or any(_overlap(path, field) for field in fields)
    }


def _overlap(path: str, field: str) -> bool:
    """Return whether one path equals or contains the other. In `field`, `*` matches any step."""
    steps = zip(path.split("."), field.split("."), strict=False)
    return all(wanted in (step, "*") for step, wanted in steps)


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield each innermost value with its path. A list of scalars counts as one value."""
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for index, item in enumerate(value):
            yield from _leaves(item, join_path(path, index))
    elif isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _leaves(item, join_path(path, name))
    else:
        yield path, value


def _canonical_text(value: Any, schemas: list[Json], root: Json) -> str:
    """Return the value as text, in the one spelling that its schema implies."""
    allowed = [option for schema in schemas for option in schema_alternatives(schema, root)]
    if isinstance(value, list) and any(option.get("uniqueItems") for option in allowed):
        return value_as_text(sorted(set(value), key=value_as_text))
    if not isinstance(value, str):
        return value_as_text(value)
    for option in allowed:
        if option.get("format") in _TIME_TYPES:
            with suppress(ValueError):
                return str(_TIME_TYPES[option["format"]].fromisoformat(value).isoformat())
    labels = [value_as_text(label) for option in allowed for label in option.get("enum", ())]
    matching = [label for label in labels if label.casefold() == _unwrap(value).casefold()]
    if len(set(matching)) > 1 and value in matching:
        # Labels such as "open" and "Open" differ only in case, which the vote count may ignore.
        return f"{value} (option {labels.index(value) + 1})"
    words = " ".join(unicodedata.normalize("NFC", value).split()).removesuffix(".")
    return matching[0] if len(matching) == 1 else words
