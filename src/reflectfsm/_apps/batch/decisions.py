"""What a person means by the cells that they have changed in one row."""

import json
import re
from typing import Any, NamedTuple

from ..._support.types import Json
from ..._text.paths import schema_alternatives, schemas_at
from ..._user.output_type import OutputType
from ..._user.typed import InvalidValue
from ..tables.sameness import parse_boolean, parse_number
from .orders import Order
from .records import fields_of

# Words that, with no others, give a verdict and ask for nothing.
_NEAR_MISSES = re.compile(
    "ok|okay|no|not|redo|yes|good|fine|great|perfect|lgtm|bad|wrong|correct|true|false|done|again"
    "|retry|accept(?:ed)?|approved?|reject(?:ed)?|thanks?|you|please|looks?|all|very|this|it|is|\\w"
    "|enough|skip(?:ped)?|ignored?|pass|later|todo|tbd|pending|unsure|maybe|nice|will|do|for|now"
    "|that|works|me|acceptable|alright|right|changes?|needed|nope|yep|sure|same|unchanged|none"
    "|keep|leave|as|checked|ja|nein|oui|non|si|s\u00ed"
)
_SIGNED = re.compile(  # as in "ok AB", or "approved by Anna"
    r"(?:ok(?:ay)?|approved|accepted|checked|lgtm|yes)(?!.*\b(?:but|except)\b)(?:\W+\w+){1,4}\W*"
)


class AmbiguousEdit(ValueError):
    """It could be meant in more ways than one."""


class Changes(NamedTuple):
    words: str
    """In the column `review`."""
    text: str | None
    fields: Json
    """The texts of the fields' cells that differ."""


def parse_verdict(words: str) -> str:
    """`ok`, `no`, `redo`, or "" for a note. A word that may be either is not paid for as a note."""
    word = words.strip().rstrip(".!").strip().casefold()
    if word in ("ok", "no", "redo"):
        return word
    if _SIGNED.fullmatch(word) or all(map(_NEAR_MISSES.fullmatch, re.findall(r"\w+", word))):
        raise AmbiguousEdit(f"{words!r} is no decision. Write ok, no, redo, or what is to change.")
    return ""


def order_for(changes: Changes, record: Json, typed: OutputType | None, comma: bool) -> Order:
    """With `comma`, a number may have one for its point."""
    verdict = parse_verdict(changes.words) if changes.words else "ok"
    if changes.text is not None or changes.fields:
        if verdict != "ok":
            raise AmbiguousEdit(
                f"it has both a wording of yours and {changes.words!r:.60}. Keep one: clear the "
                "review, or undo the edit."
            )
        return Order.of("review", record, True, _wording(changes, record, typed, comma))
    if verdict == "redo":
        return Order.of("redo", record)
    if not record.get("text"):
        raise AmbiguousEdit(
            "it has no answer to review. Type one, write redo, or clear the review."
        )
    return Order.of("review", record, verdict == "ok", None, "" if verdict else changes.words)


def _wording(changes: Changes, record: Json, typed: OutputType | None, comma: bool) -> str:
    if changes.text == "":
        raise AmbiguousEdit(
            "its text has been deleted. Undo that, and write no or redo as its review."
        )
    if typed is None:
        return changes.text or ""
    values = {n: _value(cell, n, typed.schema, comma) for n, cell in changes.fields.items()}
    try:
        if changes.text is None:
            given = json.dumps(record.get("fields", {}) | values)
        elif values:
            raise AmbiguousEdit("both its text and its fields have been changed. Undo one of them.")
        else:
            given = changes.text
        output = fields_of(typed.parse(given))
    except InvalidValue as error:
        raise AmbiguousEdit(f"a value does not fit its field ({error}). Correct it.") from None
    return json.dumps(output, ensure_ascii=False)


def _value(cell: str, name: str, schema: Json, comma: bool) -> Any:
    kinds = {
        one.get("type")
        for part in schemas_at(schema, name)
        for one in schema_alternatives(part, schema)
    }
    if not cell and "null" in kinds:
        return None
    if "boolean" in kinds and parse_boolean(cell) is not None:
        return parse_boolean(cell)
    if not kinds & {"number", "integer"}:
        return cell
    amounts = {found[0] for c in (False, comma) if (found := parse_number(cell, c))}
    if len(amounts) > 1:
        raise AmbiguousEdit(f"{cell} could be two numbers. Write it without a mark for thousands.")
    return f"{amounts.pop():f}" if amounts else cell
