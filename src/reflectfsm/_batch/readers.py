"""CSV, TSV, xlsx and JSON Lines as people save them, streamed as numbered lines."""

import codecs
import csv
import json
import re
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from datetime import datetime, time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .._agent.options import MOST_PROMPT_CHARACTERS
from .._support.text import described


class Line(NamedTuple):
    """A record that starts on line `number`: its cells, or else what is wrong with it."""

    number: int
    cells: Any
    problem: str = ""


Lines = Generator[Line, None, None]
Reading = Callable[[], Lines]

_UNDECODED = re.compile("[\udc80-\udcff]")
_BAD_BYTES = "it has bytes that do not fit the file's encoding; save the file as UTF-8"
_NO_DELIMITER = "\x1f"


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(4)
        if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise ValueError(f"{path} is a workbook, not text. Save it as .xlsx, with that ending.")
        if (marked := json.detect_encoding(head)) != "utf-8":  # by its mark, or its zero bytes
            return marked
        file.seek(0)
        decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        good = bad = 0
        for block in iter(partial(file.read, 1 << 18), b""):
            if not (text := decoder.decode(block)).isascii():
                undecoded = len(_UNDECODED.findall(text))
                bad += undecoded
                good += len(text) - len(text.encode("ascii", "ignore")) - undecoded
        bad += len(decoder.decode(b"", final=True))
    return "cp1252" if bad > good else "utf-8"


def _text_lines(path: Path, encoding: str) -> Generator[tuple[int, str], None, None]:
    try:
        with path.open(encoding=encoding, errors="surrogateescape") as file:
            yield from enumerate(file, 1)
    except UnicodeError:
        raise ValueError(f"{path} is not whole {encoding} text. Save it as UTF-8.") from None


def json_lines(path: Path) -> Lines:
    for number, text in _text_lines(path, _encoding(path)):
        if not text.strip():
            continue
        try:
            value = json.loads(text.lstrip("\ufeff"))
        except (ValueError, RecursionError):
            value = None
        if _UNDECODED.search(text):
            yield Line(number, {}, _BAD_BYTES)
        elif isinstance(value, dict):
            yield Line(number, value)
        else:
            yield Line(number, {}, "it is not one JSON object; write each row on one line")


def delimited(path: Path) -> dict[str, Reading]:
    """The file as read with each delimiter. The header decides between them."""
    csv.field_size_limit(max(csv.field_size_limit(), MOST_PROMPT_CHARACTERS))
    read = partial(_records, path, _encoding(path))
    # No delimiter comes first: in a file of one column, commas are part of the text.
    return {delimiter: partial(read, delimiter) for delimiter in _NO_DELIMITER + ",;\t|"}


def _records(path: Path, encoding: str, delimiter: str) -> Lines:
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed(source: Iterator[tuple[int, str]]) -> Iterator[str]:
        while line := again.popleft() if again else next(source, None):
            taken.append(line)
            yield line[1]

    with closing(_text_lines(path, encoding)) as source:
        while True:
            taken.clear()
            try:
                reader = csv.reader(
                    feed(source), delimiter=delimiter, strict=True, skipinitialspace=True
                )
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error:
                again.extendleft(reversed(taken[1:]))  # an open quote swallowed these lines
                yield Line(taken[0][0], [], 'its quotes do not match; within quotes write ""')
            else:
                problem = _BAD_BYTES if _UNDECODED.search("".join(cells)) else ""
                yield Line(taken[0][0], cells, problem)


def sheets(path: Path) -> dict[str, Reading]:
    """Each visible sheet of a workbook, by name."""
    with closing(_workbook(path)) as book:
        names = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return {name: partial(_sheet, path, name) for name in names}


def _workbook(path: Path) -> Any:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            return openpyxl.load_workbook(path, read_only=True, data_only=True)
    except Exception as error:
        raise ValueError(
            f"{path} cannot be opened as a workbook ({described(error)}). Save it again as .xlsx."
        ) from None


def _sheet(path: Path, name: str) -> Lines:
    with closing(_workbook(path)) as book:
        sheet = book[name]
        sheet.reset_dimensions()  # some programs state too few rows
        for number, cells in enumerate(sheet.iter_rows(), 1):
            errors = [cell.value for cell in cells if cell.data_type == "e"]
            yield Line(number, list(map(_shown, cells)), f"a cell is {errors[0]}" if errors else "")


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0+", cell.number_format or ""):
        return f"{value:0{len(cell.number_format)}}"  # an id that shows leading zeros
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else str(value).replace("_x000D_", "").replace("\r\n", "\n")
