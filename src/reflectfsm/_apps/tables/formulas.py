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

from .limits import MAX_COLUMNS, MAX_ROWS
from .package import WorkbookPackage, cells_in

# This matches a cell or a rectangle (B2, B2:C9), whole columns (B:C) or whole lines (2:9).
_AREA = re.compile(r"[A-Z]{1,3}\d+(:[A-Z]{1,3}\d+)?|[A-Z]{1,3}:[A-Z]{1,3}|\d+:\d+")
_COMPUTED_REFERENCE = re.compile(r"INDIRECT|OFFSET|ANCHORARRAY|:", re.IGNORECASE)


class Area(NamedTuple):
    """A rectangle of cells. The name of its sheet is case-folded."""

    sheet: str
    columns: range
    lines: range


@dataclass
class Formula:
    """A formula and its location. Its `text` has no leading equals sign."""

    sheet: str
    line: int
    column: int
    text: str
    element: Any
    """The XML element of its cell."""
    fills: Area
    """Its own cell, or all the cells of an array formula."""
    is_array: bool

    @cached_property
    def _references(self) -> list[str]:
        """Return each reference as written, with "" for one that is only known when it runs."""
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
        """Return the areas that it reads, with `None` for unknown ones, such as a named range."""
        return [_parse_area(reference, self.sheet) for reference in self._references]

    @property
    def reads_only_its_row(self) -> bool:
        """Return whether every cell that it reads is on its own line."""
        own_line = self.sheet.casefold(), range(self.line, self.line + 1)
        return not self.is_array and all(
            "[#This Row]" in reference or (area and (area.sheet, area.lines) == own_line)
            for reference, area in zip(self._references, self.reads, strict=True)
        )

    def is_like(self, other: "Formula") -> bool:
        """Return whether this is the other formula, filled up or down to this line."""
        if self.column != other.column or not other.reads_only_its_row:
            return False
        return self.text == _translate(other.text, other.element, self.element)


def formulas_in(package: WorkbookPackage) -> Iterator[Formula]:
    """Yield every formula on every sheet of the workbook."""
    for title, root in package.sheets_with_formulas():
        # Cells that were filled down share the text of the first, under a shared index ("si").
        shared: dict[str, tuple[str, Any]] = {}
        for line, column, cell in cells_in(root):
            formula = cell.find("{*}f")
            if formula is None:
                continue
            kind = formula.get("t", "normal")
            text = formula.text or ""
            if kind == "shared" and text:
                shared[formula.get("si")] = text, cell
            elif kind == "shared" and formula.get("si") in shared:
                first_text, first_cell = shared[formula.get("si")]
                text = _translate(first_text, first_cell, cell)
            is_array = kind not in ("normal", "shared")
            own_cell = Area(title.casefold(), range(column, column + 1), range(line, line + 1))
            array = _parse_area(formula.get("ref", ""), title) if is_array else None
            yield Formula(title, line, column, text, cell, array or own_cell, is_array)


def drop_stale_values(
    package: WorkbookPackage, title: str, written: Iterable[tuple[int, int]], *, only_added: bool
) -> None:
    """Remove the stored value of each formula that may depend on a written cell.

    A spreadsheet calculates those when it opens the file, and other programs find them empty.

    Args:
        package: The workbook.
        title: The name of the sheet that was written to.
        written: The line and column of each written cell.
        only_added: Whether all those cells lie beyond what a name or a table could have covered.
    """
    changed_lines: dict[tuple[str, int], set[int]] = defaultdict(set)  # by sheet and column
    for line, column in written:
        changed_lines[title.casefold(), column].add(line)
    stale: list[Formula] = []

    def may_have_changed(area: Area | None) -> bool:
        if area is None:
            return bool(stale) or not only_added
        return any(
            _overlaps(area.lines, lines)
            for (sheet, column), lines in changed_lines.items()
            if sheet == area.sheet and column in area.columns
        )

    # A stale formula makes those that read it stale, so repeat until no more are found.
    fresh = list(formulas_in(package))
    while fresh:
        still_fresh = []
        for formula in fresh:
            if any(map(may_have_changed, formula.reads)):
                stale.append(formula)
                for column in formula.fills.columns:
                    changed_lines[formula.fills.sheet, column].update(formula.fills.lines)
            else:
                still_fresh.append(formula)
        if len(still_fresh) == len(fresh):
            break
        fresh = still_fresh
    for formula in stale:
        _drop_value(formula)
    if stale:
        package.calculate_on_opening()


def _overlaps(span: range, lines: set[int]) -> bool:
    if len(span) == 1:  # This is the usual case, and it needs no scan.
        return span[0] in lines
    return any(line in span for line in lines)


def _drop_value(formula: Formula) -> None:
    area = formula.fills
    cells = [formula.element]
    if len(area.lines) * len(area.columns) > 1:
        sheet = formula.element.getroottree().getroot()
        cells = [
            cell
            for line, column, cell in cells_in(sheet)
            if line in area.lines and column in area.columns
        ]
    for cell in cells:
        cell.attrib.pop("t", None)
        for value in cell.findall("{*}v"):
            cell.remove(value)


def _translate(text: str, origin: Any, target: Any) -> str:
    """Return the formula as it reads when copied to another cell, or "" if that is not known."""
    try:
        return str(Translator(f"={text}", origin.get("r")).translate_formula(target.get("r"))[1:])
    except Exception:  # openpyxl raises several kinds for a formula that it cannot parse.
        return ""


def _parse_area(reference: str, own_sheet: str) -> Area | None:
    """Return the cells of a reference, or `None` unless it is a plain range on one sheet."""
    sheet, _, cells = reference.rpartition("!")
    cells = cells.replace("$", "").upper()
    if not _AREA.fullmatch(cells) or ":" in sheet or "!" in sheet:
        return None
    left, top, right, bottom = range_boundaries(cells)
    left, right = sorted((left or 1, right or MAX_COLUMNS))
    top, bottom = sorted((top or 1, bottom or MAX_ROWS))
    name = sheet.removeprefix("'").removesuffix("'").replace("''", "'") or own_sheet
    return Area(name.casefold(), range(left, right + 1), range(top, bottom + 1))
