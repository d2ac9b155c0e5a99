"""Reads links, e-mail addresses, telephone numbers and codes, whose digits count nothing."""

import re

from .common import Interpretation
from .units import count_keys

# A link ends at white space, markup, a dash, an emoji or Chinese and Japanese text. It may hold
# balanced brackets, as in "/wiki/Lamp_(light)".
_REST_OF_LINK = r"(?:[^\s<>\"`\\()\[\]*|\u2014-\u9fff\U0001f000-\U0001faff]|\(\w*\))*+"
ADDRESS = r"(?<![\w.+%-])[\w.+%-]++@[\w-]++(?:\.[\w-]++)++"
# "https://example.com/faq", or "example.com/faq" if the host ends in a known top-level domain.
LINK = rf"(?:(?i:https?|ftp)://|(?<![\w.@-])(?:[\w-]++\.(?=\w))++TLD(?![\w-])){_REST_OF_LINK}"
# "/help/returns", or "help/returns" as the target of a Markdown link.
PATH = r"(?:(?<![\w/.<:])|(?<=\]\()[\w-]+)/[^\W\d]" + _REST_OF_LINK
# "(555) 123-4567", or at least eight digits that start with "+" or "0", as in "+49 30 123456".
PHONE = (
    r"(?<![\w.])(?:(?:1[-. ])?(?:\(\d{3}\) ?|\d{3}[-. ])\d{3}[-. ]\d{4}(?!\d)"
    r"|(?=\+(?:[() .-]{0,2}\d){8}|\(?0[1-9](?:[) /-]{0,2}\d){7})"
    r"(?:\+\d++|\(0\d++\)|0\d++)(?:[ ./-]?(?:\(\d++\)|\d++(?![\w:]))){0,6})"
)
_NUMBER_WITH_LETTERS = (  # EUR5, v2, Q3, 10x20 and 17h30 are not codes.
    r"(?:USD|EUR|GBP|CHF|INR|JPY|[CA][AU]D|Rs|[vV])\d|(?:x|[QH]|FY|N[or])\d+\b"
    r"|\d+(?:(?:[cm]?m?x|h|m|ft)\d+)+[a-z]{0,3}\b"
)
# A UUID, or a word in which a digit follows a letter, such as "SAVE20" or "iPhone15".
CODE = (
    r"(?<![A-Za-z\d])(?:(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})"
    rf"|(?=[A-Za-z\d_]{{0,80}}?[A-Za-z]_?\d)(?!{_NUMBER_WITH_LETTERS})"
    r"[A-Za-z\d]++(?:_[A-Za-z\d]++|\.\d++)*+)"
)


def read_link(written: str, match: re.Match[str], language: str) -> Interpretation:
    """Read a link, ignoring its scheme, "www." and a final slash."""
    host, path = re.findall(r"^(?:\w+://)?([^/?#]*)(.*)", written)[0]
    host_key = "host " + host.lower().removeprefix("www.")
    whole_path = path.rstrip("/")
    page_path = path.partition("#")[0].rstrip("/")
    gives = {host_key, whole_path, page_path, host_key + whole_path, host_key + page_path}
    return [{host_key + whole_path}], gives


def read_path(written: str, match: re.Match[str], language: str) -> Interpretation:
    """Read a path. Only a Markdown link's target needs a source, since "$5 /month" is no path."""
    keys = {"/" + written.strip("/")}
    is_link_target = match.string.endswith("](", 0, match.start())
    return ([keys] if is_link_target else []), keys


def read_address(written: str, match: re.Match[str], language: str) -> Interpretation:
    """Read an e-mail address, which is also a source for its host."""
    address = written.lower()
    return [{address}], {address, "host " + address.partition("@")[2]}


def read_phone(written: str, match: re.Match[str], language: str) -> Interpretation:
    """Read a telephone number, which matches with or without its country code."""
    digits = re.sub(r"\(0\)|\D", "", written).lstrip("0")
    gives = {digits, f"ending {digits[-4:]}"}
    if re.fullmatch(r"[\d ]+", written):  # It may be a row of separate numbers.
        gives |= {str(int(group)) for group in written.split()}
    has_country_code = re.match(r"\+|1\D", written)
    if not has_country_code:
        return [{digits}, {f"national {digits}"}], gives
    national_numbers = [digits[code_length:].lstrip("0") for code_length in (1, 2, 3)]
    readings = [{number} for number in (digits, *national_numbers)]
    return readings, gives | {f"national {number}" for number in national_numbers}


def read_code(written: str, match: re.Match[str], language: str) -> Interpretation:
    """Read a code. "iPhone15" matches "iPhone 15", and "INV20417" is a source for 20417."""
    code = written.upper().replace("_", "")
    gives = {f"code {code}"}
    if serial_number := re.match(r"[A-Z]+0*([1-9]\d{3,})$", code):
        gives |= count_keys(serial_number[1])
    return [{f"code {code}"}, {f"apart {code}"}], gives
