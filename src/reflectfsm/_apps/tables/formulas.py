"""Finds which cells a workbook's formulas read. It calculates nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError
from openpyxl.formula.translate import Translator
from openpyxl.utils import range_boundaries

from .package import WorkbookPackage, cells_in

_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384
_AREA = re.compile(r"[A-Z]{1,3}\d+(:[A-Z]{1,3}\d+)?|[A-Z]{1,3}:[A-Z]{1,3}|\d+:\d+")
_COMPUTED_REFERENCE = re.compile(r"INDIRECT|OFFSET|ANCHORARRAY|:", re.IGNORECASE)


class Area(NamedTuple):
    sheet: str
    columns: range
    lines: range


@dataclass
class Formula:
    sheet: str
    line: int
    column: int
    text: str
    element: Any
    """The XML of its cell."""
    fills: Area
    """Its own cell, or all the cells of an array formula."""
    is_array: bool

    @cached_property
    def _references(self) -> list[str]:
        """Each as it is written. An empty text stands for one that is only known when it runs."""
        try:
            tokens = Tokenizer(f"={self.text}").items
        except (TokenizerError, IndexError):
            return [""]
        references = [token.value for token in tokens if token.subtype == Token.RANGE]
        functions = (token.value for token in tokens if token.type == Token.FUNC)
        if not self.text or any(map(_COMPUTED_REFERENCE.search, functions)):
            references.append("")
        return references

    @cached_property
    def reads(self) -> list[Area | None]:
        """`None` stands for cells that are not known, such as those of a name or a table."""
        return [_area(reference, self.sheet) for reference in self._references]

    @property
    def reads_only_its_row(self) -> bool:
        own = self.sheet.casefold(), range(self.line, self.line + 1)
        return not self.is_array and all(
            "[#This Row]" in reference or (area and (area.sheet, area.lines) == own)
            for reference, area in zip(self._references, self.reads, strict=True)
        )

    def is_like(self, other: "Formula") -> bool:
        """Whether it is the other formula, filled up or down to this line."""
        if self.column != other.column or not other.reads_only_its_row:
            return False
        return self.text == _moved(other.text, other.element, self.element)


def formulas_in(package: WorkbookPackage) -> Iterator[Formula]:
    for title, root in package.sheets_with_formulas():
        shared: dict[str, tuple[str, Any]] = {}
        for line, column, cell in cells_in(root):
            if (formula := cell.find("{*}f")) is None:
                continue
            kind, text = formula.get("t", "normal"), formula.text or ""
            if kind == "shared" and text:  # Cells that were filled down share the first's text.
                shared[formula.get("si")] = text, cell
            elif kind == "shared" and formula.get("si") in shared:
                text = _moved(*shared[formula.get("si")], cell)
            is_array = kind not in ("normal", "shared")
            own = Area(title.casefold(), range(column, column + 1), range(line, line + 1))
            fills = _area(formula.get("ref", ""), title) if is_array else None
            yield Formula(title, line, column, text, cell, fills or own, is_array)


def drop_stale_values(
    package: WorkbookPackage, title: str, written: Iterable[tuple[int, int]], *, only_added: bool
) -> None:
    """Remove the stored value of each formula that may depend on a written line and column.

    A spreadsheet calculates those when it opens the file, and other programs find them empty.
    With `only_added`, the cells lie beyond all that a name or a table could have covered.
    """
    changed: dict[tuple[str, int], set[int]] = defaultdict(set)
    for line, column in written:
        changed[title.casefold(), column].add(line)

    def has_changed(area: Area | None) -> bool:
        if area is None:
            return bool(stale) or not only_added
        return any(
            area.lines[0] in lines if len(area.lines) == 1 else any(n in area.lines for n in lines)
            for (sheet, column), lines in changed.items()
            if sheet == area.sheet and column in area.columns
        )

    stale: list[Formula] = []
    fresh = list(formulas_in(package))
    while fresh:
        remaining = []
        for formula in fresh:
            if any(map(has_changed, formula.reads)):
                stale.append(formula)
                for column in formula.fills.columns:
                    changed[formula.fills.sheet, column].update(formula.fills.lines)
            else:
                remaining.append(formula)
        if len(remaining) == len(fresh):
            break
        fresh = remaining
    for formula in stale:
        _drop_value(formula)
    if stale:
        package.calculate_on_opening()


def _drop_value(formula: Formula) -> None:
    cells, area = [formula.element], formula.fills
    if len(area.lines) * len(area.columns) > 1:
        everything = cells_in(formula.element.getroottree().getroot())
        cells = [cell for line, at, cell in everything if line in area.lines and at in area.columns]
    for cell in cells:
        cell.attrib.pop("t", None)
        for value in cell.findall("{*}v"):
            cell.remove(value)


def _moved(text: str, origin: Any, target: Any) -> str:
    """The formula as it reads in another cell, or an empty text if that is not known."""
    try:
        return str(Translator(f"={text}", origin.get("r")).translate_formula(target.get("r"))[1:])
    except Exception:  # openpyxl raises several kinds for a formula that it cannot parse.
        return ""


def _area(reference: str, own_sheet: str) -> Area | None:
    sheet, _, cells = reference.rpartition("!")
    cells = cells.replace("$", "").upper()
    if not _AREA.fullmatch(cells) or ":" in sheet or "!" in sheet:
        return None
    left, top, right, bottom = range_boundaries(cells)
    left, right = sorted((left or 1, right or _MOST_COLUMNS))
    top, bottom = sorted((top or 1, bottom or _MOST_ROWS))
    name = sheet.removeprefix("'").removesuffix("'").replace("''", "'") or own_sheet
    return Area(name.casefold(), range(left, right + 1), range(top, bottom + 1))
