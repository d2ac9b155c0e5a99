"""Reads units in scripts other than the Latin one, such as Chinese, Cyrillic and Arabic.

Their names cannot be mistaken for English words, so they are read whatever the text's language is.
The table is built from Unicode's CLDR when such a unit is first met. All names and texts here are
decomposed (NFKD), as `NormalizedText` leaves them.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import regex

from .unit_names import Unit, Units, currency_family, measures_in

_LANGUAGES = ("zh", "zh_Hant", "ja", "ko", "th", "hi", "ar", "he", "el", "ru", "uk", "bg")
_CURRENCIES = ("USD", "CAD", "AUD", "HKD", "EUR", "GBP", "CHF", "JPY", "CNY", "KRW", "INR", "RUB")
_COUNTS_FOR_EACH_PLURAL = (1, 2, 5, 11, 100)
_MAX_NAME_LENGTH = 40

# Greek mu and omega also occur in Latin symbols, such as that of the microgram.
_LETTER = regex.compile(r"(?![\u03bc\u03a9](?!\p{Greek}))(?=\p{L})[^\p{Latin}\p{Common}]")
_WORD = regex.compile(r"[\p{L}\p{M}]+")
# In these scripts, the next word or a particle follows a unit without a space.
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]")
_MONTH = regex.compile(unicodedata.normalize("NFKD", "月|월"))
_CHARACTER = regex.compile(r"\X")
# What starts like a unit, but is none: the day of a date, the minutes of a time, an ordinal's noun,
# a "minute" outside Japanese (where it may be a point or a cent), a fraction, a unit and a half,
# and words such as "anniversary".
_NOT_A_UNIT = regex.compile(
    unicodedata.normalize(
        "NFKD",
        r"(?<=\d ?(?:月|월|時|시) ?\d+ ?)\X|(?<=(?:第|제) ?\d+ ?)\X"
        r"|分(?![間以後前\p{Hiragana}])|分の(?=\d)|\p{Han}{1,2}半"
        r"|[周週][年岁歲]|年[级級代度生]|주년|분기|학년|년대",
    )
)


def is_at(text: str, start: int) -> bool:
    """Return whether a word in one of these scripts begins at `start`."""
    return not text[start : start + 1].isascii() and bool(_LETTER.match(text, start))


def known_unit(text: str, start: int) -> tuple[Units, int]:
    """Return the unit with the longest name that begins at `start`, and where it ends."""
    is_unspaced = _UNSPACED.match(text, start)
    rest = text[start : start + _MAX_NAME_LENGTH]
    pieces = (_CHARACTER if is_unspaced else _WORD).finditer(rest)
    other_word = _NOT_A_UNIT.match(text, start)
    for end in reversed([piece.end() for piece in pieces]):
        if other_word and start + end <= other_word.end():
            break
        name = rest[:end]
        if units := _table().get(name) or _table().get(name.lower()):
            # The second unit matches another form of the same word, which the table may lack.
            family = next(iter(units)).family
            same_word = Unit(name) if is_unspaced else Unit(name[:2].lower(), family)
            return units | {same_word}, start + end
    return frozenset(), start


def unknown_unit(text: str, start: int) -> tuple[Units, int]:
    """Return a unit for a word that the table lacks. It matches only words that start alike."""
    if _UNSPACED.match(text, start):
        word = _NOT_A_UNIT.match(text, start) or _CHARACTER.match(text, start)
        length = _MAX_NAME_LENGTH
    else:
        word = _WORD.match(text, start)
        length = 2
    if not word:
        return frozenset(), start
    return frozenset({Unit(word[0][:length].lower())}), word.end()


def unit_of_rate(text: str, start: int) -> tuple[Units, int]:
    """Return the unit after a slash. There, the character that ends a month's name is "month"."""
    if month := _MONTH.match(text, start):
        return frozenset({Unit("duration-month")}), month.end()
    return known_unit(text, start)


@cache
def _table() -> dict[str, Units]:
    """Return the units by their names. A name that can mean two different units is left out."""
    table: defaultdict[str, Units] = defaultdict(frozenset)
    for language in _LANGUAGES:
        for name, unit in (*measures_in(language, ("long", "short")), *_currencies(language)):
            # Arc minutes and seconds have the same names as the far more common durations.
            if not is_at(name, 0) or unit.family.startswith("angle-arc"):
                continue
            name = unicodedata.normalize("NFKD", name)
            if _UNSPACED.match(name):
                table[name] |= {unit}
            elif len(name.rstrip(".")) > 1:  # A single letter may be a preposition.
                table[name.rstrip(".")] |= {unit}
    return {name: units for name, units in table.items() if len({u.family for u in units}) == 1}


def _currencies(language: str) -> Iterator[tuple[str, Unit]]:
    """Yield one language's names of the most used currencies."""
    from babel.numbers import get_currency_name

    for count in _COUNTS_FOR_EACH_PLURAL:
        names = {code: get_currency_name(code, count, language) for code in _CURRENCIES}
        for code, name in names.items():
            yield name, Unit(currency_family(code), code)
        for word in names["CAD"].split():
            if word in names["USD"]:  # The word that the two names share is "dollar".
                yield word, Unit(currency_family("USD"))
