"""Links, addresses, telephone numbers and codes. Their digits count nothing."""

import re

from .common import Read
from .units import as_count

_REST_OF_LINK = r"(?:[^\s<>\"`\\()\[\]*|\u2014-\u9fff\U0001f000-\U0001faff]|\(\w*\))*+"
ADDRESS = r"(?<![\w.+%-])[\w.+%-]++@[\w-]++(?:\.[\w-]++)++"
LINK = rf"(?:(?i:https?|ftp)://|(?<![\w.@-])(?:[\w-]++\.(?=\w))++TLD(?![\w-])){_REST_OF_LINK}"
PATH = r"(?:(?<![\w/.<:])|(?<=\]\()[\w-]+)/[^\W\d]" + _REST_OF_LINK
PHONE = (
    r"(?<![\w.])(?:(?:1[-. ])?(?:\(\d{3}\) ?|\d{3}[-. ])\d{3}[-. ]\d{4}(?!\d)"
    r"|(?=\+(?:[() .-]{0,2}\d){8}|\(?0[1-9](?:[) /-]{0,2}\d){7})"
    r"(?:\+\d++|\(0\d++\)|0\d++)(?:[ ./-]?(?:\(\d++\)|\d++(?![\w:]))){0,6})"
)
_A_NUMBER_AFTER_ALL = (  # as in EUR5, v2, Q3, 10x20 and 17h30
    r"(?:USD|EUR|GBP|CHF|INR|JPY|[CA][AU]D|Rs|[vV])\d|(?:x|[QH]|FY|N[or])\d+\b"
    r"|\d+(?:(?:[cm]?m?x|h|m|ft)\d+)+[a-z]{0,3}\b"
)
CODE = (
    r"(?<![A-Za-z\d])(?:(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})"
    rf"|(?=[A-Za-z\d_]{{0,80}}?[A-Za-z]_?\d)(?!{_A_NUMBER_AFTER_ALL})"
    r"[A-Za-z\d]++(?:_[A-Za-z\d]++|\.\d++)*+)"
)


def link(written: str, _: re.Match[str], __: str) -> Read:
    host, path = re.findall(r"^(?:\w+://)?([^/?#]*)(.*)", written)[0]
    host = "host " + host.lower().removeprefix("www.")
    paths = [path.rstrip("/"), path.partition("#")[0].rstrip("/")]
    return [{host + paths[0]}], {host, *paths, *(host + one for one in paths)}


def path(written: str, match: re.Match[str], _: str) -> Read:
    """Only as a Markdown link's target: "$5 /month" has none."""
    key = {"/" + written.strip("/")}
    return [key] if match.string.endswith("](", 0, match.start()) else [], key


def address(written: str, _: re.Match[str], __: str) -> Read:
    return [{written.lower()}], {written.lower(), "host " + written.lower().partition("@")[2]}


def phone(written: str, _: re.Match[str], __: str) -> Read:
    """With its country's code or without."""
    digits = re.sub(r"\(0\)|\D", "", written).lstrip("0")
    gives = {digits, f"ending {digits[-4:]}"}
    if re.fullmatch(r"[\d ]+", written):  # which may be a row of numbers
        gives |= {str(int(group)) for group in written.split()}
    if not re.match(r"\+|1\D", written):
        return [{digits}, {f"national {digits}"}], gives
    nationals = [digits[code:].lstrip("0") for code in (1, 2, 3)]
    return [{one} for one in (digits, *nationals)], gives | {f"national {n}" for n in nationals}


def code(written: str, _: re.Match[str], __: str) -> Read:
    """iPhone15 is iPhone 15, and INV20417 is the invoice 20417."""
    whole = written.upper().replace("_", "")
    serial = re.findall(r"^[A-Z]+0*([1-9]\d{3,})$", whole)
    return [{f"code {whole}"}, {f"apart {whole}"}], {f"code {whole}"}.union(*map(as_count, serial))
