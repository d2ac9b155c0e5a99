"""Faults in prose files, as lines for people and for GitHub, and a diff in colour."""

from click import style

from ..._support.text import printable
from ..._support.types import Json
from .timeline import one_line

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def concise(fault: Json) -> str:
    place = one_line("{path}:{line}:{column}".format_map(fault))
    name = style(one_line(fault["name"]), fg="red", bold=True)
    return f"{style(place, bold=True)}: {name}: {one_line(fault['reason'])}"


def github(fault: Json) -> str:
    names = {"file": "path", "line": "line", "col": "column", "endLine": "end_line"}
    names |= {"endColumn": "end_column"} if fault["line"] == fault["end_line"] else {}
    fields = (f"{name}={_field(fault[key])}" for name, key in (names | {"title": "name"}).items())
    return f"::error {','.join(fields)}::{_escaped(fault['reason'])}"


def _escaped(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _field(value: object) -> str:
    return _escaped(str(value)).replace(":", "%3A").replace(",", "%2C")


def coloured(diff: str) -> str:
    lines = printable(diff.replace("\r\n", "\n")).split("\n")[:-1]
    return "".join(style(line, fg=_COLOURS.get(line[:1])) + "\n" for line in lines)
