"""The names and symbols of units and currencies, from the Unicode CLDR data that babel ships.

The tables are built on first use, so importing the package does not load them.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from ..spelled import LANGUAGES, unaccented


class Unit(NamedTuple):
    """A unit of measurement or a currency."""

    family: str
    """The unit's name in CLDR, such as "mass-gram" or "currency-dollar"."""
    variant: str = ""
    """A detail such as "USD" or "celsius". It is empty if the text does not say, as with "$"."""


Units = frozenset[Unit]
"""All the units that one name can mean. "Pounds" are a mass or a currency."""

DAY = "duration-day"

# Units that CLDR tells apart, but that everyday text calls by the same name.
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
_MIN_FOREIGN_NAME_LENGTH = 3
_PLURAL_FORMS = ("one", "two", "few", "many", "other")


@lru_cache(maxsize=4096)
def units_named(name: str) -> Units:
    """Return the units that a name or symbol can mean.

    Letter case tells Mb from MB. A name in any other case means all the units that it could.
    """
    exact, caseless = _tables()
    name = _normalized(name)
    lower = name.lower()
    if name != lower and name in exact:
        may_be_temperature = name in ("C", "F")
        return exact[name] | caseless[lower] if may_be_temperature else exact[name]
    if lower in caseless:
        return caseless[lower]
    if len(lower) > 2 and lower.endswith("s"):  # as in "lbs" and "mins"
        return caseless.get(lower[:-1], frozenset())
    return frozenset()


def may_start_unit(word: str) -> bool:
    """Return whether a word of ASCII letters may be the first of a unit's name."""
    lower = word.lower()
    return lower in _first_words() or lower.removesuffix("s") in _first_words()


@cache
def _first_words() -> frozenset[str]:
    exact, caseless = _tables()
    return frozenset(re.split("[^a-z]", name.lower())[0] for name in (*exact, *caseless))


def _normalized(name: str) -> str:
    name = unaccented(unicodedata.normalize("NFKD", name))
    return " ".join(name.replace("-", " ").replace(".", "").split())


@cache
def _tables() -> tuple[dict[str, Units], dict[str, Units]]:
    """Return the units by their names as written, and by their names in lower case."""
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
    """Yield each name of each unit of measurement, with that unit."""
    yield "percentage point", Unit("percentage-point")
    for language in ("en_GB", *LANGUAGES):
        is_english = language.startswith("en")
        widths = ("long", "short", "narrow") if is_english else ("long",)
        for name, unit in measures_in(language, widths):
            if name == "\u00b0":
                yield name, Unit("degree")
            elif is_english or len(name) >= _MIN_FOREIGN_NAME_LENGTH:
                yield name, unit
            if language == "de" and name.endswith("e"):  # The dative, as in "30 Tagen".
                yield name + "n", unit


def measures_in(language: str, widths: tuple[str, ...]) -> Iterator[tuple[str, Unit]]:
    """Yield one language's names of units, in widths such as "long" and "short"."""
    from babel import Locale

    # babel's public functions format one amount at a time, and cannot list the patterns.
    for key, patterns in Locale.parse(language)._data["unit_patterns"].items():
        if not _ORDINARY_NOUNS.fullmatch(key):
            unit = _SAME_AS.get(key) or Unit(key.removesuffix("-person"))
            yield from ((name, unit) for name in _names_in(patterns, widths))


def currency_family(code: str) -> str:
    """Return the family of a currency, such as "currency-dollar" for "CAD"."""
    from babel.numbers import get_currency_name

    return "currency-" + get_currency_name(code, 1, "en").split()[-1].lower()


def _names_in(patterns: dict[str, dict[str, str]], widths: tuple[str, ...]) -> Iterator[str]:
    """Yield the singular and plural names in CLDR patterns such as "{0} days"."""
    for width in widths:
        for form, pattern in patterns.get(width, {}).items():
            if form in _PLURAL_FORMS and pattern.startswith("{0}"):
                yield pattern.removeprefix("{0}").strip()


def _currencies() -> Iterator[tuple[str, Unit]]:
    """Yield each code, symbol and name of each currency in use, with that currency."""
    from babel import Locale
    from babel.numbers import get_currency_name, get_currency_symbol, get_territory_currencies

    english = Locale("en")
    codes = {code for place in english.territories for code in get_territory_currencies(str(place))}
    for code in sorted(codes):
        family = currency_family(code)
        symbol = get_currency_symbol(code, english)
        yield code, Unit(family, code)
        if symbol != code:
            yield symbol, Unit(family, code if len(symbol) > 1 else "")
        languages = LANGUAGES if code in _MAIN_CURRENCIES else ("en",)
        for language in languages:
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
