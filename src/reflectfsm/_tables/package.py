"""A workbook as the archive of XML parts that it is. A part that is not asked for stays as it was.

Loading and saving with openpyxl would lose charts, images, and each formula's value.
"""

import posixpath
import zipfile
from typing import Any, BinaryIO

from lxml import etree

_PARSER = etree.XMLParser(resolve_entities=False, huge_tree=True)


def add(parent: Any, tag: str, **attributes: str) -> Any:
    """A new last child, in its parent's namespace."""
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


class Package:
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
