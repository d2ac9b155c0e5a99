"""Tells a list's own numbering from a figure that only looks like it, as in "60. Thanks."."""

import re
from collections import defaultdict
from collections.abc import Iterable

from .common import Interpretation

# A number that opens a line in the way of "1.", "(2)", "**3.**" or "Option 4:".
MARKER = r"^[ \t>*_#-]*+(?:(?i:option) \d\d?[.):]|\(?\d\d?[.)])(?=[*_]*[ \t]+(?!MONTH\b)\S)"

_DIGITS = re.compile(r"\d+")
_FIRST_WORD = re.compile(r"\W*(\w*)")


def list_numbering(markers: Iterable[re.Match[str]]) -> set[int]:
    """Return where those markers start that number a list, given all the markers of a text.

    Markers form a list if they count up by one, also with other lists between them. A 1 needs no
    successor, because a stream checks the first item of a list before the second is written.
    """
    numbering = set()
    awaiting_successor: defaultdict[int, list[int]] = defaultdict(list)
    for marker in markers:
        number = _number_of(marker)
        if number == 1:
            numbering.add(marker.start())
        if predecessors := awaiting_successor[number - 1]:
            numbering.update((predecessors.pop(), marker.start()))
        awaiting_successor[number].append(marker.start())
    return numbering


def read_marker(marker: re.Match[str]) -> Interpretation:
    """Read a marker as the number of an item, so that a draft may quote one item of a source.

    The key includes the item's first word. Otherwise a long list would confirm any small number.
    """
    word = _FIRST_WORD.match(marker.string, marker.end())
    key = f"item {_number_of(marker)} {word[1].casefold() if word else ''}"
    return [{key}], {key}


def _number_of(marker: re.Match[str]) -> int:
    return int(_DIGITS.findall(marker[0])[0])
