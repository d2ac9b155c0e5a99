"""CSV, TSV and JSON Lines as people save them, streamed as numbered lines."""

import csv
import json
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..._support.encoding import encoding_of
from ..._support.types import MAX_PROMPT_CHARACTERS

MOST_CHARACTERS = MAX_PROMPT_CHARACTERS


class Cell(NamedTuple):
    plain: str = ""
    shown: str | None = None
    """If a number format has a say."""
    typed: tuple[Any, str] | None = None
    """The number and its format, for writing it back."""
    problem: str = ""
    is_formula: bool = False


class Line(NamedTuple):
    """A record that starts on line `number`: its cells, or else what is wrong with it."""

    number: int
    cells: Any
    problem: str = ""
    warning: str = ""


Lines = Generator[Line, None, None]
Reading = Callable[[], Lines]

_UNDECODED = re.compile("[\udc80-\udcff]")
_BAD_BYTES = "it has bytes that do not fit the file's encoding; give --encoding, or save as UTF-8"
_TOO_LONG = f"it has over {MOST_CHARACTERS:,} characters; split it"
_NO_DELIMITER = "\x1f"
_DEEPEST = 150


def _encoding(path: Path, named: str | None) -> str:
    with path.open("rb") as file:
        if file.peek(4).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise ValueError(f"{path} is a workbook, not text. Save it as .xlsx, with that ending.")
        return encoding_of(iter(partial(file.readline, 1 << 20), b""), path, named)


def _text_lines(path: Path, encoding: str) -> Generator[tuple[int, str], None, None]:
    """One that is too long is passed over, and comes as an empty text."""
    try:
        with path.open(encoding=encoding, errors="surrogateescape") as file:
            read = partial(file.readline, MOST_CHARACTERS)
            for number, text in enumerate(iter(read, ""), 1):
                rest = text
                while len(rest) == MOST_CHARACTERS and not rest.endswith("\n"):
                    text, rest = "", read()
                yield number, text.removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(
            f"{path} is not whole {encoding} text. Give its --encoding, or save it as UTF-8."
        ) from None


def json_lines(path: Path, encoding: str | None) -> Lines:
    for number, text in _text_lines(path, _encoding(path, encoding)):
        if text.isspace():
            continue
        try:
            value = json.loads(text)
            _descend(value, _DEEPEST)
        except RecursionError:
            yield Line(number, {}, f"it is nested over {_DEEPEST} deep; flatten it")
            continue
        except ValueError:
            value = None
        if _UNDECODED.search(text) or not text:
            yield Line(number, {}, _BAD_BYTES if text else _TOO_LONG)
        elif isinstance(value, dict):
            yield Line(number, value)
        else:
            yield Line(number, {}, "it is not one JSON object; write each row on one line")


def _descend(value: Any, room: int) -> None:
    if room < 0:
        raise RecursionError
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _descend(inner, room - 1)


def delimited(path: Path, encoding: str | None) -> dict[str, Reading]:
    """The file as read with each delimiter. The header decides between them."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_CHARACTERS))
    read = partial(_records, path, _encoding(path, encoding))
    # No delimiter comes first: in a file of one column, commas are part of the text.
    return {delimiter: partial(read, delimiter) for delimiter in _NO_DELIMITER + ",;\t|"}


def _records(path: Path, encoding: str, delimiter: str) -> Lines:
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed(source: Iterator[tuple[int, str]]) -> Iterator[str]:
        while line := again.popleft() if again else next(source, None):
            taken.append(line)
            if not line[1]:
                raise csv.Error("over the limit")
            yield line[1]

    with closing(_text_lines(path, encoding)) as source:
        while True:
            taken.clear()
            try:
                reader = csv.reader(
                    feed(source), delimiter=delimiter, strict=True, skipinitialspace=True
                )
                texts = next(reader)
            except StopIteration:
                return
            except csv.Error:
                again.extendleft(reversed(taken[1:]))  # an open quote swallowed these lines
                quotes = 'its quotes do not match; within quotes write ""'
                yield Line(taken[0][0], [], quotes if taken[0][1] else _TOO_LONG)
            else:
                cells = [Cell(t, problem=_BAD_BYTES * bool(_UNDECODED.search(t))) for t in texts]
                yield Line(taken[0][0], cells, warning=_swallowed(taken, texts, delimiter))


def _swallowed(lines: list[tuple[int, str]], cells: list[str], delimiter: str) -> str:
    """Two stray quotes make one sound cell of all the rows between them."""
    whole = (line.count(delimiter) >= len(cells) - 1 for _, line in lines[1:])
    if not any(whole):
        return ""
    return f"a quoted cell runs on to line {lines[-1][0]}; if those are rows, a quote is stray"
