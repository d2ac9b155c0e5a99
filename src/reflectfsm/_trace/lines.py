"""A trace's file as lines of JSON, in which a long text says only what no earlier one has said.

Each request repeats most of the one before it, so written out they would grow with the square of
the run. A line's `texts` lists its long strings as `[path, source, length]`, which numbers them
through the file. The string at `path` is what follows the first `length` characters of text number
`source`: of all of it if `length` is null, of nothing if `source` is.
"""

import json
import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from .._support.plain import dumps
from .._support.types import Json

_LONG = 200
_CANDIDATES = 8

Path = tuple[str | int, ...]


class Writer:
    def __init__(self) -> None:
        self._count = 0
        self._numbers: dict[str, int] = {}
        self._by_start: defaultdict[str, deque[str]] = defaultdict(
            lambda: deque(maxlen=_CANDIDATES)
        )

    def line(self, data: Json) -> str:
        """`data` is plain, and is used up."""
        texts = []
        for holder, path in list(_long_strings(data, ())):
            holder[path[-1]], source, length = self._shortened(holder[path[-1]])
            texts.append([path, source, length])
        return dumps(data | {"texts": texts} if texts else data) + "\n"

    def _shortened(self, text: str) -> tuple[str, int | None, int | None]:
        number, self._count = self._count, self._count + 1
        if (same := self._numbers.setdefault(text, number)) != number:
            return "", same, None
        alike = self._by_start[text[:_LONG]]
        length, source = max(
            ((_shared(text, t), self._numbers[t]) for t in alike), default=(0, None)
        )
        alike.append(text)
        return text[length:], source, length


def _long_strings(holder: Any, path: Path) -> Iterator[tuple[Any, Path]]:
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(value, str):
            if len(value) >= _LONG:
                yield holder, (*path, key)
        elif value and isinstance(value, dict | list):
            yield from _long_strings(value, (*path, key))


def _shared(one: str, other: str) -> int:
    """The length of their common beginning."""
    return bisect_left(range(1, len(one) + 1), True, key=lambda n: not other.startswith(one[:n]))


class Reader:
    def __init__(self) -> None:
        self._texts: list[str] = []

    def whole(self, data: Json) -> Json:
        """A line's data with its texts in full. Raises `LookupError` or `TypeError` on damage."""
        for (*way, key), source, length in data.pop("texts", ()):
            holder = data
            for part in way:
                holder = holder[part]
            if source is not None:
                holder[key] = self._texts[source][:length] + holder[key]
            self._texts.append(holder[key])
        return data


def numbered(text: str | bytes) -> list[tuple[int, Any]]:
    """Each line that is not blank, parsed, or `None` where it is no JSON."""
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
    """`data`, and the fields that only the stored line has, as a later release may add."""
    if isinstance(data, dict) and isinstance(stored, dict):
        unknown = {key: json.loads(dumps(stored[key])) for key in stored if key not in data}
        return {key: with_unknown(value, stored.get(key)) for key, value in data.items()} | unknown
    if isinstance(data, list) and isinstance(stored, list) and len(data) == len(stored):
        return list(map(with_unknown, data, stored))
    return data
