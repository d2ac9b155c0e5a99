"""Writes and reads a trace file as JSON lines, without repeating long strings.

Each request repeats most of the one before it, so a file that held them in full would grow with
the square of the run's length. Instead, long strings are numbered through the file, and a line's
`texts` has an entry `[path, source, length]` for each of its own. The full string is the first
`length` characters of string number `source`, followed by what is stored at `path`. A null `length`
means all of the source, and a null `source` means that the string is stored in full.
"""

import json
import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from .._support.plain import dumps
from .._support.types import Json

_LONG = 200  # A string of this many characters is numbered and may be shortened.
_CANDIDATES = 8  # A string is compared with this many earlier ones that begin the same way.

Path = tuple[str | int, ...]


class Writer:
    """Writes the lines of one file, and remembers their long strings."""

    def __init__(self) -> None:
        self._count = 0
        self._numbers: dict[str, int] = {}
        self._by_start: defaultdict[str, deque[str]] = defaultdict(
            lambda: deque(maxlen=_CANDIDATES)
        )

    def line(self, data: Json) -> str:
        """Return the next line of the file. This shortens the strings of `data` in place."""
        texts = []
        for holder, path in list(_long_strings(data, ())):
            holder[path[-1]], source, length = self._shortened(holder[path[-1]])
            texts.append([path, source, length])
        return dumps(data | {"texts": texts} if texts else data) + "\n"

    def _shortened(self, text: str) -> tuple[str, int | None, int | None]:
        """Return what is new in a string, with the source and the length of the rest."""
        number = self._count
        self._count += 1
        first_seen = self._numbers.setdefault(text, number)
        if first_seen != number:
            return "", first_seen, None
        similar = self._by_start[text[:_LONG]]
        matches = ((_common_prefix_length(text, other), self._numbers[other]) for other in similar)
        length, source = max(matches, default=(0, None))
        similar.append(text)
        return text[length:], source, length


def _long_strings(holder: Any, path: Path) -> Iterator[tuple[Any, Path]]:
    """Yield the containing dict or list, and the path, of each long string."""
    items = holder.items() if isinstance(holder, dict) else enumerate(holder)
    for key, value in items:
        if isinstance(value, str):
            if len(value) >= _LONG:
                yield holder, (*path, key)
        elif value and isinstance(value, dict | list):
            yield from _long_strings(value, (*path, key))


def _common_prefix_length(one: str, other: str) -> int:
    return bisect_left(range(1, len(one) + 1), True, key=lambda n: not other.startswith(one[:n]))


class Reader:
    """Reads the lines of one file in order, and remembers their long strings."""

    def __init__(self) -> None:
        self._texts: list[str] = []

    def expand(self, data: Json) -> Json:
        """Restore a line's strings in full. Damage raises `LookupError` or `TypeError`."""
        for (*parents, key), source, length in data.pop("texts", ()):
            holder = data
            for part in parents:
                holder = holder[part]
            if source is not None:
                holder[key] = self._texts[source][:length] + holder[key]
            self._texts.append(holder[key])
        return data


def parse_lines(text: str | bytes) -> list[tuple[int, Any]]:
    """Return the number and the value of each line that is not blank. Invalid JSON is `None`."""
    if isinstance(text, bytes):
        text = text.decode(json.detect_encoding(text), errors="replace")
    lines = re.split(r"\r\n?|\n", text) if "\r" in text else text.split("\n")
    found = ((number, line.removeprefix("\ufeff")) for number, line in enumerate(lines, 1))
    return [(number, _parsed(line)) for number, line in found if line.strip()]


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def with_unknown(data: Any, stored: Any) -> Any:
    """Return `data` plus the fields that only `stored` has, which a later release may add."""
    if isinstance(data, dict) and isinstance(stored, dict):
        unknown = {key: json.loads(dumps(stored[key])) for key in stored if key not in data}
        return {key: with_unknown(value, stored.get(key)) for key, value in data.items()} | unknown
    if isinstance(data, list) and isinstance(stored, list) and len(data) == len(stored):
        return list(map(with_unknown, data, stored))
    return data
