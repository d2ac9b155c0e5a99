"""Properties of the pure table of what can be done with a row, and what follows."""

import json
from copy import deepcopy
from typing import get_args

from hypothesis import given, settings
from hypothesis import strategies as st

from reflectfsm._apps.batch.actions import (
    RULES,
    Action,
    ActionKind,
    action_for_changed_row,
    action_for_new_rules,
    needs_previous_text_column,
    new_action,
    next_action,
    record_after,
)
from reflectfsm._support.plain import dumps

EVENTS = ["ok", "no", "note", "redo", "edit", "new rules", "changed input"]
# Each step is an event, whether the next run is approved, and whether the model repeats itself.
HISTORIES = st.lists(st.tuples(st.sampled_from(EVENTS), st.booleans(), st.booleans()), max_size=12)


def run_record(text, is_approved, **more):
    status, reason = ("completed", "approved") if is_approved else ("partial", "max_iterations")
    return {"text": text, "status": status, "stop_reason": reason, "run_id": "r", **more}


def action_for(event, record, step):
    match event:
        case "ok" | "no":
            return new_action("review", record, accept=event == "ok")
        case "note":
            return new_action("review", record, note=f"note {step}")
        case "edit":
            return new_action("review", record, accept=True, text=f"<own {step}>")
        case "redo":
            return new_action("redo", record)
        case "new rules":
            return action_for_new_rules(record, None, f"rules {step}")
    return action_for_changed_row(record, None)


def perform(action, step, is_approved, repeats):
    """Return the record of a run as the library would make it."""
    before = action.before
    if action.kind == "review":
        is_own = action.text not in (None, before["text"]) or before.get("is_worded", False)
        reason = "accepted" if action.accept else "rejected"
        text = action.text or before["text"]
        return run_record(text, action.accept, stop_reason=reason, is_worded=is_own)
    if action.kind == "recheck":
        return run_record(before["text"], is_approved)
    return run_record(before["text"] if repeats else f"<model {step}>", is_approved, calls=1)


def test_the_table_has_a_rule_for_every_kind_and_no_cycle():
    assert set(RULES) == set(get_args(ActionKind))
    assert [RULES[rule.then].then for rule in RULES.values() if rule.then] == [None, None]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(HISTORIES)
def test_no_history_loses_a_text_a_note_or_a_cost_or_pays_unasked(history):
    record = run_record("<first>", True, calls=1)
    calls = 1
    notes = []
    own_texts = set()
    for step, (event, is_approved, repeats) in enumerate(history):
        action = action_for(event, record, step)
        if event == "changed input" and action is None:
            assert (own_texts, notes) == (set(), [])
        if event == "edit":
            own_texts.discard(record["text"])  # The person has replaced it themselves.
            own_texts.add(action.text)
        if event == "note":
            notes.append(action.note)
        if event == "redo":
            notes = []
        has_column = action is not None and needs_previous_text_column(action)
        while action:
            assert Action(*json.loads(dumps(action))) == action
            if action.rule.calls_model:
                assert event in ("note", "redo", "changed input") or action.rule.is_offer
                calls += 1
            untouched = deepcopy(action)
            new = perform(action, step, is_approved, repeats)
            record = record_after(action, new, is_approved=new["status"] == "completed")
            assert action == untouched
            assert has_column or "previous_text" not in record
            action = next_action(action, record)
        shown = record["text"] + record.get("previous_text", "")
        assert [text for text in own_texts if text not in shown] == []
        assert (record["calls"], record.get("notes", [])) == (calls, notes)


@given(st.sampled_from(list(RULES)), st.booleans())
def test_only_a_failed_recheck_is_offered_a_rewrite(kind, is_approved):
    record = run_record("text", is_approved)
    following = next_action(new_action(kind, record), record)
    expected = "mend" if kind == "recheck" and not is_approved else None
    assert (following and following.kind) == expected
