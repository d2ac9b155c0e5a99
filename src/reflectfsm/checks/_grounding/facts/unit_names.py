"""The names and symbols of units and currencies, from the Unicode CLDR data that babel ships.

The tables are built on first use, so importing the package does not load them.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ..spelled import LANGUAGES, unaccented


class Unit(NamedTuple):
    family: str
    """Such as "mass-gram" or "currency-dollar"."""
    variant: str = ""
    """Such as "USD" or "celsius". It is empty if the text does not say, as with "$"."""


Units = frozenset[Unit]
"""All that one name can mean. "Pounds" are a mass or a currency."""

DAY = "duration-day"

_SAME_AS = {
    "angle-degree": Unit("degree"),
    "temperature-generic": Unit("degree"),
    "temperature-celsius": Unit("degree", "celsius"),
    "temperature-fahrenheit": Unit("degree", "fahrenheit"),
    "energy-kilocalorie": Unit("energy-calorie"),
    "energy-foodcalorie": Unit("energy-calorie"),
    "mass-tonne": Unit("mass-ton", "metric"),
    "volume-fluid-ounce": Unit("mass-ounce", "fluid"),
}
# CLDR lists these, but in prose they are ordinary nouns, as in "5 items".
_ORDINARY_NOUNS = re.compile(r".*-(?:item|part|portion|dot|point|light-speed|ofglucose|em|bar)")
_ORDINARY_WORDS = ("real", "mark", "marks", "won", "pies", "pm", "mil")
# Common spellings that CLDR lacks, each with one that it has.
_OTHER_SPELLINGS = {
    "mcg": "microgram",
    "ug": "microgram",
    "cc": "milliliter",
    "kilo": "kilogram",
    "daylong": "day",
    "weeklong": "week",
    "monthlong": "month",
    "yearlong": "year",
    "mo": "month",
    "kph": "km/h",
    "tbs": "tablespoon",
    "pct": "percent",
    "percentage": "percent",
    "square ft": "square feet",
    "sq feet": "square feet",
    "m2": "square meter",
    "m3": "cubic meter",
    "km2": "square kilometer",
    "cm2": "square centimeter",
    "cm3": "cubic centimeter",
    "l": "liter",
    "f": "degrees fahrenheit",
    "fahrenheit": "degrees fahrenheit",
    "degree f": "degrees fahrenheit",
    "degrees f": "degrees fahrenheit",
    "\u00b0 f": "degrees fahrenheit",
    "c": "degrees celsius",
    "celsius": "degrees celsius",
    "degree c": "degrees celsius",
    "degrees c": "degrees celsius",
    "\u00b0 c": "degrees celsius",
    '"': "inch",
    "rs": "rupee",
}
_MAIN_CURRENCIES = ("USD", "EUR", "GBP", "CHF", "JPY", "INR")
_NOUN_COMES_LAST = ("en", "de", "nl")
_SHORTEST_FOREIGN_NAME = 3


def units_named(name: str) -> Units:
    """Case tells Mb from MB. A name in any other case means all the units that it could."""
    exact, caseless = _tables()
    name = _normalized(name)
    lower = name.lower()
    if name != lower and name in exact:
        return exact[name] | (caseless[lower] if name in ("C", "F") else frozenset())
    if lower in caseless:
        return caseless[lower]
    if len(lower) > 2 and lower.endswith("s"):  # as in "lbs" and "mins"
        return caseless.get(lower[:-1], frozenset())
    return frozenset()


def _normalized(name: str) -> str:
    name = unaccented(unicodedata.normalize("NFKD", name))
    return " ".join(name.replace("-", " ").replace(".", "").split())


@cache
def _tables() -> tuple[dict[str, Units], dict[str, Units]]:
    """Symbols as they are written, and all names in lower case."""
    exact: defaultdict[str, Units] = defaultdict(frozenset)
    caseless: defaultdict[str, Units] = defaultdict(frozenset)
    for written, unit in (*_measures(), *_currencies()):
        name = _normalized(written)
        is_code = name == unit.variant and name not in _MAIN_CURRENCIES  # "TOP", but not "top"
        if name.lower() not in _ORDINARY_WORDS:
            exact[name] |= {unit}
            if not is_code:
                caseless[name.lower()] |= {unit}
    for spelling, usual in _OTHER_SPELLINGS.items():
        caseless[spelling] |= caseless[usual]
    return dict(exact), dict(caseless)


def _measures() -> Iterator[tuple[str, Unit]]:
    from babel import Locale

    yield "percentage point", Unit("percentage-point")
    for language in ("en_GB", *LANGUAGES):
        is_english = language.startswith("en")
        # babel's public functions format one amount at a time, and cannot list the patterns.
        for key, widths in Locale.parse(language)._data["unit_patterns"].items():
            if _ORDINARY_NOUNS.fullmatch(key):
                continue
            unit = _SAME_AS.get(key) or Unit(key.removesuffix("-person"))
            for width in ("long", "short", "narrow") if is_english else ("long",):
                for form, pattern in widths.get(width, {}).items():
                    if form not in ("one", "other") or not pattern.startswith("{0}"):
                        continue
                    name = pattern.removeprefix("{0}").strip()
                    if name == "\u00b0":
                        yield name, Unit("degree")
                    elif is_english or len(name) >= _SHORTEST_FOREIGN_NAME:
                        yield name, unit
                    if language == "de" and name.endswith("e"):  # the dative, as in "30 Tagen"
                        yield name + "n", unit


def _currencies() -> Iterator[tuple[str, Unit]]:
    from babel import Locale
    from babel.numbers import get_currency_name, get_currency_symbol, get_territory_currencies

    english = Locale("en")
    codes = {code for place in english.territories for code in get_territory_currencies(str(place))}
    for code in sorted(codes):
        family = "currency-" + get_currency_name(code, 1, english).split()[-1].lower()
        symbol = get_currency_symbol(code, english)
        yield code, Unit(family, code)
        if symbol != code:
            yield symbol, Unit(family, code if len(symbol) > 1 else "")
        for language in LANGUAGES if code in _MAIN_CURRENCIES else ("en",):
            for count in (1, 2):
                name = get_currency_name(code, count, language)
                words = _normalized(name).split()
                yield words[-1 if language in _NOUN_COMES_LAST else 0], Unit(family)
                if len(words) > 1:
                    yield name, Unit(family, code)
    for symbol, code in (("US$", "USD"), ("C$", "CAD"), ("AU$", "AUD"), ("S$", "SGD")):
        yield symbol, Unit("currency-dollar", code)
    yield "\u00a5", Unit("currency-yuan")
    for name in ("cent", "\u00a2", "pence"):
        yield name, Unit("cent")
