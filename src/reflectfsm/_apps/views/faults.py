"""Formats the faults found in prose files, for people and for GitHub, and colours a diff."""

from click import style

from ..._support.text import printable
from ..._support.types import Json
from .timeline import one_line

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def concise(fault: Json) -> str:
    """Return the fault as one line: `path:line:column: name: reason`."""
    location = one_line("{path}:{line}:{column}".format_map(fault))
    name = style(one_line(fault["name"]), fg="red", bold=True)
    return f"{style(location, bold=True)}: {name}: {one_line(fault['reason'])}"


def github(fault: Json) -> str:
    """Return the fault as a GitHub Actions command that annotates the file."""
    properties = {
        "file": fault["path"],
        "line": fault["line"],
        "col": fault["column"],
        "endLine": fault["end_line"],
    }
    if fault["line"] == fault["end_line"]:
        properties["endColumn"] = fault["end_column"]
    properties["title"] = fault["name"]
    listed = ",".join(f"{name}={_escape_property(value)}" for name, value in properties.items())
    return f"::error {listed}::{_escape_message(fault['reason'])}"


def _escape_message(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _escape_property(value: object) -> str:
    return _escape_message(str(value)).replace(":", "%3A").replace(",", "%2C")


def coloured(diff: str) -> str:
    """Return a unified diff with colours, made safe for a terminal."""
    lines = printable(diff.replace("\r\n", "\n")).split("\n")[:-1]
    return "".join(style(line, fg=_DIFF_COLOURS.get(line[:1])) + "\n" for line in lines)
