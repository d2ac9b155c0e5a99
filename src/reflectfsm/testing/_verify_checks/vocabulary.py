"""Collects the words that the user's rules are about, so that generated drafts can contain them.

Random text would never say "refund". As a fuzzer does with a dictionary, this takes the terms of
the built-in checks, the strings in the code of the user's functions, and those in the context.
"""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial
from itertools import islice
from types import CodeType
from typing import Any

from ..._text.replacing import Replacements
from ..._text.words import split
from ..._user.check import Check
from ..._user.demands import Demand, Forbidden, Length, Required
from .functions import Function

_MAX_WORDS = 120
_MAX_WORD_LENGTH = 80
_MAX_ITEMS = 40
_MAX_DEPTH = 4


def demands_of(functions: Iterable[Function]) -> list[Demand]:
    """Return what the built-in checks among these functions demand."""
    checks = [function.rule for function in functions if isinstance(function.rule, Check)]
    return [check.demand for check in checks if check.demand]


def words_of(functions: list[Function], context: Any) -> list[str]:
    """Return the words and phrases that these functions may react to."""
    words: list[str] = []
    for demand in demands_of(functions):
        if isinstance(demand, Required | Forbidden):
            words += demand.terms
    for function in functions:
        if isinstance(function.rule.fn, Replacements):
            words += function.rule.fn.originals
        elif not function.is_built_in:
            words += _strings_in(function.rule.fn, _MAX_DEPTH)
    words += _strings_in(context, _MAX_DEPTH)
    usable = [word for word in words if word.strip() and len(word) <= _MAX_WORD_LENGTH]
    return list(dict.fromkeys(usable))[:_MAX_WORDS]


def _strings_in(value: Any, depth: int) -> Iterator[str]:
    """Yield the strings and numbers that a value holds, or that a function refers to."""
    if isinstance(value, re.Pattern):
        value = value.pattern
    if isinstance(value, str):
        yield value
        if re.search(r"[\\|(]", value):  # It may be a pattern, such as r"\b(cheap|free)\b".
            yield from re.findall(r"\w[\w' -]+", re.sub(r"\\.", "|", value))
    elif type(value) in (int, float):
        yield str(value)
    elif depth > 0:
        for part in islice(_parts_of(value), _MAX_ITEMS):
            yield from _strings_in(part, depth - 1)


def _parts_of(value: Any) -> Iterable[Any]:
    if isinstance(value, Mapping):
        return (part for item in value.items() for part in item)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)  # so that every process gets the same drafts
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, CodeType):
        return value.co_consts
    if inspect.isfunction(value):
        return _used_by(value)
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if inspect.isclass(value) or inspect.ismodule(value):
        return []
    attributes = list(getattr(value, "__dict__", {}).values())
    if callable(value):
        return [type(value).__call__, *attributes]
    return attributes if is_dataclass(value) or hasattr(value, "model_dump") else []


def _used_by(function: Any) -> list[Any]:
    """Return a function's constants and defaults, and the outer variables that it names."""
    code = function.__code__
    parts = [code, function.__defaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            parts.append(cell.cell_contents)
    for name in code.co_names:
        value = function.__globals__.get(name)
        is_from_a_library = inspect.isfunction(value) and value.__module__ != function.__module__
        if not is_from_a_library:
            parts.append(value)
    return parts


def fitted(start: str, demands: list[Demand], *, longest: bool) -> str:
    """Return a text with the required terms, padded to the least or the most that is allowed."""
    required = [term for d in demands if isinstance(d, Required) for term in d.terms]
    missing = [term for term in required if term not in start]
    missing = [term for term in missing if not _is_part_of_another(term, missing)]
    forbidden = {term.lower() for d in demands if isinstance(d, Forbidden) for term in d.terms}
    filler = next((letter for letter in "xzq" if letter not in forbidden), "k")
    text = " ".join([*dict.fromkeys(missing), start]).strip() or filler
    words = _length_to_reach(demands, "words", longest)
    text = f"{filler} " * (words - len(split(text))) + text
    shortfall = _length_to_reach(demands, "characters", longest) - len(text)
    if shortfall <= 0:
        return text
    # Lengthen a word of the padding if there is one, so that the number of words stays.
    if text.split()[0] == filler:
        return filler * shortfall + text
    return text + "." * shortfall


def _is_part_of_another(term: str, terms: list[str]) -> bool:
    return any(other != term and f" {term} " in f" {other} " for other in terms)


def _length_to_reach(demands: list[Demand], unit: str, longest: bool) -> int:
    limits = [d for d in demands if isinstance(d, Length) and d.unit == unit]
    maximums = [limit.at_most for limit in limits if limit.at_most is not None]
    if longest and maximums and min(maximums) <= 20_000:
        return min(maximums)
    return max((limit.at_least or 0 for limit in limits), default=0)
