"""Opens a workbook as what it is: a zip archive of XML files, which are called *parts*.

Loading and saving with openpyxl would lose charts, images, and the value of each formula. Here, a
part that is never parsed is saved byte for byte.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

from lxml import etree
from openpyxl.utils import column_index_from_string, get_column_letter

_PARSER = etree.XMLParser(resolve_entities=False, huge_tree=True)
_FORMULA_TAG = re.compile(rb"<(?:\w+:)?f[ >/]")
# The schema requires the calculation settings to follow these elements.
_BEFORE_CALCULATION_SETTINGS = ("sheets", "functionGroups", "externalReferences", "definedNames")


def add_child(parent: Any, tag: str, **attributes: str) -> Any:
    """Append a new element in its parent's namespace, and return it."""
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


def cells_in(sheet: Any) -> Iterator[tuple[int, int, Any]]:
    """Yield the line, column and element of each cell in a sheet's XML.

    Rows and cells may omit their address. It is filled in for those that do.
    """
    line = 0
    for row in sheet.iterfind("{*}sheetData/{*}row"):
        line = int(row.get("r", line + 1))
        row.set("r", str(line))
        column = 0
        for cell in row.iterfind("{*}c"):
            letters = cell.get("r", "").rstrip("0123456789")
            column = column_index_from_string(letters) if letters else column + 1
            cell.set("r", f"{get_column_letter(column)}{line}")
            yield line, column, cell


class WorkbookPackage:
    """The parts of one xlsx file. Changes to a parsed part are written by `save`."""

    def __init__(self, file: BinaryIO) -> None:
        self._archive = zipfile.ZipFile(file)
        self._parsed: dict[str, Any] = {}
        self._dropped: set[str] = set()
        (self.book_name,) = self.related("", "officeDocument").values()
        self.book = self.part(self.book_name)

    def part(self, name: str) -> Any:
        """Return the root element of a part, which is parsed on first use."""
        if name not in self._parsed:
            self._parsed[name] = etree.fromstring(self._archive.read(name), _PARSER)
        return self._parsed[name]

    def size(self, name: str) -> int:
        """Return the unpacked size of a part in bytes."""
        return self._archive.getinfo(name).file_size

    def related(self, name: str, kind: str) -> dict[str, str]:
        """Return the names of the parts of one kind that a part links to, by the id of the link."""
        folder = posixpath.dirname(name)
        targets = {}
        for link in self._links(name, kind):
            target = posixpath.normpath(posixpath.join(folder, link.get("Target")))
            targets[link.get("Id")] = target.strip("/")
        return targets

    def _links(self, name: str, kind: str) -> list[Any]:
        folder, base = posixpath.split(name)
        path = posixpath.join(folder, "_rels", f"{base}.rels")
        if path not in self._archive.NameToInfo:
            return []
        return [link for link in self.part(path) if link.get("Type", "").endswith(f"/{kind}")]

    def sheet(self, title: str) -> tuple[int, str]:
        """Return the index of a sheet, and the name of its part."""
        sheets = self.book.findall("{*}sheets/{*}sheet")
        index = [sheet.get("name") for sheet in sheets].index(title)
        (link_id,) = _link_ids(sheets[index])
        return index, self.related(self.book_name, "worksheet")[link_id]

    def tables(self, sheet_part: str) -> list[Any]:
        """Return the XML of each Excel table on the sheet whose part has this name."""
        return [self.part(name) for name in self.related(sheet_part, "table").values()]

    def drawings(self) -> Iterator[Any]:
        """Yield the XML of the drawings on all sheets."""
        for sheet_part in self.related(self.book_name, "worksheet").values():
            yield from map(self.part, self.related(sheet_part, "drawing").values())

    def sheets_with_formulas(self) -> Iterator[tuple[str, Any]]:
        """Yield the title and XML of each sheet that has a formula. The others are not parsed."""
        part_names = self.related(self.book_name, "worksheet")
        for sheet in self.book.iterfind("{*}sheets/{*}sheet"):
            for link_id in _link_ids(sheet):
                name = part_names.get(link_id)
                if name and _FORMULA_TAG.search(self._archive.read(name)):
                    yield sheet.get("name"), self.part(name)

    @property
    def awaits_calculation(self) -> bool:
        """Return whether the file says that the stored values of its formulas may be wrong."""
        return any(
            settings.get("fullCalcOnLoad") in ("1", "true")
            or settings.get("calcOnSave") in ("0", "false")
            for settings in self.book.iterfind("{*}calcPr")
        )

    def calculate_on_opening(self) -> None:
        """Ask the spreadsheet to calculate every formula when it next opens the file."""
        settings = self.book.find("{*}calcPr")
        if settings is None:
            preceding = [
                element
                for tag in _BEFORE_CALCULATION_SETTINGS
                for element in self.book.findall("{*}" + tag)
            ]
            settings = add_child(self.book, "calcPr")
            preceding[-1].addnext(settings)
        settings.set("fullCalcOnLoad", "1")

    def drop_calculation_chain(self) -> None:
        """Remove the workbook's list of formula cells, which a spreadsheet can rebuild.

        Excel calls a workbook damaged if that list names a cell that has no formula.
        """
        self._dropped.update(self.related(self.book_name, "calcChain").values())
        types = self.part("[Content_Types].xml")
        listed = [kind for kind in types if kind.get("PartName", "").strip("/") in self._dropped]
        for element in (*listed, *self._links(self.book_name, "calcChain")):
            element.getparent().remove(element)

    def save(self, file: BinaryIO) -> None:
        """Write the workbook, with all changes, to the file."""
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name in self._archive.namelist():
                if name in self._dropped:
                    continue
                if name in self._parsed:
                    data = etree.tostring(self._parsed[name], encoding="UTF-8", standalone=True)
                else:
                    data = self._archive.read(name)
                archive.writestr(name, data)


def _link_ids(sheet: Any) -> list[str]:
    """Return the `r:id` attribute of a sheet's entry, in whichever namespace it is."""
    return [value for name, value in sheet.items() if name.endswith("}id")]
