"""Cell styles in a user's workbook, each made from one of theirs. A style is its index, as text."""

from copy import deepcopy
from typing import Any

from openpyxl.styles.numbers import BUILTIN_FORMATS_MAX_SIZE, BUILTIN_FORMATS_REVERSE

from .package import WorkbookPackage, add

_YELLOW = "FFFFEB9C"


class Styles:
    def __init__(self, package: WorkbookPackage) -> None:
        names = package.related(package.book_name, "styles").values()
        self._root: Any = next(map(package.part, names), None)

    def marked(self, style: str, is_marked: bool) -> str:
        """With our yellow, or without it. A fill of the user's own stays."""
        if self._root is None or (fills := self._root.find("{*}fills")) is None:
            return style
        colours = [fill.xpath("string(.//*[local-name()='fgColor']/@rgb)") for fill in fills]
        fill = int(self._root.find("{*}cellXfs")[int(style)].get("fillId", 0))
        if not is_marked:
            return self._derived(style, fillId="0") if colours[fill] == _YELLOW else style
        if fill:
            return style
        if _YELLOW not in colours:
            add(add(add(fills, "fill"), "patternFill", patternType="solid"), "fgColor", rgb=_YELLOW)
            fills.set("count", str(len(fills)))
        return self._derived(style, fillId=str([*colours, _YELLOW].index(_YELLOW)), applyFill="1")

    def formatted(self, style: str, form: str) -> str:
        if self._root is None:
            return style
        if (number := BUILTIN_FORMATS_REVERSE.get(form)) is None:
            if (forms := self._root.find("{*}numFmts")) is None:
                self._root.insert(0, forms := add(self._root, "numFmts"))
            known = {other.get("formatCode"): int(other.get("numFmtId")) for other in forms}
            if (number := known.get(form)) is None:
                number = max([BUILTIN_FORMATS_MAX_SIZE, *known.values()]) + 1
                add(forms, "numFmt", numFmtId=str(number), formatCode=form)
                forms.set("count", str(len(forms)))
        return self._derived(style, numFmtId=str(number), applyNumberFormat="1")

    def _derived(self, style: str, **changes: str) -> str:
        styles = self._root.find("{*}cellXfs")
        styles.append(deepcopy(styles[int(style)]))
        styles[-1].attrib.update(changes)
        styles.set("count", str(len(styles)))
        return str(len(styles) - 1)
