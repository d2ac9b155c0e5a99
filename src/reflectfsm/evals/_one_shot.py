"""What a run would have given, and spent, without reflection."""

from collections.abc import Sequence
from typing import NamedTuple

from .._machine.run import Draft
from .._machine.values import Usage
from .._trace.trace import Trace


class OneShot(NamedTuple):
    draft: Draft
    """With the fixes, which cost nothing. It is empty if the run has no draft."""
    usage: Usage
    seconds: float


def one_shot(trace: Trace, drafts: Sequence[Draft]) -> OneShot:
    """A supplied draft is free. If a person sent it back, the one shot is its first rewrite."""
    spec, steps = trace.spec, [step for step in trace.steps if not step.is_early]
    written = (n for n, step in enumerate(steps, 1) if step.draft and not step.set_aside)
    steps = steps[: next(written, None) if spec.draft is None or spec.feedback else 0]
    *_, draft = Draft(""), *drafts[: 2 if spec.feedback else 1]
    return OneShot(draft, sum((s.usage for s in steps), Usage()), sum(s.seconds for s in steps))
