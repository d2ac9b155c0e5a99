"""Works out what a run would have answered, and spent, without reflection."""

from collections.abc import Sequence
from typing import NamedTuple

from .. import Trace, Usage
from .._kit import Step
from ..machine import Draft


class OneShot(NamedTuple):
    """A run's first answer, and what it took to get it."""

    draft: Draft
    """The draft after the fixes, which cost nothing. It is empty if the run has no draft."""
    usage: Usage
    seconds: float

    @property
    def is_let_through(self) -> bool:
        """Return whether a user would get the draft. Without reflection, no judge can stop it."""
        return bool(self.draft.text)


def one_shot(trace: Trace, drafts: Sequence[Draft]) -> OneShot:
    """Return the first answer of a run.

    A supplied draft is free. If a person sent it back, the first answer is its first rewrite.
    """
    spec = trace.spec
    first_drafts = drafts[:2] if spec.feedback else drafts[:1]
    draft = first_drafts[-1] if first_drafts else Draft("")
    is_free = spec.draft is not None and not spec.feedback
    steps = [] if is_free else _steps_to_first_draft(trace)
    usage = sum((step.usage for step in steps), Usage())
    return OneShot(draft, usage, sum(step.seconds for step in steps))


def _steps_to_first_draft(trace: Trace) -> list[Step]:
    steps = []
    for step in trace.steps:
        if step.is_early:  # This reply is for a later draft.
            continue
        steps.append(step)
        if step.draft and not step.set_aside:
            break
    return steps
