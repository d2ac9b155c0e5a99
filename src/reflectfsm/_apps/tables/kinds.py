"""Recognizes valid spreadsheet files that cannot be read, so that none is called damaged."""

import zipfile
from pathlib import Path

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_ADVICE = 'Open it in a spreadsheet, and save it as an "Excel Workbook (.xlsx)"'
_KIND_BY_PART = {
    "xl/workbook.bin": "a binary Excel workbook (.xlsb)",
    "content.xml": "an OpenDocument file (.ods)",
    "Index/Document.iwa": "an Apple Numbers file",
}


def require_readable_kind(path: Path) -> None:
    """Raise `ValueError` if the file is a spreadsheet that cannot be read, whatever its suffix."""
    kind = _unreadable_kind(path)
    if kind:
        without = " without a password" if "password" in kind else ""
        raise ValueError(f"{path} is {kind}, which reflectfsm cannot read. {_ADVICE}{without}.")


def _unreadable_kind(path: Path) -> str | None:
    """Return a phrase that names the file's kind, or `None` if it is not a known unreadable one."""
    with path.open("rb") as file:
        start = file.read(2048)
    if start.startswith(_COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in path.read_bytes():
            return "a workbook that is protected by a password"
        return "an Excel 97-2003 workbook (.xls)"
    if start.removeprefix(b"\xef\xbb\xbf").startswith(b"<?xml"):
        if b"urn:schemas-microsoft-com:office:spreadsheet" in start:
            return "an Excel 2003 XML spreadsheet"
        if b"<office:document" in start:
            return "a flat OpenDocument file (.fods)"
    if not start.startswith(b"PK"):
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            for part, kind in _KIND_BY_PART.items():
                if part in archive.namelist():
                    return kind
            with archive.open("_rels/.rels") as links:
                is_strict = b"purl.oclc.org/ooxml" in links.read(1 << 16)
    except Exception:  # The reader of workbooks reports a damaged archive.
        return None
    return "a Strict Open XML workbook" if is_strict else None
