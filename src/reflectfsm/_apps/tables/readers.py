"""Streams CSV, TSV and JSON Lines files, as people really save them, as numbered lines."""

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
from .stray_quotes import may_be_several_rows


class Cell(NamedTuple):
    """The content of one cell."""

    plain: str = ""
    """The value as unformatted text."""
    shown: str | None = None
    """The text that a spreadsheet shows, if the value has a number format."""
    typed: tuple[Any, str] | None = None
    """The number and its format, for writing it back."""
    problem: str = ""
    """Why the cell cannot be used, if it cannot."""
    is_formula: bool = False


class Line(NamedTuple):
    """A record that starts on line `number`: its cells, or else what is wrong with it."""

    number: int
    cells: Any
    """A list of `Cell`s, or a dict of values once the columns have names."""
    problem: str = ""
    warning: str = ""
    swallows_up_to: int | None = None
    """The record's last line, if stray quotes may have joined several rows into this one."""


Lines = Generator[Line, None, None]
LineReader = Callable[[], Lines]
"""A function that reads a file from its start each time it is called."""

_NumberedText = tuple[int, str]

_MAX_NESTING = 150
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NO_DELIMITER = "\x1f"
_BAD_BYTES = "it has bytes that do not fit the file's encoding; give --encoding, or save as UTF-8"
_TOO_LONG = f"it has over {MAX_PROMPT_CHARACTERS:,} characters; split it"
_UNMATCHED_QUOTES = 'its quotes do not match; within quotes write ""'


def json_lines(path: Path, encoding: str | None) -> Lines:
    """Yield each object of a JSON Lines file. Blank lines are skipped."""
    for number, text in _text_lines(path, _detect_encoding(path, encoding)):
        if not text.isspace():
            yield _parse_json_line(number, text)


def delimited(path: Path, encoding: str | None) -> dict[str, LineReader]:
    """Return a reader of the file for each possible delimiter. The header decides between them."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_PROMPT_CHARACTERS))
    read = partial(_csv_records, path, _detect_encoding(path, encoding))
    # Having no delimiter comes first: in a file of one column, commas are part of the text.
    return {delimiter: partial(read, delimiter) for delimiter in _NO_DELIMITER + ",;\t|"}


def _detect_encoding(path: Path, given: str | None) -> str:
    with path.open("rb") as file:
        if file.peek(4).startswith(_WORKBOOK_SIGNATURES):
            raise ValueError(f"{path} is a workbook, not text. Save it as .xlsx, with that ending.")
        return encoding_of(iter(partial(file.readline, 1 << 20), b""), path, given)


def _text_lines(path: Path, encoding: str) -> Generator[_NumberedText, None, None]:
    """Yield each line of text with its number. A line that is too long is yielded as ""."""
    try:
        with path.open(encoding=encoding, errors="surrogateescape") as file:
            read = partial(file.readline, MAX_PROMPT_CHARACTERS)
            for number, text in enumerate(iter(read, ""), 1):
                chunk = text
                while len(chunk) == MAX_PROMPT_CHARACTERS and not chunk.endswith("\n"):
                    text = ""
                    chunk = read()
                yield number, text.removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(
            f"{path} is not valid {encoding} text. Give its --encoding, or save it as UTF-8."
        ) from None


def _parse_json_line(number: int, text: str) -> Line:
    if not text:
        return Line(number, {}, _TOO_LONG)
    try:
        value = json.loads(text)
        _require_depth(value, _MAX_NESTING)
    except RecursionError:
        return Line(number, {}, f"it is nested over {_MAX_NESTING} deep; flatten it")
    except ValueError:
        value = None
    if _UNDECODED_BYTE.search(text):
        return Line(number, {}, _BAD_BYTES)
    if not isinstance(value, dict):
        return Line(number, {}, "it is not one JSON object; write each row on one line")
    return Line(number, value)


def _require_depth(value: Any, max_depth: int) -> None:
    """Raise `RecursionError`, as the JSON parser itself may, if the value is nested too deeply."""
    if max_depth < 0:
        raise RecursionError
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            _require_depth(item, max_depth - 1)


def _csv_records(path: Path, encoding: str, delimiter: str) -> Lines:
    """Yield each record. After a malformed one, reading goes on from its second line."""
    consumed: list[_NumberedText] = []  # the lines of the current record
    pushed_back: deque[_NumberedText] = deque()

    def feed(source: Iterator[_NumberedText]) -> Iterator[str]:
        while True:
            line = pushed_back.popleft() if pushed_back else next(source, None)
            if line is None:
                return
            consumed.append(line)
            _, text = line
            if not text:
                raise csv.Error("over the limit")
            yield text

    with closing(_text_lines(path, encoding)) as source:
        while True:
            consumed.clear()
            try:
                reader = csv.reader(
                    feed(source), delimiter=delimiter, strict=True, skipinitialspace=True
                )
                texts = next(reader)
            except StopIteration:
                return
            except csv.Error:
                (number, first_text), *swallowed_by_open_quote = consumed
                pushed_back.extendleft(reversed(swallowed_by_open_quote))
                yield Line(number, [], _UNMATCHED_QUOTES if first_text else _TOO_LONG)
            else:
                number, _ = consumed[0]
                cells = [
                    Cell(text, problem=_BAD_BYTES if _UNDECODED_BYTE.search(text) else "")
                    for text in texts
                ]
                is_suspect = may_be_several_rows([text for _, text in consumed], texts, delimiter)
                last_number, _ = consumed[-1]
                yield Line(number, cells, swallows_up_to=last_number if is_suspect else None)
