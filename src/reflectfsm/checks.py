"""Ready checks, each with feedback that a model can act on.

Each returns a `Check`, which can also be called with a text, as from a check of your own.
"""

import json
import re
from collections.abc import Callable
from typing import NoReturn

from ._support.keywords import require
from ._user.check import Check

__all__ = ["characters", "forbids", "matches", "requires", "valid_json", "words"]


def words(*, at_least: int | None = None, at_most: int | None = None) -> Check:
    """The length in words, which are whatever white space separates."""
    return _length("words", lambda text: len(text.split()), at_least, at_most)


def characters(*, at_least: int | None = None, at_most: int | None = None) -> Check:
    """The length in characters (Unicode code points), spaces included."""
    return _length("characters", len, at_least, at_most)


def _length(unit: str, count: Callable[[str], int], least: int | None, most: int | None) -> Check:
    limits = {name: n for name, n in (("at_least", least), ("at_most", most)) if n is not None}
    for name, limit in limits.items():
        require(name, limit, type(limit) is int and limit >= 0, "a whole number, 0 or more")
    if not limits or (least is not None and most is not None and least > most):
        raise ValueError(f"{unit}() needs at_least=, at_most= or both, with at_least <= at_most.")

    def check(text: str) -> list[str]:
        found = count(text)
        if most is not None and found > most:
            return [f"Use at most {most} {unit}; {found} is too many."]
        if least is not None and found < least:
            return [f"Use at least {least} {unit}; {found} is too few."]
        return []

    return Check(check, name=f"{unit}({', '.join(f'{k}={n}' for k, n in limits.items())})")


def requires(*terms: str, case_sensitive: bool = False) -> Check:
    """Every term occurs, as a whole word or phrase."""
    return _terms("requires", terms, case_sensitive, wanted=True)


def forbids(*terms: str, case_sensitive: bool = False) -> Check:
    """No term occurs, as a whole word or phrase."""
    return _terms("forbids", terms, case_sensitive, wanted=False)


# A letter or digit of a script that puts spaces between its words: not Thai, Lao, Khmer or CJK.
_SPACED = r"[^\W_\u0e00-\u0eff\u1780-\u17ff\u2e80-\ud7af]"


def _terms(name: str, terms: tuple[str, ...], case_sensitive: bool, *, wanted: bool) -> Check:
    texts = bool(terms) and all(isinstance(term, str) and term.strip() for term in terms)
    require(f"The terms of {name}()", terms, texts, f'strings, as in {name}("tea", "milk")')
    patterns = {}
    for term in map(str.strip, terms):
        before = f"(?<!{_SPACED})" if re.match(_SPACED, term[0]) else ""
        after = f"(?!{_SPACED})" if re.match(_SPACED, term[-1]) else ""
        phrase = r"\s+".join(map(re.escape, term.split()))
        patterns[term] = re.compile(before + phrase + after, 0 if case_sensitive else re.IGNORECASE)

    def check(text: str) -> list[str]:
        wrong = [term for term, found in patterns.items() if bool(found.search(text)) != wanted]
        return [f'{"Use the word" if wanted else "Do not use"} "{term}".' for term in wrong]

    return Check(check, name=f"{name}({', '.join(map(repr, terms))})")


def matches(pattern: str | re.Pattern[str], *, feedback: str | None = None) -> Check:
    """The pattern is found somewhere. Say in `feedback` what it means: models read words better."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is no regular expression: {error}.") from None
    reason = feedback or f"The answer must match the regular expression {compiled.pattern}"
    return Check(
        lambda text: [] if compiled.search(text) else [reason], name=f"matches({compiled.pattern})"
    )


def valid_json() -> Check:
    """The whole text is JSON, with no fence around it. It is a gate: later checks may parse it."""

    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not JSON")

    def check(text: str) -> list[str]:
        try:
            json.loads(text, parse_constant=refuse)
        except (ValueError, RecursionError) as error:
            return [f"Reply with valid JSON alone, with no code fence or other text ({error})."]
        return []

    return Check(check, gate=True, name="valid_json()")
