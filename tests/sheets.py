"""A batch's output as a person edits it, whatever its format."""

import csv
import json
from contextlib import contextmanager
from pathlib import Path

import openpyxl


def rows_of(path, delimiter=","):
    path = Path(path)
    if path.suffix == ".jsonl":
        return list(map(json.loads, path.read_text().splitlines()))
    if path.suffix == ".csv":
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file, delimiter=delimiter))
    lines = list(openpyxl.load_workbook(path).worksheets[0].values)
    at = next(at for at, line in enumerate(lines) if "text" in line)
    return [
        {name: "" if v is None else v for name, v in zip(lines[at], line, strict=True)}
        for line in lines[at + 1 :]
    ]


@contextmanager
def edited(path, delimiter=","):
    path, rows = Path(path), rows_of(path)
    yield rows
    names = list(rows[0])
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    elif path.suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, names, delimiter=delimiter)
            writer.writeheader()
            writer.writerows(rows)
    else:
        book = openpyxl.Workbook()
        for line in [names, *([row.get(name) for name in names] for row in rows)]:
            book.active.append(line)
        book.save(path)
