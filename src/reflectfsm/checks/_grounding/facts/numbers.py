"""Amounts, counts and versions."""

import re
from decimal import Decimal

from ...._text.ballot import value_as_text as as_key
from ..spelled import SCALES, unaccented
from .common import ACCENT, CURRENCY, UNIT, UNITS, UNTIL, Read
from .unit_names import units_named
from .units import Measure, measure_of

_DIGITS = r"\d{1,3}(?:[ ']\d{3})++(?!\d)(?:[.,]\d++)?|\d++(?:[.,]\d++)*+|(?<![\w.])\.\d++"
_SCALE = rf"[ -]?(?i:{'|'.join(map(ACCENT.join, SCALES))})\b|[kKmMB]\b"
NUMBER = (
    rf"(?P<sign>(?<![\w).%-])(?<![\d%] )-(?={CURRENCY}?\.?\d)|\b(?i:minus|negative) )?"
    rf"(?:{CURRENCY}(?P<inner_sign>-)?)?(?P<digits>{_DIGITS})(?P<plus> and a half)?"
    rf"(?:(?P<scale>{_SCALE})|(?P<ordinal>st|nd|rd|th)\b)?"
)
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9}
_SHARED_SCALE = re.compile(rf"{UNTIL}{CURRENCY}?(?:{_DIGITS})({_SCALE})")
_PERCENT = re.compile(r" ?(?:%|per ?cent)")
_CENTS = re.compile(r" ?(?:cents?|pence)\b|\u00a2")
_BEFORE_A_VERSION = re.compile(r"(?i)\b(?:v|(?:version|release|section|clause) )\Z")
_NAME = re.compile(r"\b(?!Total|Price|Cost|Pay|Only)(?:[A-Z][a-z]+|\w*OS) \Z")
_MONEY = re.compile(rf" ?(?:{CURRENCY}|[A-Z]{{3}}\b|dollar|euro|pound)")
_OWN_COUNT = re.compile(r" (?:\w+ )?(?:things|steps|ways|options|points|tips|reasons)\b[^.\n]*:")
_ITEM = re.compile(r"\n([ \t]*)(?:[-*+\u2022]|\d\d?[.)]) ")
_LABEL = re.compile(r"(?i)\b(?:source|passage|document|step)(?:s(?: \d\d?,?)+(?: and| &)?|s)? \Z")
_OWN_LENGTH = re.compile(r" words(?: or (?:less|fewer))?:")
_UNTIL_A_TIME = re.compile(rf"(?i){UNTIL}[\d:]+ ?[ap]\.?m")
_AFTER_HOURS = re.compile(  # as in "open 9 to 5, daily", and not "5-7 business days"
    rf"(?:{UNTIL}\d\d?)?+ ?(?:$|[,.;:)|\n\"]|[A-Z]{{1,3}}T\b"
    r"|(?i:on\b|from|daily|every|week[de]|mon\b|[a-z]+day\b|tue|wed|thu|fri|sat|sun|o'clock|uhr|uur))"
)
_ROW_NUMBER = re.compile(r"(?i)\| *(?:#|step|no\.?) *\|.*\n(?:\|.*\n)+\| *\Z")
_PLURAL = re.compile(r" (?:[a-z]{2,}[^\Ws]s|people)\b")
_LETTER = re.compile(r"[A-Z]\b")
_WORD_BEFORE = re.compile(r"\b([A-Za-z]+)[ -]\Z")
_FLOAT_NOISE = re.compile(r"\d+\.\d*?(?:0{8}|9{8})\d{1,4}")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ ']\d{3})+)(?:\.\d+)?")
_GROUPED_BY_DOTS = re.compile(r"[1-9]\d{0,2}(?:(?:[. ']\d{3})+,\d+|(?:\.\d{3}){2,})|\d+,\d+")


def number(written: str, match: re.Match[str], language: str, measure: Measure) -> Read:
    """With the word before it, it may also be a code: iPhone 15 is iPhone15."""
    readings, gives = _value(written, match, language)
    if not match["ordinal"]:
        readings, gives = _measured((readings, gives), match, measure)
    if match["scale"] == "m" and not measure.units and not _PLURAL.match(match.string, match.end()):
        # "5m long" is in metres, but "5m users" are millions.
        digits = match.span("digits")
        value = {match["digits"]}
        more_readings, more = measure_of(match.string, digits, digits).applied_to(([value], value))
        readings += more_readings
        gives |= more
    if re.fullmatch(r"\d{1,3}", written):  # 60W is 60 watts, but seat 14F is not 14A
        letter = _LETTER.match(match.string, match.end())
        own, bare = f"lettered {written}{letter[0] if letter else ''}", f"lettered {written}"
        readings = [one | {key} for one in readings for key in (own, bare)] if letter else readings
        gives |= {own}
    follows_q = match.string.endswith("Q", 0, match.start())
    if follows_q or match.string.startswith((" quarter", "-quarter"), match.end()):
        gives |= {f"quarter ?-{match['digits']}"}
    word = _WORD_BEFORE.search(match.string, max(match.start() - 30, 0), match.start())
    if not (word and readings):
        return readings, gives
    joined = (word[1] + written).upper()
    return [*readings, {f"code {joined}"}], gives | {f"apart {joined}"}


def _measured(read: Read, match: re.Match[str], measure: Measure) -> Read:
    """An amount in cents is also a hundredth of that amount in its currency."""
    cents = _CENTS.match(match.string, match.end())
    if not (cents and re.fullmatch(r"\d*\.?\d+", match[0])):
        return measure.applied_to(read)
    readings, gives = measure.applied_to(read)
    amount = as_key(Decimal(match[0]) / 100)
    currencies = units_named("\u00a3") if "p" in cents[0] else units_named("$") | units_named("EUR")
    more_readings, more = measure._replace(units=currencies).applied_to(([{amount}], {amount}))
    return [*readings, *more_readings], gives | more


def _value(written: str, match: re.Match[str], language: str) -> Read:
    digits, text = match["digits"], match.string
    if match["ordinal"]:
        return [{digits}, {f"day {digits}"}], {digits}
    start, end = match.span()
    before, after = text[max(start - 5, 0) : start], text[end : end + 12]
    is_among_cells = before.endswith((",", "[")) or re.match(r",\w", after)  # of CSV or JSON
    whole = digits if is_among_cells and "," in digits else _ungrouped(digits, language)
    if not re.fullmatch(r"\d*\.?\d+", whole):  # a version, or a list such as 1,2,3
        parts = {as_key(Decimal(p)) if p.count(".") < 2 else p for p in re.split("[, ']", whole)}
        return [parts], parts
    sign = "-" if match["sign"] or match["inner_sign"] else ""
    value = Decimal(sign + whole + (".5" if match["plus"] and whole.isdigit() else ""))
    if _FLOAT_NOISE.fullmatch(whole):  # as a tool gives 1.1 * 3
        value = Decimal(f"{value:.12g}")
    values = [value * _scale(match["scale"]) if match["scale"] else value]
    if match["scale"] == "m" and not re.search(CURRENCY, written):  # metres, or minutes
        values.append(value)
    if not match["scale"] and (shared := _SHARED_SCALE.match(text, match.end())):
        values.append(value * _scale(shared[1]))  # as in "5 to 10 million"
    readings = [{as_key(one)} for one in values]
    if re.fullmatch(r"\d+( \d+)+", digits):  # "1 200" is one number, or two
        readings.append({as_key(Decimal(part)) for part in digits.split()})
    if re.fullmatch(r"\d+[.,]\d{3}", digits):  # copied, whichever language it is taken for
        readings.append({f"copy {sign}{digits} {_scale(match['scale'])}"})
    gives = {f"written {digits}"}.union(*readings)
    if _is_a_version(match):
        return [{f"written {digits}"}], gives  # 2.10 comes after 2.9
    if _counts_its_own_parts(match) or _limits_its_own_length(match):
        return [], gives
    if _UNTIL_A_TIME.match(text, end):
        return [*readings, {f"clock {digits}"}], gives | {f"range {digits}"}
    if before[-1:] + after[:1] == "()":
        gives.add(as_key(-value))  # as accountants write it
    is_in_a_range = re.match(rf"{UNTIL}\d", after) or re.search(rf"{UNTIL}\Z", before)
    if is_in_a_range and written == digits and _AFTER_HOURS.match(text, end):
        gives.add(f"range {digits}")
    if _PERCENT.match(after):  # 19% is 0.19, and not 0.19%
        return [*readings, {f"plain {as_key(value / 100)}"}], gives | {
            f"share {as_key(value / 100)}"
        }
    others = []
    if written == digits:
        others = [{f"share {as_key(value)}"}, {f"ending {digits}"}]
        others += [] if UNITS.match(text, end) else [{f"hour {digits}"}]
    return [*readings, *others], gives | {f"plain {as_key(value)}"}


def _counts_its_own_parts(number: re.Match[str]) -> bool:
    """As in "Do these 3 things:" before a list of three, or in a table's column of steps."""
    text, (start, end) = number.string, number.span()
    if not re.fullmatch(r"\d\d?", number[0]):
        return False
    if re.match(r"\.? *\|", text[end : end + 9]):
        return bool(_ROW_NUMBER.search(text, max(start - 3000, 0), start))
    lead_in = _OWN_COUNT.match(text, end)
    if not lead_in:
        return False
    items = _ITEM.findall(text, lead_in.end(), lead_in.end() + 5000)
    return sum(indent == items[0] for indent in items) == int(number[0]) > 0


def _limits_its_own_length(number: re.Match[str]) -> bool:
    """As in "Here is a summary in 50 words:", before a text that has no more than that."""
    text, (start, end) = number.string, number.span()
    lead_in = _OWN_LENGTH.match(text, end)
    if not (lead_in and number[0].isdecimal() and text.endswith(("in ", "under "), 0, start)):
        return False
    return 0 < len(text[lead_in.end() :].split()) <= Decimal(number[0])


def is_a_label(number: re.Match[str], measure: Measure) -> bool:
    """As in "step 2" or "passages 1 and 2", but not "send the document 14 days before"."""
    text, (start, end) = number.string, number.span()
    if not (re.fullmatch(r"\d\d?", number[0]) and _LABEL.search(text, max(start - 40, 0), start)):
        return False
    unit = text[end : measure.span[1]]
    return not unit or unit.strip(" -\n").istitle()  # "Step 1 Second, ..." has no seconds


def is_loose(number: re.Match[str], measure: Measure) -> bool:
    """In words, the "one" of "one of them" and the "first" of "first of all" count nothing."""
    is_one = number["number"] == "1" and not (measure.units or measure.is_count)
    begins_a_point = number.string.startswith((",", ":"), number.end())  # as in "Fourth, ..."
    is_an_order = number["ordinal"] and (number["digits"] in ("1", "2", "3") or begins_a_point)
    return is_one or bool(is_an_order)


def _is_a_version(number: re.Match[str]) -> bool:
    """As in "v2.10" or "Python 3.10"."""
    before = number.string[max(number.start() - 15, 0) : number.start()]
    has_unit = any(unit.match(number.string, number.end()) for unit in (_PERCENT, _MONEY, UNIT))
    is_bare = re.fullmatch(r"\d\d?\.\d+", number[0]) and not has_unit
    is_named = _BEFORE_A_VERSION.search(before) or (is_bare and _NAME.search(before))
    return bool("." in number["digits"] and is_named)


def _ungrouped(digits: str, language: str) -> str:
    """Only the language tells whether 1,250 and 1.250 are more than a thousand."""
    if language != "en" and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        digits = digits.translate(str.maketrans(".,", ",."))
    if _GROUPED.fullmatch(digits):
        return re.sub("[, ']", "", digits)
    if _GROUPED_BY_DOTS.fullmatch(digits):
        return re.sub("[. ']", "", digits).replace(",", ".")
    return digits


def _scale(word: str | None) -> int:
    word = unaccented(word or "").strip(" -").lower()
    return SCALES.get(word) or _SHORT_SCALES.get(word, 1)
