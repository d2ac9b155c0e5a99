"""Numbers and months in words, in the languages that text2num reads."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

from ..._text.edits import Edit, Edits

# Enough to tell these apart. It has to be told: "due" is 2 in Italian, and "once" 11 in Spanish.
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
_NO_NUMBERS = ("hundreds", "thousands", "billions", "o")
_ONE_PERIOD = re.compile(  # and not the "a" of "$5 a month"
    r"(?i)\b(?:for|within|in|after|to|takes?|lasts?|about|over|under|than|least|is|has|have|get)"
    r" (an?) (?=(?:(?:business|working|full) )?(?:hour|day|week|month|year)\b)"
)
_TIMES = {"once": 1, "twice": 2, "thrice": 3}
_FREQUENCY = re.compile(
    r"(?i)\b(once|twice|thrice)(?=[ -](?:(?:an?|per|each|every) (?:hour|day|week|month|year)"
    r"|hourly|daily|weekly|monthly|yearly|annually)\b)"
)


class _Token(NamedTuple):
    """As text2num wants it."""

    match: re.Match[str]

    def text(self) -> str:
        """It panics at half an emoji, past any `except`."""
        return unicodedata.normalize("NFC", self.match[0]).encode(errors="replace").decode()

    def nt_separated(self, previous: "_Token") -> bool:
        return "\n" in self.match.string[previous.match.end() : self.match.start()]

    def not_a_number_part(self) -> bool:
        return self.match[0].lower() in _NO_NUMBERS


def language_of(text: str, otherwise: str = "en") -> str:
    found = set(re.findall(r"\w+", text[:20_000].lower()))
    votes = {name: len(found.intersection(words.split())) for name, words in _COMMON_WORDS.items()}
    best = max([otherwise, *votes], key=votes.__getitem__)
    return best if votes[best] > 1 else otherwise


def in_digits(text: str, language: str) -> Edits:
    """What writes each number in words as digits. The "million" of "5 million" stays."""
    from text_to_num import find_numbers

    parts = r"[\w\u0300-\u036f]+|\S" if language == "en" else r"[\w\u0300-\u036f-]+|\S"
    tokens = [
        _Token(match) for match in re.finditer(parts, text) if match[0] != "-" or _is_dash(match)
    ]
    edits = []
    for number in find_numbers(tokens, language, 0):
        start, end = tokens[number.start].match.start(), tokens[number.end - 1].match.end()
        before, words = text[max(start - 8, 0) : start], text[start:end].lower()
        value = number.value
        is_scale = unaccented(words.split()[0]) in SCALES
        if words == "millions" or (is_scale and re.search(r"\d[ -]?\Z", before)):
            continue
        if is_scale and (half := re.search(r"(?i)half an? \Z", before)):
            start, value = start - len(half[0]), value / 2
        edits.append(Edit(start, end, f"{value:.15g}" + "th" * number.is_ordinal))
    edits += [Edit(*dozen.span(), "12") for dozen in re.finditer(r"(?i)(?<!half )\ba dozen", text)]
    edits += [Edit(*period.span(1), "1") for period in _ONE_PERIOD.finditer(text)]
    for times in _FREQUENCY.finditer(text):
        edits.append(Edit(*times.span(), f"{_TIMES[times[0].casefold()]} times"))
    for twelve in re.finditer(r"(?i)\b(?:12(?::00)? )?(?:(noon|midday)|midnight)\b", text):
        edits.append(Edit(*twelve.span(), "12 pm" if twelve[1] else "12 am"))
    return Edits(sorted(edits))


def _is_dash(hyphen: re.Match[str]) -> bool:
    """And not the hyphen of "twenty-one"."""
    return not hyphen.string.endswith("ty", 0, hyphen.start())


@cache
def months(language: str) -> dict[str, int]:
    from babel.dates import get_month_names

    # A short text's language cannot be told, but "ago" is August only in Spanish.
    names = [get_month_names("wide", locale=one) for one in _COMMON_WORDS]
    names += [get_month_names("abbreviated", locale=one) for one in (language, "en")]
    found = {unaccented(name).lower().strip("."): n for some in names for n, name in some.items()}
    return found | {"sept": 9}


def unaccented(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
