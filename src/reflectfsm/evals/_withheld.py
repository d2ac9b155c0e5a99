"""Tells whether an answer was withheld. An answer that reaches no user never counts as right."""

from .._kit import may_show
from ..machine import Outcome, Run


def is_withheld(run: Run, outcome: Outcome | None) -> bool:
    """Return whether the run kept a draft, and shows nothing or its `otherwise` text instead."""
    if outcome is None or outcome.kept is None:
        return False
    shown = outcome.shown or may_show(run, outcome)  # An old trace does not record it.
    return shown in ("nothing", "otherwise")
