"""The strategy of a run that records a person's decision. It has one pass, and asks no model."""

from .._machine.run import Draft, Run
from .._machine.states import EarlyStop
from .._machine.strategy import JudgeEvent
from .._machine.values import Fault
from .._support.types import evolve
from .rewriting import Rewriting


class Reviewing(Rewriting):
    """Approves the draft if the person accepts it. The checks only report what they find."""

    person_decides = True

    def judge_now(self, run: Run, draft: Draft) -> Draft | None:
        return None  # so that the decision is a step of the trace, whatever the checks said

    def hear_judge(self, run: Run, event: JudgeEvent) -> Draft | Fault:
        review = run.spec.review
        assert review is not None
        draft = run.drafts[-1]
        note = review.note
        if not (note or review.accepts):
            note = f"It was rejected by {review.by}."
        feedback = "\n".join(filter(None, [note, *draft.reasons]))
        return evolve(draft, approved=review.accepts, feedback=feedback)

    def stop_reason(self, run: Run) -> EarlyStop | None:
        assert run.spec.review is not None
        return "accepted" if run.spec.review.accepts else "rejected"
