"""A cell's value as its number format shows it, with English separators and month names."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import Any

_TOKEN = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|am/pm|general|e[+-]0+|([ymdhs])\1*|.', re.I)
_BY_LOCALE = re.compile(r"mm-dd-yy$|m/d/yy h:mm$|\[\$-(F[48]00|x-sys)", re.IGNORECASE)
_UNSURE_OF_A_NUMBER = re.compile(
    r"(?i)\[[<>=]|\[(?:db|nat)num|\?/|^@$|(?<![.0#?])[0#?]{2}[0#?.]*e[+-]"
)
_UNSURE_OF_A_MOMENT = re.compile(r"(?i)s\.0|a/p|mmmmm|\[(?:dbnum|natnum|\$-\w{5,}\])")
_ELAPSED = {"h": 3600, "m": 60, "s": 1}
_DIGITS = ("0", "#", "?")
_EXACT = Context(400, ROUND_HALF_UP)
_CALENDAR = {"y": "%y", "yy": "%y", "mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A"}


def plain(value: Any, form: str) -> str:
    """What checks get."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0+", form):
        return f"{value:0{len(form)}}"  # an id that shows leading zeros
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else re.sub(r"\r+\n?", "\n", str(value))


def shown(value: Any, form: str) -> str:
    """A format that depends on a condition, a calendar or the reader's country gives it plain."""
    if isinstance(value, bool):
        return str(value).upper()
    if value is None or isinstance(value, str) or _BY_LOCALE.match(form):
        return plain(value, form)
    if isinstance(value, date | time | timedelta):
        tokens = _sections(form)[0]
        has_era = any(t.isascii() and t.isalpha() and t[0].lower() not in "ymdhst" for t in tokens)
        if has_era or _UNSURE_OF_A_MOMENT.search(form):
            return plain(value, form)
        is_elapsed = isinstance(value, timedelta)
        return (_elapsed if is_elapsed else _moment)(value, tokens).strip()
    if _UNSURE_OF_A_NUMBER.search(form):
        form = "General"
    sections = _sections(form)
    which = 1 if value < 0 and sections[1:] else 2 if value == 0 and sections[2:] else 0
    text = _number(abs(Decimal(f"{value:.15g}")), sections[which]).strip()
    return f"-{text}" if value < 0 and not which and re.search("[1-9]", text) else text


@lru_cache(1024)
def _sections(form: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.finditer(form):
        sections += [[]] * (token[0] == ";")
        sections[-1] += [token[0]] * (token[0] != ";")
    return sections


def _literal(token: str) -> str:
    match token[0]:
        case '"':
            return token[1:-1]
        case "\\":
            return token[1:]
        case "[":
            return token[2:-1].partition("-")[0] if token[1:2] == "$" else ""
    return "" if token[0] in "_*" else token


def _number(value: Decimal, tokens: list[str]) -> str:
    places = [at for at, token in enumerate(tokens) if token in _DIGITS]
    pieces = [f"{value:f}" if t.lower() == "general" else _literal(t) for t in tokens]
    if not places:
        return "".join(pieces)
    dots = (at for at in range(max(places[0] - 1, 0), places[-1]) if tokens[at] == ".")
    point = next(dots, places[-1] + 1)
    whole, decimals = [at for at in places if at < point], [at for at in places if at > point]
    value = value.scaleb(2 * tokens.count("%"))
    for at in (at for at in range(places[0], len(tokens)) if tokens[at] == ","):
        if at < places[-1] or set(tokens[places[-1] + 1 : at + 1]) == {","}:
            value, pieces[at] = value.scaleb(-3 * (at > places[-1])), ""
    for at in (at for at, token in enumerate(tokens) if token[:2].lower() in ("e+", "e-")):
        digits_shown = Context(1 + sum(place < at for place in decimals), ROUND_HALF_UP)
        power = digits_shown.plus(value).adjusted() if value else 0
        value, pieces[at] = value.scaleb(-power), f"E{power:+0{len(tokens[at]) - 1}}"
    left, _, right = f"{_EXACT.quantize(value, Decimal(1).scaleb(-len(decimals))):f}".partition(".")
    left = left.lstrip("0").zfill(sum(tokens[at] == "0" for at in whole))
    right = right.rstrip("0").ljust(sum(tokens[at] == "0" for at in decimals), "0")
    grouped = left and "," in tokens[places[0] : places[-1]]
    digits = [f"{int(left):,}"] if grouped else list(left)
    for at in reversed(whole):
        pieces[at] = "".join(digits) if at == whole[0] else "".join(digits[-1:])
        del digits[-1:]
    for index, at in enumerate(decimals):
        pieces[at] = right[index : index + 1]
    if decimals:
        pieces[point] = "".join(digits if not whole else ()) + "." * bool(right)
    return "".join(pieces)


def _elapsed(value: Any, tokens: list[str]) -> str:
    left, pieces = abs(round(value.total_seconds())), ["-" * (value.days < 0)]
    for token in tokens:
        if re.fullmatch(r"h+|m+|s+", code := token.lower().strip("[]")):
            count, left = divmod(left, _ELAPSED[code[0]])
            pieces.append(f"{count:0{len(code)}}")
        else:
            pieces.append(_literal(token))
    return "".join(pieces)


def _moment(value: Any, tokens: list[str]) -> str:
    at = datetime.combine(date(1900, 1, 1), value) if isinstance(value, time) else value
    codes = [token.lower() for token in tokens]
    hour = int(f"{at:%I}" if "am/pm" in codes else f"{at:%H}")
    numbers = {"d": at.day, "m": at.month, "h": hour, "s": int(f"{at:%S}")}
    pieces = []
    for index, code in enumerate(codes):
        before, after = (
            [c[0] for c in s if c[0] in "ymdhs"] for s in (codes[:index], codes[index + 1 :])
        )
        if code in _CALENDAR or code == "am/pm" or code[0] == "y":
            pieces.append(at.strftime(_CALENDAR.get(code, "%p" if code == "am/pm" else "%Y")))
        elif code[0] in numbers:
            is_minute = code[0] == "m" and (before[-1:] == ["h"] or after[:1] == ["s"])
            pieces.append(f"{int(f'{at:%M}') if is_minute else numbers[code[0]]:0{len(code)}}")
        else:
            pieces.append(_literal(tokens[index]))
    return "".join(pieces)


def for_text_file(kept: Any) -> Any:
    """For a text file: a number with its format as it was shown, and any other value as it is."""
    if not isinstance(kept, list | tuple):
        return kept
    from openpyxl.styles.numbers import is_date_format, is_timedelta_format
    from openpyxl.utils.datetime import from_excel

    value, form = kept
    is_span = is_timedelta_format(form)
    return shown(from_excel(value, timedelta=is_span) if is_date_format(form) else value, form)
