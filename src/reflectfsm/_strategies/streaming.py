"""The strategy of `by_sentence=True`: each sentence is shown once the checks have passed it.

Nothing that was shown is taken back. At the first sentence that fails, the call is cancelled, and
the pass judges the text up to that sentence. The next draft starts with the text that was shown,
and the model is asked to continue from there.

`Gate` decides, while a reply arrives, which text to check and to show. `Streaming` is the strategy.
"""

import re
from dataclasses import dataclass

from .._machine.effects import CallModel, Remove, RunCheck
from .._machine.events import Replied, Streamed
from .._machine.judging import arguments_for
from .._machine.run import Draft, Run
from .._machine.states import EarlyStop
from .._support.types import evolve
from .._text import continuation
from .._text.reasoning import visible
from . import planning, prompts
from .replies import read_answer
from .rewriting import Rewriting


class Streaming(Rewriting):
    """Extends the text that was shown until it is complete and passes every check."""

    def ask_for_draft(self, run: Run) -> CallModel | Remove:
        feedback = run.drafts[-1].feedback if run.drafts else ""
        messages = prompts.continuation_messages(
            run, _shown_of_drafts(run), planning.clipped(feedback, planning.MAX_FEEDBACK)
        )
        request = prompts.request_for_answer(run, tuple(messages))
        return CallModel("drafter", len(run.drafts) + 1, request, escalated=self._escalates(run))

    def draft_from(self, run: Run, call: CallModel, event: Replied) -> Draft:
        answer = read_answer(event.reply, call.request, run.spec)
        shown = event.streamed.shown if event.streamed else shown_so_far(run)
        if not answer.usable:  # what was shown stays the answer so far
            return Draft(shown, "cut_off", shown=shown) if shown else evolve(answer, shown="")
        reply = _visible(call, event.reply.text)
        text = continuation.join(shown_so_far(run), _separator(run), reply)
        if not text.startswith(shown):  # later words changed how the shown ones are split
            return Draft(shown, "cut_off", shown=shown)
        if event.streamed and event.streamed.cancelled_at is not None:
            return Draft(text[: event.streamed.cancelled_at], shown=shown, cancelled=True)
        if not text.strip():
            return Draft("", "empty", shown="")
        return Draft(text, answer.flaw, shown=shown)

    def judge_now(self, run: Run, draft: Draft) -> Draft | None:
        if draft.cancelled and not draft.reasons:  # a check failed it once, and passes it now
            return evolve(draft, flaw="cut_off")
        return super().judge_now(run, draft)

    def kept(self, run: Run) -> int:
        """Each draft starts with all that was shown of the one before it."""
        return max((i for i, draft in enumerate(run.drafts) if draft.usable), default=0)

    def stop_reason(self, run: Run) -> EarlyStop | None:
        return None


@dataclass(frozen=True)
class Gate:
    """Where one reply stands while it arrives.

    Attributes:
        run: The run, which is waiting for `call`.
        call: The call whose reply this is.
        shown: All the text that the reader has been given, in earlier passes too.
        received: The reply so far.
    """

    run: Run
    call: CallModel
    shown: str
    received: str = ""

    def prefixes_to_check(self) -> list[str]:
        """Return the text up to each new point from which a continuation could start."""
        reply = _visible(self.call, self.received)
        prefixes = continuation.prefixes(shown_so_far(self.run), _separator(self.run), reply)
        longer = [prefix for prefix in prefixes if len(prefix) > len(self.shown)]
        return [prefix for prefix in longer if prefix.startswith(self.shown)]

    def checks_of(self, prefix: str) -> list[RunCheck]:
        """Return the checks that must all pass before this text is shown."""
        checks = enumerate(self.run.spec.checks)
        return [RunCheck(i, prefix, given=arguments_for(self.run, check)) for i, check in checks]

    def report(self, event: Replied, failed: str | None) -> Replied:
        """Return the call's event, with what was shown and the text, if any, that failed."""
        reply = event.reply
        if reply.tool_calls:  # its round records the text that is shown, and drops any other
            has_grown = self.shown != shown_so_far(self.run)
            reply = evolve(reply, text=self.shown if has_grown else "")
        streamed = Streamed(self.shown, None if failed is None else len(failed))
        return evolve(event, reply=reply, streamed=streamed)


def shown_so_far(run: Run) -> str:
    """Return the text that the reader had been given when the present call began."""
    beside_calls = [round_.reply.text for round_ in run.rounds if round_.reply.text]
    return beside_calls[-1] if beside_calls else _shown_of_drafts(run)


def _shown_of_drafts(run: Run) -> str:
    return (run.drafts[-1].shown or "") if run.drafts else ""


def _visible(call: CallModel, received: str) -> str:
    """Return a reply without the reasoning that it begins with."""
    return visible("", received, call.request.messages)[1]


def _separator(run: Run) -> str:
    """Return the whitespace between the text that was shown and the present call's reply."""
    shown = shown_so_far(run)
    if run.drafts and run.drafts[-1].text.startswith(shown):
        # The sentence that failed may have begun a paragraph or an item, and so does the new one.
        space = re.match(r"\s*(?=\S)", run.drafts[-1].text[len(shown) :])
        if space:
            return space[0]
    return " "
