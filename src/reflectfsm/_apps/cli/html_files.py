"""Writes HTML pages, without overwriting a file that someone else wrote or edited."""

from pathlib import Path
from typing import Any

import click

from ..._support.files import has_content, write_private
from ..._support.text import digest, printable

_DATA_SUFFIXES = (".jsonl", ".csv", ".tsv", ".xlsx")


class _HtmlPath(click.Path):
    """A path that is free, or holds a page that is exactly as `write_page` left it."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if Path(value).suffix.lower() in _DATA_SUFFIXES:
            message = f"{value} is the name of a trace or a data file. Use one that ends in .html."
            self.fail(message, param)
        if has_content(value) and not _is_unchanged_page(Path(value).read_bytes()):
            message = (
                f"{value} exists, and was written or edited by something other than reflectfsm. "
                "Delete it, or choose another name."
            )
            self.fail(printable(message), param)
        return super().convert(value, param, ctx)


HTML_FILE = _HtmlPath(dir_okay=False, path_type=Path)


def write_page(path: Path, page: str) -> None:
    """Write the page to the path, followed by its checksum, and say so on stderr."""
    page = page.encode(errors="backslashreplace").decode()
    write_private(path, page + _checksum_line(page))
    click.echo(f"Wrote {path}", err=True)


def _checksum_line(page: str) -> str:
    """Return the page's last line, which shows later whether anyone has changed the page."""
    return f"<!-- reflectfsm {digest(page)} -->\n"


def _is_unchanged_page(data: bytes) -> bool:
    text = data.decode(errors="replace")
    length = len(_checksum_line(""))
    return text[-length:] == _checksum_line(text[:-length])
