"""Reads the thing that a number refers to: the "tablets" of "5 tablets", or "$10 per user".

No table lists such things, so their names are compared as words. Only English is read, because a
translation has other words for the same thing.

A number with a thing gives two keys, such as "5 counts" and "5 counts tablet". The first says that
the evidence names a thing for this number, and the second says which.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..words import is_function_word, stems
from .units import Measure, is_period

_MAX_WORDS = 4
_NEXT_WORD = re.compile(r"[*_`]*[ -]?[*_`]*([A-Za-z][A-Za-z']*+)(?![\d\u0300-\u036f])")
_PLURAL = re.compile(r"(?i)[a-z]{2,}[^siu']s|children|(?:wo)?men")
# "Daily" and "billed" say something about the thing before them, and are not part of its name.
_ENDS_A_NAME = re.compile(r"(?i)every|[a-z]{3,}(?:ly|ed)")
_PER = re.compile(r"(?i)[*_`]*(?: ?/ ?| (?:per|an?|(?:for )?(?:each|every)) )(?=[a-z])")
_MAX_RATES = 3
# The number of "error 404 means" or "on Windows 10 devices" is a name, and counts nothing. An
# order's number must be long, because "order 5 bottles" is a count.
_NAME = re.compile(
    r"(?:#|(?i:\b(?:invoice|ticket|room|gate|floor|flight|model|page|section|error|code|no\.) )"
    r"|[a-z,] \w*[A-Z]\w* |(?i:\border )(?=\d{3}))\d+\Z|\b(?:19|20)\d\d\Z"
)
_MAX_NAME_LENGTH = 40
_VALUE = re.compile(r"-?[\d.]+")


class Thing(NamedTuple):
    """What a number counts, or what it is a rate of."""

    end: int
    """Where its name ends in the text."""
    subjects: frozenset[str]
    """The number's keys in this role, such as "5 counts"."""
    names: frozenset[str]
    """The stems of the words that name it."""
    values: frozenset[str]
    """The number's keys without any label, such as "5"."""

    @property
    def gives(self) -> set[str]:
        """The keys that it is a source for."""
        return {*self.subjects, *self._named()}

    def differs_from(self, known: frozenset[str]) -> bool:
        """Return whether the evidence has this number only with other things.

        A bare number in the evidence, as in a table, may refer to anything.
        """
        is_bare = any(f"{value} [any]" in known for value in self.values)
        return bool(self.subjects & known) and not (self._named() & known or is_bare)

    def _named(self) -> set[str]:
        return {f"{subject} {name}" for subject in self.subjects for name in self.names}


def things_of(text: str, measure: Measure, gives: set[str]) -> Iterator[Thing]:
    """Yield the things of the number that has this measure and gives these keys."""
    at = measure.amount_end
    if at is None or not text[at - 1].strip(".,"):  # "18 and 29. Adults" ends before the noun.
        return
    if measure.is_count and _NAME.search(text, max(at - _MAX_NAME_LENGTH, 0), at):
        return
    values = frozenset(filter(_VALUE.fullmatch, gives))
    if measure.is_count and (words := _counted(text, at, is_one=values == {"1"})):
        at = words[-1].end()
        yield _thing(words, values, "counts")
    if words := _per(text, at):
        thing = _thing(words, values, f"{' '.join(sorted(measure.dimensions))} for each")
        # "Per kg" and "per kilogram" are the same, although their words differ.
        yield thing._replace(names=thing.names | {unit.family for unit in measure.divisors})


def _thing(words: list[re.Match[str]], values: frozenset[str], role: str) -> Thing:
    subjects = frozenset(f"{value} {role}" for value in values)
    names = stems(" ".join(re.sub(r"ies\b", "y", word[1]) for word in words))
    return Thing(words[-1].end(), subjects, names, values)


def _counted(text: str, at: int, *, is_one: bool) -> list[re.Match[str]]:
    """Return the first plural after a count. The words of "3 remain" name no thing."""
    if is_one:
        return _singular_name(text, at)
    return [word for word in _words_after(text, at) if _PLURAL.fullmatch(word[1])][:1]


def _per(text: str, at: int) -> list[re.Match[str]]:
    """Return the words after each "per", without periods such as "month"."""
    words = []
    for _ in range(_MAX_RATES):
        per = _PER.match(text, at)
        name = _singular_name(text, per.end()) if per else []
        if not name:
            break
        if is_period(name[0][1]):
            at = name[0].end()
        else:
            at = name[-1].end()
            words += name
    return words


def _singular_name(text: str, at: int) -> list[re.Match[str]]:
    """Return the words that may name one thing. No ending shows which of them is the noun."""
    words: list[re.Match[str]] = []
    for word in _words_after(text, at):
        if words and _ENDS_A_NAME.fullmatch(word[1]):
            break
        words.append(word)
    return words


def _words_after(text: str, at: int) -> Iterator[re.Match[str]]:
    """Yield the next few words, up to punctuation or a function word such as "of"."""
    for _ in range(_MAX_WORDS):
        word = _NEXT_WORD.match(text, at)
        if not word or is_function_word(word[1]):
            return
        yield word
        at = word.end()
