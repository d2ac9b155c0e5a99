"""A workbook as the archive of XML parts that it is. A part that is not asked for stays as it was.

Loading and saving with openpyxl would lose charts, images, and each formula's value.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

from lxml import etree
from openpyxl.utils import column_index_from_string, get_column_letter

_PARSER = etree.XMLParser(resolve_entities=False, huge_tree=True)
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")


def add(parent: Any, tag: str, **attributes: str) -> Any:
    """A new last child, in its parent's namespace."""
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


def cells_in(sheet: Any) -> Iterator[tuple[int, int, Any]]:
    """Yield each cell with its line and column. Rows and cells that omit those are given them."""
    line = 0
    for row in sheet.iterfind("{*}sheetData/{*}row"):
        line, at = int(row.get("r", line + 1)), 0
        row.set("r", str(line))
        for cell in row.iterfind("{*}c"):
            letters = cell.get("r", "").rstrip("0123456789")
            at = column_index_from_string(letters) if letters else at + 1
            cell.set("r", f"{get_column_letter(at)}{line}")
            yield line, at, cell


class WorkbookPackage:
    def __init__(self, file: BinaryIO) -> None:
        self._archive = zipfile.ZipFile(file)
        self._parsed: dict[str, Any] = {}
        self._dropped: set[str] = set()
        (self.book_name,) = self.related("", "officeDocument").values()
        self.book = self.part(self.book_name)

    def part(self, name: str) -> Any:
        if name not in self._parsed:
            self._parsed[name] = etree.fromstring(self._archive.read(name), _PARSER)
        return self._parsed[name]

    def size(self, name: str) -> int:
        return self._archive.getinfo(name).file_size

    def related(self, name: str, kind: str) -> dict[str, str]:
        """By the id of the relation, the names of the parts of that kind which this one has."""
        folder = posixpath.dirname(name)
        return {
            link.get("Id"): posixpath.normpath(posixpath.join(folder, link.get("Target"))).strip(
                "/"
            )
            for link in self._links(name, kind)
        }

    def _links(self, name: str, kind: str) -> list[Any]:
        folder, base = posixpath.split(name)
        if (
            path := posixpath.join(folder, "_rels", f"{base}.rels")
        ) not in self._archive.NameToInfo:
            return []
        return [link for link in self.part(path) if link.get("Type", "").endswith(f"/{kind}")]

    def sheet(self, title: str) -> tuple[int, str]:
        """Its index, and its part's name."""
        sheets = self.book.findall("{*}sheets/{*}sheet")
        index = [sheet.get("name") for sheet in sheets].index(title)
        (link,) = (value for name, value in sheets[index].items() if name.endswith("}id"))
        return index, self.related(self.book_name, "worksheet")[link]

    def tables(self, sheet: str) -> list[Any]:
        """Of that part."""
        return list(map(self.part, self.related(sheet, "table").values()))

    def drawings(self) -> Iterator[Any]:
        for sheet in self.related(self.book_name, "worksheet").values():
            yield from map(self.part, self.related(sheet, "drawing").values())

    def sheets_with_formulas(self) -> Iterator[tuple[str, Any]]:
        """Yield the title and the XML of each. The other sheets are not parsed."""
        names = self.related(self.book_name, "worksheet")
        for sheet in self.book.iterfind("{*}sheets/{*}sheet"):
            for name in (names.get(link) for key, link in sheet.items() if key.endswith("}id")):
                if name and _FORMULA.search(self._archive.read(name)):
                    yield sheet.get("name"), self.part(name)

    @property
    def awaits_calculation(self) -> bool:
        """Its writer says that the values which are stored for its formulas may not be theirs."""
        return any(
            settings.get("fullCalcOnLoad") in ("1", "true")
            or settings.get("calcOnSave") in ("0", "false")
            for settings in self.book.iterfind("{*}calcPr")
        )

    def calculate_on_opening(self) -> None:
        if (settings := self.book.find("{*}calcPr")) is None:
            earlier = [one for tag in _BEFORE_CALCULATION for one in self.book.findall("{*}" + tag)]
            earlier[-1].addnext(settings := add(self.book, "calcPr"))
        settings.set("fullCalcOnLoad", "1")

    def forget_formulas(self) -> None:
        """Excel calls a workbook damaged if its list of them names a cell that has none."""
        self._dropped |= {*self.related(self.book_name, "calcChain").values()}
        types = self.part("[Content_Types].xml")
        listed = [kind for kind in types if kind.get("PartName", "").strip("/") in self._dropped]
        for element in (*listed, *self._links(self.book_name, "calcChain")):
            element.getparent().remove(element)

    def save(self, file: BinaryIO) -> None:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name in (name for name in self._archive.namelist() if name not in self._dropped):
                if (root := self._parsed.get(name)) is None:
                    archive.writestr(name, self._archive.read(name))
                else:
                    archive.writestr(name, etree.tostring(root, encoding="UTF-8", standalone=True))
