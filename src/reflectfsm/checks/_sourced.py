"""`sourced`."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any

from .._core.values import Finding, Misuse, Span
from .._support.keywords import require
from .._support.words import Plain
from .._user.check import Check
from ._reading import finding_at, is_json, texts_in, values_in

_HOST = r"(?<![\w.@-])(?:www\.[\w.-]++|(?:[a-z0-9-]++\.)+(?:com|org|net|io|gov|edu|co\.uk)\b)"
_FACT = re.compile(
    r"(?P<mark>^[ \t>*_#-]*+(?:(?i:step) \d\d?[.):]|\(?\d\d?[.)])(?=[*_]*[ \t]+\S))"
    rf"|(?P<url>(?:(?i:https?|ftp)://|{_HOST})(?:[^\s<>\"`\\()\[\]*\u3000-\u9fff]|\(\w*\))*+)"
    r"|(?P<email>(?<![\w.+%-])[\w.+%-]++@[\w-]++(?:\.[\w-]++)++)"
    r"|(?<=\d:)00\b|(?<=[A-Za-z])\d(?=[A-Za-z])"  # 9:00 is 9, and H2O has no number
    r"|(?P<number>\d{1,3}(?:[ ']\d{3})++(?!\d)(?:[.,]\d++)?|\d++(?:[.,]\d++)*+)",
    re.MULTILINE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ ']\d{3})+)(?:\.\d+)?")
_GROUPED_BY_DOTS = re.compile(r"[1-9]\d{0,2}(?:(?:[. ']\d{3})+,\d+|(?:\.\d{3}){2,})|\d+,\d+")
_SPELLED = "zero one two three four five six seven eight nine ten eleven twelve"
_KINDS = {"number": "number", "url": "link", "email": "address"}


def sourced(sources: Callable[[Any], Any] | None = None) -> Check:
    """Each number, URL and e-mail address in the draft is also in the sources.

    They are what `sources(context)` gives (a text, or texts in a list or a dict), or else the
    instructions, the prompt, the `draft=`, any `feedback=` and the tools' results.
    """
    wanted = "a function of the call's context, such as lambda context: context['passages']"
    require("sources", sources, sources is None or callable(sources), wanted)
    rule = "Give no number, link or e-mail address that you were not given."
    check = partial(_in_context, sources) if sources else _in_the_run
    return Check(check, name="sourced()", rule=rule)


def _in_the_run(text: str, _sources: str, output: Any = None) -> list[Finding]:
    return _unsourced(texts_in(text, output), _sources)


def _in_context(
    sources: Callable[[Any], Any], text: str, context: Any = None, output: Any = None
) -> list[Finding]:
    try:
        given = sources(context)
    except (ValueError, AssertionError) as error:  # which would pass for a reason
        raise Misuse(f"The function for sourced() raised {error!r}.") from error
    if given is None:
        raise Misuse("The function for sourced() gave None. Return a text, or a list of texts.")
    texts = values_in(list(given) if isinstance(given, Iterator) else given, keys=True)
    return _unsourced(texts_in(text, output), "\n".join(text for _, text in texts))


def _unsourced(texts: list[tuple[str, str]], sources: str) -> list[Finding]:
    plain = Plain(sources, keep_case=True).text.replace("\\n", "\n")  # tools' results are JSON
    known = {
        str(n) for n, word in enumerate(_SPELLED.split()) if re.search(rf"(?i)\b{word}\b", plain)
    }
    for kind, fact, _ in _facts(plain):
        known.update(key for reading in _readings(kind, fact) for key in reading)
        known.add(_host(fact))
    findings = []
    for path, text in texts:
        part = Plain(text, keep_case=True, escapes=is_json(text))
        for kind, fact, span in _facts(part.text):
            if not any(known.issuperset(reading) for reading in _readings(kind, fact)):
                reason = (
                    f"The {_KINDS[kind]} {fact} is not in the sources. Correct it, or leave it out."
                )
                findings.append(finding_at(reason, path, text, part.place(*span)))
    return findings


def _facts(text: str) -> Iterator[tuple[str, str, Span]]:
    for match in _FACT.finditer(text):
        if match.lastgroup in _KINDS:
            fact = match[0].rstrip(".,;:!?'_")
            yield match.lastgroup, fact, (match.start(), match.start() + len(fact))


def _readings(kind: str, fact: str) -> list[list[str]]:
    """Each is what must be known for the fact to be: "1 200" is one number, or two."""
    if kind == "email":
        return [[fact.lower()]]
    if kind == "url":
        path = re.sub(r"^(?:\w+://)?[^/?#]*", "", fact).rstrip("/")
        return [[_host(fact) + path]]
    if _GROUPED.fullmatch(fact):
        whole = [re.sub("[, ']", "", fact)]
    elif _GROUPED_BY_DOTS.fullmatch(fact):
        whole = [re.sub("[. ']", "", fact).replace(",", ".")]
    else:
        whole = re.split("[, ']", fact)  # as in 1,2,3
    apart = [re.split("[ ']", fact)] if re.search("[ ']", fact) else []
    return [list(map(_value, numbers)) for numbers in (whole, *apart)]


def _value(number: str) -> str:
    if not re.fullmatch(r"\d+(?:\.\d+)?", number):  # a version, or a date with dots
        return number
    digits = f"{Decimal(number):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _host(fact: str) -> str:
    return re.split("[/?#]", re.sub(r"^\w+://|^[^/]*@", "", fact.lower()))[0].removeprefix("www.")
