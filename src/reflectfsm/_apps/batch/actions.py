"""What can be done with a row that has had a run, and what follows. Everything here is pure.

A row has a record and at most one pending *action*. An action comes from one of four places:

- A person reviews the row: `decisions` and `terminal_reviews` make the action.
- The rules change: `action_for_new_rules`.
- The row changes in the input: `action_for_changed_row`.
- Another action ends: `next_action`.

`preparing` turns an action into a run, and `record_after` turns that run's record into the row's
new record. `RULES` is the one table that says how the kinds of action differ. No action leads to
more than one other, and a review or a change of rules never pays for a model unasked.
"""

import os
from collections.abc import Mapping
from enum import Enum, auto
from typing import Final, Literal, NamedTuple

from .records import (
    DOUBT,
    PREVIOUS_TEXT,
    VOTES,
    Approval,
    RowRecord,
    is_accepted,
    is_rejected,
    usage_cells,
    usage_of,
)

ActionKind = Literal["review", "recheck", "revise", "redo", "renew", "mend"]
"""The kinds of action, by the names that progress files and run ids store."""

REPAIR: Final = "mend"

_BETWEEN_TEXTS = "\n\n---\n\n"


class When(Enum):
    """The condition under which one action is followed by another."""

    NEVER = auto()
    HAS_NOTE = auto()
    NOT_APPROVED = auto()


class Rule(NamedTuple):
    """How one kind of action treats its row."""

    calls_model: bool
    """An action that calls no model runs whatever the limit and budget, and keeps the votes."""
    when: When = When.NEVER
    then: ActionKind | None = None
    """The action that follows if the condition `when` holds."""
    is_offer: bool = False
    """An offer waits for the next run of the command, so that a person can decline it."""
    keeps_notes: bool = True
    keeps_approvals: bool = False
    saves_previous_text: bool = False
    outlives_changed_input: bool = False
    """It stays pending when its row changes in the input, even without a person's text."""


RULES: Final[Mapping[ActionKind, Rule]] = {
    # Record a person's verdict or their own text. A note rejects the answer and asks for another.
    "review": Rule(calls_model=False, when=When.HAS_NOTE, then="revise"),
    # Judge the stored answer by today's rules.
    "recheck": Rule(calls_model=False, when=When.NOT_APPROVED, then=REPAIR, keeps_approvals=True),
    # Rewrite the answer as a note asks.
    "revise": Rule(calls_model=True, saves_previous_text=True),
    # Answer again from the start.
    "redo": Rule(
        calls_model=True, keeps_notes=False, saves_previous_text=True, outlives_changed_input=True
    ),
    # Answer a row that has changed in the input, following the notes that it has had.
    "renew": Rule(calls_model=True, outlives_changed_input=True),
    # Rewrite an answer that today's rules do not approve.
    REPAIR: Rule(calls_model=True, is_offer=True, keeps_approvals=True),
}


class Action(NamedTuple):
    """Something that is to be done with a row. It is stored as a JSON list, in this order."""

    kind: ActionKind
    before: RowRecord
    """The row's record when the action was made."""
    accept: bool = False
    """A review's verdict. In a stored recheck: `before` was approved under today's rules."""
    text: str | None = None
    """A person's own text."""
    note: str = ""
    by: str = ""
    """The reviewer. Only a decision from the terminal has one, and its note is only a reason."""
    run_suffix: str = ""
    """The end of its run's id, by which an interrupted action finds its trace again."""

    @property
    def rule(self) -> Rule:
        """The line of `RULES` for this action."""
        return RULES[self.kind]

    @property
    def is_repeat(self) -> bool:
        """Whether it repeats an earlier acceptance, only so that new checks can report on it."""
        return is_accepted(self.before) and self.text == self.before["text"]

    @property
    def asks_for_revision(self) -> bool:
        """Whether it carries a note that the model is to follow."""
        return bool(self.note) and not self.accept and not self.by

    @property
    def review_cell(self) -> str:
        """The text that stays in the column `review` until the action is done."""
        if self.kind == "revise":
            return self.note
        return "redo" if self.kind == "redo" else ""


def new_action(
    kind: ActionKind,
    before: RowRecord,
    *,
    accept: bool = False,
    text: str | None = None,
    note: str = "",
    by: str = "",
) -> Action:
    """Return an action with a random run suffix. The arguments are the fields of `Action`."""
    return Action(kind, before, accept, text, note, by, f"{kind}-{os.urandom(3).hex()}")


def repeat_acceptance(record: RowRecord) -> Action:
    """Return a review that accepts the same text again, for today's checks to report on."""
    return new_action("review", record, accept=True, text=record["text"])


def next_action(done: Action, record: RowRecord) -> Action | None:
    """Return the action that follows `done`, which has left the row with `record`."""
    rule = done.rule
    if rule.then is None:
        return None
    if rule.when is When.HAS_NOTE and done.asks_for_revision:
        return new_action(rule.then, done.before, note=done.note)
    if rule.when is When.NOT_APPROVED and record["status"] != "completed":
        return new_action(rule.then, record)
    return None


def action_for_new_rules(
    record: RowRecord, pending: Action | None, old_rules: str
) -> Action | None:
    """Return the action that takes the place of `pending` when the rules change, if one does.

    A person's decision stands, and the new checks only report on it. `old_rules` is the digest of
    the critic's rules under which the record was made.
    """
    if not record["text"] or is_rejected(record) or not _gives_way_to_new_rules(pending):
        return None
    if is_accepted(record):
        return repeat_acceptance(record)
    return new_action("recheck", remember_approval(record, old_rules))


def _gives_way_to_new_rules(pending: Action | None) -> bool:
    if pending is None or pending.rule.is_offer:
        return True
    # Any other recheck already knows the rules of the approval, and must not be told newer ones.
    return pending.kind == "recheck" and pending.accept


def action_for_changed_row(record: RowRecord, pending: Action | None) -> Action | None:
    """Return the action for a row that has changed in the input, or `None` to answer it as new.

    What a person wrote for the row outlives the change. Their verdict does not.
    """
    is_withdrawn = False
    if pending:
        if pending.text or (pending.note and not pending.by):
            return pending
        record = pending.before
        is_withdrawn = pending.kind in ("review", "redo") and not pending.accept
    if record.get("is_worded") and is_accepted(record) and not is_withdrawn:
        return repeat_acceptance(record)
    if pending and pending.rule.outlives_changed_input:
        return pending
    if record.get("notes") or record.get("own_texts") or record.get("is_worded"):
        return new_action("renew", record)
    return None


def remember_approval(record: RowRecord, rules: str) -> RowRecord:
    """Return the record with its answer among the `approvals`, if that answer is approved.

    `rules` is the digest of the rules that the critic judged it by.
    """
    if record["status"] != "completed":
        return record
    text = record["text"]
    others = [
        approval
        for approval in record.get("approvals", ())
        if approval["text"] != text or approval["rules"] != rules
    ]
    return record | {
        "approvals": [*others, Approval(text=text, rules=rules, run_id=record["run_id"])]
    }


def record_after(action: Action | None, new: RowRecord, *, is_approved: bool) -> RowRecord:
    """Return a row's record once an action is done.

    Args:
        action: The action, or `None` for the row's first run.
        new: The record of the action's own run.
        is_approved: Whether that run approved its answer.
    """
    if action is None:
        return new
    before = action.before
    record = new.copy()
    if new["text"] == before.get("text"):
        if action.kind == "redo" and before["stop_reason"] == "rejected":
            record = before.copy()  # A person has rejected this very text, and that stands.
        if not action.rule.calls_model and VOTES in before:
            record[VOTES] = before[VOTES]
        if not action.rule.calls_model and DOUBT in before and not is_approved:
            record[DOUBT] = before[DOUBT]
        if "fields" in before:  # A run that returns a rejected text has no typed output.
            record.setdefault("fields", before["fields"])
    if action.rule.keeps_approvals and "approvals" in before:
        record["approvals"] = before["approvals"]
    record["notes"] = list(before.get("notes", ())) if action.rule.keeps_notes else []
    if action.kind == "revise":
        record["notes"].append(action.note)
    total = usage_of(before) + usage_of(new)
    return record | earlier_texts(action.kind, before, new["text"]) | usage_cells(total)


def earlier_texts(kind: ActionKind, before: RowRecord, new_text: str) -> RowRecord:
    """Return what a row keeps of its earlier texts: the latest, and all that people wrote."""
    old_text = before.get("text", "")
    own_texts = list(before.get("own_texts", ()))
    is_by_reviewer = kind == "review"  # A person who edits their own text has not lost it.
    if before.get("is_worded") and not is_by_reviewer and old_text not in own_texts:
        own_texts.insert(0, old_text)
    kept: RowRecord = {}
    must_save = RULES[kind].saves_previous_text or (old_text in own_texts and not is_by_reviewer)
    if must_save and old_text and old_text != new_text:
        kept[PREVIOUS_TEXT] = _BETWEEN_TEXTS.join(dict.fromkeys([old_text, *own_texts]))
    elif before.get(PREVIOUS_TEXT):
        kept[PREVIOUS_TEXT] = before[PREVIOUS_TEXT]
    if own_texts:
        kept["own_texts"] = own_texts
    return kept


def needs_previous_text_column(action: Action) -> bool:
    """Return whether the action may leave its row with a `previous_text`."""
    may_replace_text = bool(action.review_cell or action.note)
    return may_replace_text or bool(earlier_texts(action.kind, action.before, ""))
