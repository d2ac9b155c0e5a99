"""What is to be done with a row that has had a run: on a person's word, or under new rules."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from ..._agent.engine import Engine
from ..._agent.sequels import Decision, Sequel
from ..._runners.job import Job
from ..._support.errors import TraceError
from ..._support.text import digest
from ..._support.types import Json, evolve
from ..._trace.result import Result, replay
from ..._trace.trace import Trace
from ..._user.cells import fill_placeholders
from ..._user.criteria import combine_criteria
from ..tables.rows import InputRow
from .records import DOUBT, PREVIOUS, VOTES, record_of, usage_in

Kind = Literal["review", "recheck", "revise", "redo", "renew", "mend"]
"""To renew is to answer a changed row anew, under the notes that it has had."""
NEED_NO_CALL: tuple[Kind, ...] = ("review", "recheck")


class Order(NamedTuple):
    kind: Kind
    before: Json
    """The row's record when the order was given."""
    accept: bool = False
    """In a recheck: the approval in `before` is known to be under today's rules."""
    text: str | None = None
    note: str = ""
    by: str = ""
    """Only a decision from the terminal has a name. Its note is a reason, and asks for nothing."""
    mark: str = ""
    """Ends its run's id, so that its trace is its progress."""

    @classmethod
    def of(cls, kind: Kind, before: Json, *decision: object) -> "Order":
        return cls(kind, before, *decision)._replace(mark=f"{kind}-{os.urandom(3).hex()}")  # type: ignore[arg-type]

    @property
    def is_repeat(self) -> bool:
        """Of a decision that has been taken in, for new checks to report on."""
        return self.before.get("stop_reason") == "accepted" and self.text == self.before["text"]

    @property
    def words(self) -> str:
        """What stays in the column `review` until it is done."""
        return {"revise": self.note, "redo": "redo"}.get(self.kind, "")


def under_new_rules(row: InputRow, record: Json, old_settings: Json) -> Order | None:
    """A person's decision stands, and the new checks only report on it."""
    if is_turned_down(record):
        return None
    if record["stop_reason"] == "accepted":
        return repeated_decision(record)
    return recheck(row, record, old_settings)


def is_turned_down(record: Json) -> bool:
    return bool(record["stop_reason"] == "rejected" or record.get("is_sent_back"))


def repeated_decision(record: Json) -> Order:
    return Order.of("review", record, True, record["text"])


def recheck(row: InputRow, record: Json, settings: Json) -> Order:
    """`settings` are those under which the record was made."""
    return Order.of("recheck", with_approval(row, record, settings))


def with_approval(row: InputRow, record: Json, settings: Json) -> Json:
    """Add an approved answer to the record's `approvals`, so that it outlives a change of rules."""
    if record["status"] != "completed":
        return record
    text, rules = record["text"], _critics_rules(row, settings)
    others = [a for a in record.get("approvals", ()) if (a["text"], a["rules"]) != (text, rules)]
    approval = {"text": text, "rules": rules, "run_id": record["run_id"]}
    return record | {"approvals": [*others, approval]}


def approvals_in_force(row: InputRow, record: Json, settings: Json) -> list[Json]:
    rules = _critics_rules(row, settings)
    return [approval for approval in record.get("approvals", ()) if approval["rules"] == rules]


def _critics_rules(row: InputRow, settings: Json) -> str:
    criteria = fill_placeholders(str(settings.get("criteria") or ""), row.context)
    return digest(f"{settings.get('critic', 'model')} {settings.get('threshold')} {criteria}")


def carried_over(record: Json, pending: Order | None) -> Order | None:
    """A person's words for a row outlive a change of it in the input. Their verdict does not."""
    if pending and (pending.text or (pending.note and not pending.by)):
        return pending
    record = pending.before if pending else record
    is_withdrawn = pending and pending.kind in ("review", "redo") and not pending.accept
    if record.get("is_worded") and record["stop_reason"] == "accepted" and not is_withdrawn:
        return Order.of("review", record, True, record["text"])
    if pending and pending.kind in ("renew", "redo"):
        return pending
    has_writing = record.get("notes") or record.get("own_texts") or record.get("is_worded")
    return Order.of("renew", record) if has_writing else None


def following(order: Order, record: Json) -> Order | None:
    """A note first rejects the answer, and a row that fails new rules is offered for rewriting."""
    if order.kind == "review" and order.note and not order.accept and not order.by:
        return Order.of("revise", order.before, False, None, order.note)
    is_failing = order.kind == "recheck" and record["status"] != "completed"
    return Order.of("mend", record) if is_failing else None


def begin(engine: Engine, row: InputRow, run_id: str, notes: Sequence[str] = ()) -> Job:
    options: Json = {"context": row.context, "metadata": {"id": row.id}, "draft": row.draft}
    options["criteria"] = combine_criteria(*notes) or None
    return engine.begin(row.prompt, options | {"sources": row.sources}, run_id)


def job_for(engine: Engine, row: InputRow, order: Order | None, run_id: str, traces: Path) -> Job:
    if order is None or order.kind == "redo":
        return begin(engine, row, run_id)
    # A vote begins afresh, or the old answer would count once more, and its rivals not at all.
    if order.kind == "renew" or (order.kind == "mend" and engine.agreement):
        return begin(engine, row, run_id, order.before.get("notes", ()))
    old = earlier_run(engine, row, order.before, traces)
    sequel = Sequel(engine, old, row.context, run_id=run_id)
    match order.kind:
        case "review":
            by = old.spec.review.by if old.spec.review and order.is_repeat else order.by
            return sequel.review(Decision(order.accept, order.text, order.note, by))
        case "revise":
            return sequel.revision(order.note)
    return sequel.repair()


def earlier_run(engine: Engine, row: InputRow, record: Json, traces: Path) -> Trace:
    """The run that gave this answer, with today's task. Without its trace, the answer alone."""
    today = begin(replace(engine, trace_dir=None), row, "").recorder.trace

    def with_todays_task(trace: Trace) -> Trace:
        notes = (note for note in record.get("notes", ()) if note not in trace.spec.feedback)
        task = {"prompt": today.spec.prompt, "sources": today.spec.sources}
        criteria = combine_criteria(today.spec.named_criteria or today.spec.criteria, *notes)
        wishes: Json = {"criteria": "", "named_criteria": {}}
        wishes["criteria" if isinstance(criteria, str) else "named_criteria"] = criteria
        return evolve(trace, spec=evolve(trace.spec, **task, **wishes), metadata=today.metadata)

    with suppress(TraceError):
        trace = Trace.load(traces / f"{record.get('run_id')}.jsonl")
        if replay(trace).text == record["text"]:
            return with_todays_task(trace)
    answer = {"draft": record.get("text") or None, "made_from": row.draft or ""}
    spec = evolve(today.spec, run_id=record.get("run_id") or "", **answer)
    return with_todays_task(evolve(today, spec=spec, opening=()))


def earlier_texts(kind: Kind, before: Json, new_text: str) -> Json:
    """Return what a row keeps of its earlier texts: the latest, and all that people wrote."""
    own_texts = list(before.get("own_texts", ()))
    old_text = before.get("text")
    if before.get("is_worded") and kind != "review" and old_text not in own_texts:
        own_texts.insert(0, old_text)
    previous = before.get(PREVIOUS)
    is_worth_keeping = kind in ("revise", "redo") or (kind != "review" and old_text in own_texts)
    if old_text and old_text != new_text and is_worth_keeping:
        previous = "\n\n---\n\n".join(dict.fromkeys([old_text, *own_texts]))
    kept = {PREVIOUS: previous, "own_texts": own_texts}
    return {name: value for name, value in kept.items() if value}


def record_after(order: Order | None, row: InputRow, result: Result[object]) -> Json:
    """With all that the row has cost, its notes, and the votes for an answer that is the same."""
    record = record_of(row, result)
    if order is None:
        return record
    is_same = record["text"] == order.before.get("text")
    if is_same and order.kind == "redo" and order.before["stop_reason"] == "rejected":
        record = dict(order.before)  # a person's word on this very text stands
    kept = [VOTES, *[DOUBT] * (not result.approved)] * (order.kind in NEED_NO_CALL)
    kept += ["fields"] * ("fields" not in record)  # a text that was sent back is no output
    as_before = {name: order.before[name] for name in kept if is_same and name in order.before}
    if order.kind in ("recheck", "mend") and "approvals" in order.before:
        record["approvals"] = order.before["approvals"]
    notes = [] if order.kind == "redo" else order.before.get("notes", [])
    record["notes"] = [*notes, order.note] if order.kind == "revise" else notes
    record |= earlier_texts(order.kind, order.before, record["text"])
    return record | as_before | vars(usage_in(order.before) + result.usage)
