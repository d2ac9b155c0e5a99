"""Derives new cell styles from those in a user's workbook.

A style is identified by its index as text, which is how a cell's `s` attribute refers to it.
"""

from copy import deepcopy
from typing import Any

from openpyxl.styles.numbers import BUILTIN_FORMATS_MAX_SIZE, BUILTIN_FORMATS_REVERSE

from .package import WorkbookPackage, add_child

_YELLOW = "FFFFEB9C"


class Styles:
    """The style sheet of a workbook. If it has none, every method returns the style unchanged."""

    def __init__(self, package: WorkbookPackage) -> None:
        names = package.related(package.book_name, "styles").values()
        self._root: Any = next(map(package.part, names), None)

    def with_highlight(self, style: str, is_highlighted: bool) -> str:
        """Return the style with or without our yellow fill. A fill of the user's own stays."""
        fills = None if self._root is None else self._root.find("{*}fills")
        if fills is None:
            return style
        colours = [fill.xpath("string(.//*[local-name()='fgColor']/@rgb)") for fill in fills]
        fill_id = int(self._root.find("{*}cellXfs")[int(style)].get("fillId", 0))
        if not is_highlighted:
            return self._derive(style, fillId="0") if colours[fill_id] == _YELLOW else style
        if fill_id:
            return style
        if _YELLOW not in colours:
            pattern = add_child(add_child(fills, "fill"), "patternFill", patternType="solid")
            add_child(pattern, "fgColor", rgb=_YELLOW)
            fills.set("count", str(len(fills)))
            colours.append(_YELLOW)
        return self._derive(style, fillId=str(colours.index(_YELLOW)), applyFill="1")

    def with_number_format(self, style: str, number_format: str) -> str:
        """Return the style with another number format."""
        if self._root is None:
            return style
        format_id = self._number_format_id(number_format)
        return self._derive(style, numFmtId=str(format_id), applyNumberFormat="1")

    def _number_format_id(self, number_format: str) -> int:
        """Return the id of a number format, adding it to the workbook if it is new."""
        if number_format in BUILTIN_FORMATS_REVERSE:
            return BUILTIN_FORMATS_REVERSE[number_format]
        formats = self._root.find("{*}numFmts")
        if formats is None:
            formats = add_child(self._root, "numFmts")
            self._root.insert(0, formats)
        known = {other.get("formatCode"): int(other.get("numFmtId")) for other in formats}
        if number_format in known:
            return known[number_format]
        new_id = max([BUILTIN_FORMATS_MAX_SIZE, *known.values()]) + 1
        add_child(formats, "numFmt", numFmtId=str(new_id), formatCode=number_format)
        formats.set("count", str(len(formats)))
        return new_id

    def _derive(self, style: str, **changes: str) -> str:
        """Add a copy of the style with changed attributes, and return the copy."""
        styles = self._root.find("{*}cellXfs")
        styles.append(deepcopy(styles[int(style)]))
        styles[-1].attrib.update(changes)
        styles.set("count", str(len(styles)))
        return str(len(styles) - 1)
