"""Reads what a number measures, which decides which numbers can be its source.

A number is one of three things:

- A *measure* has a unit or a currency, and perhaps a rate: "5 mg", "$5 a month". Its source must
  have the same unit, or be bare.
- A *count* stands before any other word, or is a year or a name: "5 tablets", "in 1998", "room 12".
  Its source must be a count, or be bare. So a unit that the tables lack never passes for one that
  they have.
- A *bare* number stands before punctuation or a function word, as in a table or in JSON. It matches
  any number of the same value.

The kind becomes a label on the number's keys, as in "5 [mass-gram]", "5 [count]" or "5 [any]".
"""

import re
from itertools import islice
from typing import NamedTuple

from ...._support.types import Span
from ..words import is_function_word
from . import other_scripts
from .common import CURRENCY, Interpretation
from .unit_names import DAY, Unit, Units, may_start_unit, units_named

_ANY = "any"
_NO_PERIOD = frozenset({Unit("unspecified")})
_MAX_NAME_LENGTH = 40
_MAX_NAME_PIECES = 5
_LETTER = r"(?:[^\W\d_]|[\u0300-\u036f])"
_FOOTNOTE = r"[\u00b9\u00b2\u00b3\u2070-\u2079]{0,2}"
# What may stand between a number and its unit: a footnote, Markdown, "+", a hyphen or a line break.
_GAP = re.compile(_FOOTNOTE + r"[*_`]{0,3}[+)]?(?:-|[ \t]{0,2}(?:\r?\n[ \t]*)?)[*_`]{0,3}")
# One piece of a unit's name: a word with an optional power ("m2"), digits, or a symbol.
_PIECE = re.compile(rf"{_LETTER}+(?:[23\u00b2\u00b3](?!\d))?|\d+|\S")
_WORD = re.compile(rf"{_LETTER}+")
_PLAIN_WORD = re.compile(r"[A-Za-z]{2,30}+(?=[ ,\n]|\.\s)")
# A word that looks like a unit although the tables lack it, such as "mAh", "rpm" or "IU".
_ABBREVIATION = re.compile(r"[a-z]+[A-Z]\w*|(?!pm)[A-Z]?[b-df-hj-np-tv-xz]{2,}|IU")
_LOCAL_SIGNS = r"(?:kr|z\u0142|RM|Rp|Fr)"
# "$", "CA$", "USD", "Rs." or "kr", just before a number.
_CURRENCY_BEFORE = re.compile(
    rf"(?:(?:\b[A-Z]{{1,3}})?{CURRENCY}|\b[A-Z]{{3}}|\bRs\.?|\b{_LOCAL_SIGNS})(?=[ *]{{0,3}}-?\Z)"
)
_JOINER = r"(?: ?[-x\u00d7/] ?| (?:to|and|or|by|bis|und|oder) )"
_AMOUNT = r"\d[\d.,]*+(?: ?(?:[kKMB]|[mb]illion|thousand)\b)?"
# What lies between a number and a unit that it shares, as in "5 to 7 days" or "1, 2 or 3 kg".
_REST_OF_RANGE = re.compile(
    rf"(?:(?:, {_AMOUNT}){{1,6}},?(?= (?:and|or) ))?(?:{_JOINER}{_AMOUNT}){{1,3}}"
    r"| \d/\d| \(\d+(?=\))"  # "1 1/2 cups" and "thirty (30) days"
)
_START_OF_RANGE = re.compile(rf"(?<![\d.,]){_AMOUNT}(?: ?- ?| to )\Z")
_PER = re.compile(
    r" ?/ ?|\u6bcf| (?:per|pro|par|por|for each|for every) |(?P<of_time> (?:an?|each|every) )"
)
_PERIODS = {
    "hourly": "hour",
    "daily": "day",
    "weekly": "week",
    "monthly": "month",
    "yearly": "year",
    "annually": "year",
    "per annum": "year",
}
# " monthly", or ", billed monthly".
_PERIODICALLY = re.compile(rf"(?:,? [a-z]+(?:ed|id))? ({'|'.join(_PERIODS)})\b")
_MAX_RATES = 3
_KEY_BEFORE = re.compile(r"\b([A-Za-z]\w*)[\"']? ?[:=] ?[\"']?\Z")
_WORD_OF_KEY = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_KINDS_OF_DAY = {"business": "business", "working": "business", "calendar": "calendar"}
_YEAR = re.compile(r"1[5-9]\d\d|20\d\d")
_BEFORE_A_NAME = re.compile(
    r"(?i)(?:#|\b(?:order|invoice|ticket|room|seat|gate|floor|flight|model|page|section|no\.) )\Z"
)
# The "s" of a decade, or the word for "year" in Chinese, Japanese, Korean or Russian.
_AFTER_A_YEAR = re.compile(r"'?s\b| ?(?:\u5e74|\u1102\u1167\u11ab|\u0433\u043e\u0434)")
_BEFORE_A_YEAR = re.compile(r"(?i)\b(?:in|since|until|during|year|by|before|after) \Z")


class Measure(NamedTuple):
    """What the words around a number say that it measures."""

    span: Span
    """The span of the number, with the unit or currency that is written beside it."""
    units: Units = frozenset()
    periods: Units = frozenset()
    """The "month" of "$5 a month"."""
    divisors: Units = frozenset()
    """The "kg" of "5 mg/kg"."""
    is_count: bool = False
    amount_end: int | None = None
    """Where the number and its unit end, if a noun or a rate may follow."""

    @property
    def dimensions(self) -> frozenset[str]:
        """What it measures, such as "currency", "duration" or "count". A bare number has none."""
        if self.is_count:
            return frozenset({"count"})
        return frozenset(unit.family.partition("-")[0] for unit in self.units)

    def applied_to(self, value: Interpretation) -> Interpretation:
        """Return the keys of a value, labelled with what it measures."""
        readings, gives = value
        if not (self.units or self.is_count):
            return readings, gives | _labelled(gives, _ANY)
        accepted = self._accepted_labels()
        offered = self._offered_labels()
        readings = [_labelled(keys, label) for keys in readings for label in (*accepted, _ANY)]
        return readings, gives.union(*(_labelled(gives, label) for label in offered))

    def _accepted_labels(self) -> set[str]:
        """Return the labels that a source of this number may have.

        A source that names no variant or period does not contradict the one named here.
        """
        names = {"count"} if self.is_count else set()
        for family, variant in self.units:
            names.add(f"{family} {variant}" if variant else family)
            if variant and variant != "business":
                names.add(f"{family} unspecified")
        if self.divisors:
            names = _per(names, self.divisors)
        if self.periods:  # "The monthly fee is $5." is a source for "$5 a month".
            return _per(names, self.periods | _NO_PERIOD)
        return names

    def _offered_labels(self) -> set[str]:
        """Return the labels that this number is a source for."""
        names = {"count"} if self.is_count else {unit.family for unit in self.units}
        names |= {f"{family} {variant or 'unspecified'}" for family, variant in self.units}
        if self.divisors and "currency" in self.dimensions:  # "$5 per kg" is still a price of $5.
            names |= _per(names, self.divisors)
        elif self.divisors:  # "5 mg/kg" is not a dose of 5 mg.
            names = _per(names, self.divisors)
        return names | _per(names, self.periods or _NO_PERIOD)


def _per(names: set[str], rates: Units) -> set[str]:
    return {f"{name} per {rate.family}" for name in names for rate in rates}


def once_per(period: str) -> set[str]:
    """Return the keys that a lone "daily" or "every day" gives as a source for "once a day"."""
    units = units_named(_PERIODS.get(period, period))
    return {f"1 [{label}]" for label in _per({"count"}, units)}


def _labelled(keys: set[str], label: str) -> set[str]:
    return {f"{key} [{label}]" for key in keys}


def count_keys(key: str) -> set[str]:
    """Return the keys that a count gives, for a part of a larger value such as a date's year."""
    return {key} | _labelled({key}, "count")


def measure_of(text: str, span: Span, digits: Span) -> Measure:
    """Read the words around the number at `span`, whose digits are at `digits`."""
    start, end = span
    currency, currency_start = _currency_before(text, digits[0])
    if _YEAR.fullmatch(text, start, end) and not currency:
        is_year = _BEFORE_A_YEAR.search(text, max(start - 8, 0), start)
        if _AFTER_A_YEAR.match(text, end) or (is_year and not unit_after(text, end)[0]):
            return Measure(span, is_count=True)
    units, unit_end = unit_after(text, end)
    if currency:
        families = {unit.family for unit in currency}
        repeated = frozenset(unit for unit in units if unit.family in families)
        if repeated:  # as in "$5 CAD"
            currency = frozenset(unit for unit in repeated if unit.variant) or currency
            end = unit_end
        return _with_rate(text, (min(start, currency_start), end), currency)
    if units:
        return _with_rate(text, (start, unit_end), units)
    if first := _START_OF_RANGE.search(text, max(start - 30, 0), start):  # as in "$5-10"
        currency, _ = _currency_before(text, first.start())
        if currency:
            return _with_rate(text, span, currency)
    if rest := _REST_OF_RANGE.match(text, end):  # as in "5 to 7 days"
        units, unit_end = unit_after(text, rest.end())
        if units:
            return _with_rate(text, (start, unit_end), units)._replace(span=span)
        end = rest.end()
    if noun := _noun_after(text, end):
        periods, _, rate_end = _rate_after(text, noun.end())  # as in "2 tablets a day"
        if periods and not rest:
            span = (start, rate_end)
        return Measure(span, periods=periods, is_count=True, amount_end=end)
    if _BEFORE_A_NAME.search(text, max(start - 12, 0), start):
        return Measure(span, is_count=True)
    return Measure(span, _unit_in_key(text, start))


def _unit_in_key(text: str, at: int) -> Units:
    """Return the unit that ends the key before the value at `at`, as in `"price_usd": 5`."""
    key = _KEY_BEFORE.search(text, max(at - 60, 0), at)
    if not key:
        return frozenset()
    words = [word.lower() for word in _WORD_OF_KEY.findall(key[1])]
    if "per" in words:  # "price_usd_per_kg" is in dollars, not in kilograms.
        words = words[: words.index("per")]
    if len(words) < 2 or len(words[-1]) < 2 or is_function_word(words[-1]):
        return frozenset()
    units = units_named(words[-1])
    if _durations(units) and not words[-1].endswith("s"):  # as in "birth_year" and "price_min"
        return frozenset()
    return units


def unit_after(text: str, at: int) -> tuple[Units, int]:
    """Return the unit after a number that ends at `at`, and where that unit ends."""
    start = _after_gap(text, at)
    units, end = _longest_unit_name(text, start)
    is_on_next_line = "\n" in text[at:start]
    if units:
        is_label = is_on_next_line and (text[start].isupper() or text.startswith(":", end))
        closes_quotation = text[start] == '"' and (start > at or not _is_inch_mark(text, start))
        return (frozenset(), at) if is_label or closes_quotation else (units, end)
    word = _WORD.match(text, start)
    if not word or is_on_next_line or is_function_word(word[0]):
        return frozenset(), at
    if other_scripts.is_at(text, start):
        return other_scripts.unknown_unit(text, start)
    if _ABBREVIATION.fullmatch(word[0]):
        return frozenset({Unit(word[0].lower())}), word.end()
    return _unit_after_adjective(text, word) or (frozenset(), at)


def _unit_after_adjective(text: str, word: re.Match[str]) -> tuple[Units, int] | None:
    """Return the unit of "5 business days" or "3 full years", and where it ends."""
    if word[0].endswith("s") and word[0] != "business":  # a plural is what the number counts
        return None
    if not text.startswith((" ", "-"), word.end()):
        return None
    units, end = _longest_unit_name(text, word.end() + 1)
    if not units or end - word.end() <= len(" mm"):
        return None
    if Unit(DAY) in units:
        units = frozenset({Unit(DAY, _KINDS_OF_DAY.get(word[0].lower(), ""))})
    return units, end


def _is_inch_mark(text: str, at: int) -> bool:
    """Return whether a quotation mark means inches: no quotation is open, and a word follows."""
    line = text[max(at - 300, 0) : at].rpartition("\n")[2]
    return not re.search(r'(?<!\d)"', line) and text.startswith(" ", at + 1)


def _after_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _longest_unit_name(text: str, start: int) -> tuple[Units, int]:
    """Return the unit with the longest name that begins at `start`, and where it ends."""
    if other_scripts.is_at(text, start):
        return other_scripts.known_unit(text, start)
    word = _PLAIN_WORD.match(text, start)
    if word and not may_start_unit(word[0]):  # This only saves time.
        return frozenset(), start
    rest = text[start : start + _MAX_NAME_LENGTH].partition("\n")[0]
    if not rest or rest[0] in " .-#,;:)":
        return frozenset(), start
    ends = (piece.end() for piece in _PIECE.finditer(rest) if piece[0] not in ".-")
    for end in reversed(list(islice(ends, _MAX_NAME_PIECES))):
        name = rest[:end]
        if name[-1].isalpha() and name != "m" and not units_named(name):
            continue
        following = rest[end : end + 2]
        if re.match(r" \w", following) and is_function_word(name) and name != "A":
            continue  # "5 in stock" has no inches
        if re.fullmatch(CURRENCY, name) and following[:1].isdigit():
            continue  # the sign belongs to the next number
        if name == "m" and text[start - 1] == " ":  # only "5m" may be minutes or months
            name = "meter"
        if units := units_named(name):
            return units, start + end
        if re.fullmatch(CURRENCY, name):
            return frozenset({Unit(name)}), start + end
    return frozenset(), start


def _currency_before(text: str, at: int) -> tuple[Units, int]:
    """Return the currency before the digits at `at`, and where it starts."""
    sign = _CURRENCY_BEFORE.search(text, max(at - 9, 0), at)
    if not sign:
        return frozenset(), at
    if sign.end() < at and re.search(r"\d ?\Z", text[max(sign.start() - 2, 0) : sign.start()]):
        return frozenset(), at  # it belongs to the number before, as in "5 EUR 10 EUR"
    units = frozenset(unit for unit in units_named(sign[0]) if unit.family.startswith("currency"))
    if not units and re.fullmatch(f".*{CURRENCY}|{_LOCAL_SIGNS}", sign[0]):
        units = frozenset({Unit(sign[0].lower())})
    return units, sign.start()


def _with_rate(text: str, span: Span, units: Units) -> Measure:
    periods, divisors, end = _rate_after(text, span[1])
    return Measure((span[0], end), units, periods, divisors, amount_end=span[1])


def _rate_after(text: str, at: int) -> tuple[Units, Units, int]:
    """Return the period and the divisor of a rate such as "/kg/day", and where the rate ends.

    A step that names no unit, as in "per user per month", is skipped.
    """
    periods: Units = frozenset()
    divisors: Units = frozenset()
    end = at
    for _ in range(_MAX_RATES):
        if not periods and (adverb := _PERIODICALLY.match(text, at)):
            periods = units_named(_PERIODS[adverb[1]])
            at = end = adverb.end()
            continue
        per = _PER.match(text, at)
        if not per:
            break
        if other_scripts.is_at(text, per.end()):
            units, unit_end = other_scripts.unit_of_rate(text, per.end())
        else:
            units, unit_end = _longest_unit_name(text, per.end())
        if _durations(units) and not periods:
            periods = _durations(units)
            at = end = unit_end
        elif units and not (divisors or per["of_time"] or _durations(units)):
            divisors = units
            at = end = unit_end
        elif word := _WORD.match(text, per.end()):
            at = word.end()
        else:
            break
    return periods, divisors, end


def is_period(word: str) -> bool:
    """Return whether the word after a "per" names a period, such as "month" or "annum"."""
    return bool(_durations(units_named(_PERIODS.get(f"per {word}", word))))


def _durations(units: Units) -> Units:
    return frozenset(unit for unit in units if unit.family.startswith("duration"))


def _noun_after(text: str, at: int) -> re.Match[str] | None:
    """Return the word that a number which ends at `at` counts, if there is one."""
    start = _after_gap(text, at)
    word = _WORD.match(text, start)
    if not word or "\n" in text[at:start] or is_function_word(word[0]):
        return None
    return word
