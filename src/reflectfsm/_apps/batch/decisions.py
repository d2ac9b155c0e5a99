"""Works out what a person means by the cells that they have changed in one row."""

import json
import re
from typing import Any, NamedTuple

from ..._kit import InvalidValue, OutputType
from ..._support.types import Json
from ..._text.paths import schema_alternatives, schemas_at
from ..tables.sameness import parse_boolean, parse_number
from .actions import Action, new_action
from .records import RowRecord, output_as_json

# A review that has only these words, or single letters, gives a verdict and asks for nothing.
_VERDICT_WORD = re.compile(
    "ok|okay|no|not|redo|yes|good|fine|great|perfect|lgtm|bad|wrong|correct|true|false|done|again"
    "|retry|accept(?:ed)?|approved?|reject(?:ed)?|thanks?|you|please|looks?|all|very|this|it|is|\\w"
    "|enough|skip(?:ped)?|ignored?|pass|later|todo|tbd|pending|unsure|maybe|nice|will|do|for|now"
    "|that|works|me|acceptable|alright|right|changes?|needed|nope|yep|sure|same|unchanged|none"
    "|keep|leave|as|checked|ja|nein|oui|non|si|s\u00ed"
)
_SIGNED_APPROVAL = re.compile(
    r"""
    (?:ok(?:ay)?|approved|accepted|checked|lgtm|yes)  # an approval,
    (?!.*\b(?:but|except)\b)                          # without a reservation,
    (?:\W+\w+){1,4}\W*                                # and a few words: "ok AB", "approved by Anna"
    """,
    re.VERBOSE,
)


class AmbiguousEdit(ValueError):
    """A person's change could be meant in more than one way. The message says what to do."""


class RowEdits(NamedTuple):
    """What a person has changed in one row of the output."""

    review: str
    text: str | None
    """The new answer, if it was edited."""
    fields: Json
    """The text of each field's cell that was edited."""


def parse_verdict(review: str) -> str:
    """Return `ok`, `no` or `redo` for a review that is one of them, and "" for a note.

    Raises:
        AmbiguousEdit: The review looks like a verdict in other words, so no rewrite is paid for.
    """
    text = review.strip().rstrip(".!").strip().casefold()
    if text in ("ok", "no", "redo"):
        return text
    words = re.findall(r"\w+", text)
    if _SIGNED_APPROVAL.fullmatch(text) or all(map(_VERDICT_WORD.fullmatch, words)):
        raise AmbiguousEdit(f"{review!r} is no decision. Write ok, no, redo, or what is to change.")
    return ""


def action_for_edits(
    edits: RowEdits, record: RowRecord, output_type: OutputType | None, *, decimal_comma: bool
) -> Action:
    """Return the action that a person's edits ask for.

    Args:
        edits: The changed cells.
        record: The record that the person saw.
        output_type: The type that an edited answer must fit, if there is one.
        decimal_comma: Whether a number may have a comma for its decimal point.
    """
    verdict = parse_verdict(edits.review) if edits.review else "ok"
    if edits.text is not None or edits.fields:
        if verdict != "ok":
            raise AmbiguousEdit(
                f"it has both an edited answer and the review {edits.review!r:.60}. Keep one: "
                "clear the review, or undo the edit."
            )
        text = _edited_answer(edits, record, output_type, decimal_comma)
        return new_action("review", record, accept=True, text=text)
    if verdict == "redo":
        return new_action("redo", record)
    if not record.get("text"):
        raise AmbiguousEdit(
            "it has no answer to review. Type one, write redo, or clear the review."
        )
    return new_action(
        "review", record, accept=verdict == "ok", note="" if verdict else edits.review
    )


def _edited_answer(
    edits: RowEdits, record: RowRecord, output_type: OutputType | None, decimal_comma: bool
) -> str:
    """Return the person's answer. For typed output, it is validated JSON."""
    if edits.text == "":
        raise AmbiguousEdit(
            "its text has been deleted. Undo that, and write no or redo as its review."
        )
    if output_type is None:
        return edits.text or ""
    values = {
        name: _field_value(cell, name, output_type.schema, decimal_comma)
        for name, cell in edits.fields.items()
    }
    if edits.text is None:
        answer = json.dumps(record.get("fields", {}) | values)
    elif values:
        raise AmbiguousEdit("both its text and its fields have been changed. Undo one of them.")
    else:
        answer = edits.text
    try:
        output = output_as_json(output_type.parse(answer))
    except InvalidValue as error:
        raise AmbiguousEdit(f"a value does not fit its field ({error}). Correct it.") from None
    return json.dumps(output, ensure_ascii=False)


def _field_value(cell: str, name: str, schema: Json, decimal_comma: bool) -> Any:
    """Read a cell in a spreadsheet's spelling as a value for the field of this name."""
    types = {
        alternative.get("type")
        for part in schemas_at(schema, name)
        for alternative in schema_alternatives(part, schema)
    }
    if not cell and "null" in types:
        return None
    if "boolean" in types and parse_boolean(cell) is not None:
        return parse_boolean(cell)
    if not types & {"number", "integer"}:
        return cell
    readings = [parse_number(cell, False), parse_number(cell, decimal_comma)]
    amounts = {reading[0] for reading in readings if reading}
    if len(amounts) > 1:
        raise AmbiguousEdit(f"{cell} could be two numbers. Write it without a mark for thousands.")
    return f"{amounts.pop():f}" if amounts else cell
