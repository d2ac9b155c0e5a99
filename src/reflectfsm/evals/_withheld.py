"""An answer that reaches no user is never counted as right."""

from .._machine.outcome import Outcome
from .._machine.run import Draft, Run
from .._strategies.choice import may_show
from .._support.types import evolve


def is_withheld(run: Run, ended: Outcome | None) -> bool:
    """Whether the run kept a draft, and shows nothing or its `otherwise` text instead."""
    if ended is None or ended.kept is None:
        return False
    return (ended.shown or may_show(run, ended)) in ("nothing", "otherwise")


def would_be_withheld(run: Run, kept: Draft) -> bool:
    """Whether the run would have withheld this draft, had it stopped there."""
    ended = Outcome("max_iterations", "completed" if kept.approved else "partial", 0)
    return is_withheld(evolve(run, drafts=(kept,)), ended)
