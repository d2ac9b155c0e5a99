"""Reads numbers and months that are written in words, in the languages that text2num knows."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from ..._support.types import Span
from ..._text.edits import Edit, Edits, merged
from .skimming import Skimmer

# These words tell the languages apart. That matters: "due" is 2 in Italian, "once" 11 in Spanish.
_COMMON_WORDS = {
    "en": "the and of to is are you your for with within days",
    "de": "der die das und ist sind sie nicht mit von innerhalb tage tagen",
    "fr": "le les et est de des vous une pour dans sous jours",
    "es": "el los las y es una de que para con usted tiene dentro",
    "it": "il di che della sono per gli entro giorni",
    "pt": "os em uma de da que para prazo dias",
    "nl": "het een van en niet met voor binnen dagen",
}
LANGUAGES = tuple(_COMMON_WORDS)
SCALES = {
    **dict.fromkeys(("thousand", "tausend", "mille", "mil", "mila", "duizend"), 10**3),
    **dict.fromkeys(("million", "millions", "millionen", "mio", "mn", "mln", "miljoen"), 10**6),
    **dict.fromkeys(("millon", "millones", "milione", "milioni", "milhao", "milhoes"), 10**6),
    **dict.fromkeys(("billion", "bn", "milliarde", "milliarden", "mrd", "miljard"), 10**9),
    **dict.fromkeys(("milliard", "milliards", "miliardo", "miliardi", "bilhao", "bilhoes"), 10**9),
    "hundred": 10**2,
    "trillion": 10**12,
    "dozen": 12,
    "lakh": 10**5,
    "crore": 10**7,
}
_TOKEN = re.compile(r"[\w\u0300-\u036f-]+|\S")
_ENGLISH_TOKEN = re.compile(r"[\w\u0300-\u036f]+|\S")
_NOT_NUMBERS = ("hundreds", "thousands", "billions", "o")
_ONE_PERIOD = re.compile(  # The "a" of "within a month" is 1, unlike that of "$5 a month".
    r"(?i)\b(?:for|within|in|after|to|takes?|lasts?|about|over|under|than|least|is|has|have|get)"
    r" (an?) (?=(?:(?:business|working|full) )?(?:hour|day|week|month|year)\b)"
)
_TIMES = {"once": 1, "twice": 2, "thrice": 3}
# The first word of "twice daily" or "once a week".
_FREQUENCY = re.compile(
    r"(?i)\b(once|twice|thrice)(?=[ -](?:(?:an?|per|each|every) (?:hour|day|week|month|year)"
    r"|hourly|daily|weekly|monthly|yearly|annually)\b)"
)
_DOZEN = re.compile(r"(?i)(?<!half )\ba dozen")
_TWELVE_O_CLOCK = re.compile(r"(?i)\b(?:12(?::00)? )?(?:(noon|midday)|midnight)\b")
# Each match of the four patterns above has one of these words.
_KEYWORD = re.compile(
    r"(?i)\b(?:dozen|(?:hour|day|week|month|year|once|twice|thrice|noon|midday|midnight)\b)"
)
# No pattern reaches further from its keyword than this many words, and neither does text2num from
# a word that is a number by itself.
_CONTEXT_WORDS = 3


class _Token(NamedTuple):
    """A word, with the methods that text2num expects of a token."""

    match: re.Match[str]

    def text(self) -> str:
        """Return the word without lone surrogates, on which text2num panics uncatchably."""
        word = self.match[0]
        if word.isascii():
            return word
        return unicodedata.normalize("NFC", word).encode(errors="replace").decode()

    def nt_separated(self, previous: "_Token") -> bool:
        return "\n" in self.match.string[previous.match.end() : self.match.start()]

    def not_a_number_part(self) -> bool:
        return self.match[0].lower() in _NOT_NUMBERS


def language_of(text: str, otherwise: str = "en") -> str:
    """Return the code of a text's language, or `otherwise` if its words do not show it."""
    found = set(re.findall(r"\w+", text[:20_000].lower()))
    votes = {name: len(found.intersection(words.split())) for name, words in _COMMON_WORDS.items()}
    best = max([otherwise, *votes], key=votes.__getitem__)
    return best if votes[best] > 1 else otherwise


def in_digits(text: str, language: str) -> Edits:
    """Return the edits that turn numbers in words into digits. "5 million" stays as it is."""
    spans = merged(_skimmer(language).spans(text, _CONTEXT_WORDS, _CONTEXT_WORDS))
    return Edits(edit for span in spans for edit in _edits_in(text, span, language))


@cache
def _skimmer(language: str) -> Skimmer:
    return Skimmer(partial(_may_spell_a_number, language))


def _may_spell_a_number(language: str, word: str) -> bool:
    return bool(_KEYWORD.search(word)) or any(_numbers_found(word, (0, len(word)), language))


def _edits_in(text: str, span: Span, language: str) -> Iterator[Edit]:
    """Yield the edits of `in_digits` for one span of the text."""
    yield from _number_words(text, span, language)
    for dozen in _DOZEN.finditer(text, *span):
        yield Edit(*dozen.span(), "12")
    for period in _ONE_PERIOD.finditer(text, *span):
        yield Edit(*period.span(1), "1")
    for times in _FREQUENCY.finditer(text, *span):
        yield Edit(*times.span(), f"{_TIMES[times[0].casefold()]} times")
    for twelve in _TWELVE_O_CLOCK.finditer(text, *span):
        yield Edit(*twelve.span(), "12 pm" if twelve[1] else "12 am")


def _numbers_found(text: str, span: Span, language: str) -> Iterator[tuple[int, int, Any]]:
    """Yield the start, the end and text2num's reading of each number in words within a span."""
    from text_to_num import find_numbers

    token = _ENGLISH_TOKEN if language == "en" else _TOKEN
    tokens = [_Token(match) for match in token.finditer(text, *span) if not _joins_tens(match)]
    for number in find_numbers(tokens, language, 0):
        yield tokens[number.start].match.start(), tokens[number.end - 1].match.end(), number


def _number_words(text: str, span: Span, language: str) -> Iterator[Edit]:
    """Yield an edit for each number that text2num finds within a span."""
    for start, end, number in _numbers_found(text, span, language):
        before = text[max(start - 8, 0) : start]
        words = text[start:end].lower()
        value = number.value
        is_scale = unaccented(words.split()[0]) in SCALES
        if words == "millions" or (is_scale and re.search(r"\d[ -]?\Z", before)):
            continue
        if is_scale and (half := re.search(r"(?i)half an? \Z", before)):
            start -= len(half[0])
            value /= 2
        suffix = "th" if number.is_ordinal else ""
        yield Edit(start, end, f"{value:.15g}{suffix}")


def _joins_tens(token: re.Match[str]) -> bool:
    """Return whether the token is the hyphen of a number such as "twenty-one"."""
    return token[0] == "-" and token.string.endswith("ty", 0, token.start())


@cache
def months(language: str) -> dict[str, int]:
    """Return the number of each month by its names, in lower case and without accents."""
    from babel.dates import get_month_names

    # Full names are read in every language, since that of a short text is uncertain. Abbreviations
    # are not, because "ago" is August only in Spanish.
    tables = [get_month_names("wide", locale=locale) for locale in LANGUAGES]
    tables += [get_month_names("abbreviated", locale=locale) for locale in (language, "en")]
    numbers = {}
    for table in tables:
        for number, name in table.items():
            numbers[unaccented(name).lower().strip(".")] = number
    return numbers | {"sept": 9}


def unaccented(text: str) -> str:
    """Return the text without its accents."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
