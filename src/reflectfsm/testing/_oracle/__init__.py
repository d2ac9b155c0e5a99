"""The oracle: a second, independent statement of what a run must do.

`verify` invents events, such as a model's reply or a check's result. The real machine gets the
event itself, and has to parse it. The oracle gets only the event's `Meaning`, such as "a cut-off
draft" or "an approval with a score of 0", which is known because the event was invented.

`begin` returns the `ExpectedRun` for a spec, and `after` returns the one that follows an event.
After every step, `verify` compares the real run with it. The oracle never looks at the real run and
imports nothing from the rest of the library, so it cannot inherit a fault from the machine. That is
also why a spec has the type `Any` here.

- `drafts` holds what is known about one event and about one draft.
- `run` holds what is known about a run, and what follows from it.
- `transitions` says how each event changes the run.
- `calls` says what must happen to a tool call.
- `ranking` says which draft is the best, and `votes` does so for `Agreement`.
- `outcome` says what a finished run reports.
"""

from .calls import TOOL_NAME, is_read_only, stages
from .drafts import ExpectedDraft, Meaning, with_sentences
from .outcome import shown, status
from .ranking import first_strong_vote, is_cautious
from .run import LONG, VERY_LONG, ExpectedRun
from .transitions import after, begin

__all__ = [
    "LONG",
    "TOOL_NAME",
    "VERY_LONG",
    "ExpectedDraft",
    "ExpectedRun",
    "Meaning",
    "after",
    "begin",
    "first_strong_vote",
    "is_cautious",
    "is_read_only",
    "shown",
    "stages",
    "status",
    "with_sentences",
]
