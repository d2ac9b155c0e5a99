"""The five states of a run, and the reasons for which it can stop."""

from enum import StrEnum
from typing import Literal


class State(StrEnum):
    """A state of the machine. `table.py` explains each of them."""

    DRAFT = "Draft"
    EVALUATE = "Evaluate"
    IMPROVE = "Improve"
    PARSE_ERROR = "ParseError"
    DONE = "Done"


StopReason = Literal[
    "error", "reflection_off", "approved", "max_iterations", "parse_error", "budget",
    "no_passage", "unsupported", "tool_calls", "accepted", "rejected", "awaiting_approval",
]  # fmt: skip

EarlyStop = Literal["accepted", "rejected", "no_passage", "unsupported"]
"""The reasons for which a strategy can stop a run. `table.py` has a guard for each."""
