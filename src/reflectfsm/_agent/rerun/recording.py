"""Decides which answers of one stored run still apply when its rules have changed.

The drafter's replies are used in their order, even if the request is now worded differently: they
are the drafts that the new rules are to be tried on. A reply that replaces passages needs the text
that it was written for, and one that follows a tool call needs that call to have ended as it did.
A judgement is used only for what it judged.
"""

from collections import deque
from collections.abc import Iterator

from ..._machine.effects import (
    AskCritic,
    AskPerson,
    CallModel,
    CheckCall,
    Effect,
    RunCheck,
    RunTools,
)
from ..._machine.events import (
    CallEnded,
    CallStarted,
    Decided,
    Expired,
    Failed,
    Replied,
)
from ..._machine.run import CallResult, Round, Run
from ..._machine.spec import Spec
from ..._machine.values import Request, ToolCall
from ..._runners.ops import attempt
from ..._runners.perform import Performer
from ..._runners.recorder import Performed
from ..._strategies.replies import read_answer
from ..._support.plain import dumps
from ..._support.text import digest
from ..._support.types import evolve
from ..._trace.recall import recall
from ..._trace.trace import Step, Trace
from ..._user.tool import as_text, parse_arguments
from ..replaying import Answer, NotRecorded, as_performed


def rounds_of(run: Run) -> tuple[Round, ...]:
    """Return the tool rounds of all drafts. A rerun has the stored run's, in the same order."""
    return (*run.earlier_rounds, *run.rounds)


def succeeded(result: CallResult) -> bool:
    """Return whether the model was given the tool's result, and not an error."""
    return result.outcome in ("ok", "reused")


def changed_results(old: Run, new: Run) -> Iterator[CallResult]:
    """Yield the rerun's result of each call that had another outcome, or none, when stored."""
    for before, after in zip(rounds_of(old), rounds_of(new), strict=False):
        had_succeeded = {result.call.id: succeeded(result) for result in before.results}
        results = {result.call.id: result for result in after.results}
        for old_call, call in zip(before.reply.tool_calls, after.reply.tool_calls, strict=True):
            result = results.get(call.id)
            if result and succeeded(result) != had_succeeded.get(old_call.id):
                yield result


class StoredRun:
    """The `Recording` of a rerun.

    Args:
        trace: The stored run.
        performer: Holds the agent's current functions and tools.
        lacks_class: The class of its typed output is unknown, so that only the trace can say
            whether the validators accept a draft.
        lacks_critic: It is a recheck, in which a function stood in for the critic model.
    """

    def __init__(
        self, trace: Trace, performer: Performer, *, lacks_class: bool, lacks_critic: bool
    ) -> None:
        self._performer = performer
        self._old = recall(trace)
        self._lacks_class = lacks_class
        self._lacks_critic = lacks_critic
        self._steps = trace.standing
        self._payers = {step.paid_by for step in self._steps if step.paid_by}
        self._used: set[int] = set()
        faults = (step.event.fault for step in trace.steps if isinstance(step.event, Failed))
        self._was_not_saved = any(fault.kind == "trace_not_saved" for fault in faults)
        self._drafter_steps = deque(_drafter_steps(self._steps))
        self._judgements = [s for s in self._steps if isinstance(s.effect, CallModel) and s.judges]
        self._steps_of_round: list[list[Step]] = []
        for step in self._steps:
            if step.round and step.writes:
                self._steps_of_round.append([])
            elif self._steps_of_round:
                self._steps_of_round[-1].append(step)

    def answer(self, run: Run) -> Answer | None:
        match run.effect:
            case CallModel(role="drafter") as call:
                return self._draft(run, call)
            case CallModel() as call if call.about_calls:
                return self._verdict_on_calls(run, call)
            case CallModel() as call:
                return self._judgement(run, call)
            case RunTools() as effect:
                return self._tool_event(run, effect)
            case AskPerson() as question:
                return self._decision(run, question)
        assert run.effect is not None
        return self._answer_of_code(run, run.effect)

    def settle(self, effect: Effect, current: Performed) -> Performed:
        return current

    # Models

    def _draft(self, run: Run, call: CallModel) -> Answer:
        wanted = f"draft {call.draft}" if call.draft == 1 else f"a rewrite for draft {call.draft}"
        self._require_same_call_outcomes(run)
        if not self._drafter_steps:
            raise NotRecorded(wanted)
        step = self._drafter_steps[0]
        assert isinstance(step.effect, CallModel)
        if self._was_cancelled_in_vain(run):
            raise NotRecorded(f"the rest of draft {len(run.drafts)}")
        if step.round and (not call.request.tools or call.request.forbid_tools):
            raise NotRecorded("a reply without a tool call")
        if step.effect.escalated != call.escalated:
            raise NotRecorded(f"draft {call.draft} from another model")
        if not self._fits(run, call, step.effect):
            raise NotRecorded(f"another kind of rewrite for draft {call.draft}")
        self._drafter_steps.popleft()
        if call.splices or step.effect.splices:
            call = evolve(call, rewrite=step.effect.rewrite)
        return _reply_to(call, _with_draft_as_read(step, run.spec))

    def _was_cancelled_in_vain(self, run: Run) -> bool:
        """Return whether a stream was cancelled at a sentence that would pass now."""
        if not (run.drafts and run.drafts[-1].cancelled):
            return False
        return bool(self._old.drafts[len(run.drafts) - 1].reasons) and not run.drafts[-1].reasons

    def _fits(self, run: Run, call: CallModel, recorded: CallModel) -> bool:
        """Return whether the reply to the recorded call can be read as the draft that is due."""
        if not (call.splices or recorded.splices):
            return True
        if not recorded.splices:
            return run.spec.rewrite in ("auto", self._old.spec.rewrite)
        assert recorded.rewrite is not None
        base = recorded.rewrite.base - 1
        is_same_text = (
            base < len(run.drafts) and run.drafts[base].text == self._old.drafts[base].text
        )
        is_same_policy = run.spec.rewrite == self._old.spec.rewrite
        return is_same_text and not run.spec.agreement and (call.splices or is_same_policy)

    def _judgement(self, run: Run, call: CallModel) -> Answer:
        """Return the critic's verdict on the latest draft, or the reply to a check's question."""
        about = digest(run.drafts[-1].text)
        wanted = f"a verdict on draft {call.draft}"
        if call.role == "check":
            assert call.check is not None
            wanted += f" from the model of {run.spec.checks[call.check].name}"
        elif changed := _changed_standard(self._old.spec, run.spec):
            raise NotRecorded(f"{wanted} under the new {changed}")
        for step in self._judgements:
            assert isinstance(step.effect, CallModel)
            if (step.effect.role, step.about) != (call.role, about):
                continue
            if call.role == "critic" or _question(step.effect.request) == _question(call.request):
                self._judgements.remove(step)
                return _reply_to(call, step)
        raise NotRecorded(wanted)

    # Tools

    def _require_same_call_outcomes(self, run: Run) -> None:
        """Raise if the model would now be told something else about one of its calls."""
        result = next(changed_results(self._old, run), None)
        if result:
            what = "the refusal" if result.outcome == "refused" else "a new result"
            raise NotRecorded(f"the model's reply to {what} of its call of {result.call.name}")

    def _objection_to(self, call: ToolCall) -> Exception | None:
        """Return why today's tool would not take a call's arguments, or `None` if it would."""
        tool = self._performer.tools[call.name]
        return attempt(lambda: parse_arguments(tool, call.arguments, self._performer.context))[1]

    def _recorded(self, run: Run, call: ToolCall) -> tuple[Round, ToolCall, list[Step]]:
        """Return the stored round and call that match an open call, and that round's steps."""
        index = len(rounds_of(run)) - 1
        if index >= len(self._steps_of_round):
            raise NotRecorded(f"the result of {call.name}")
        old = rounds_of(self._old)[index]
        position = run.rounds[-1].reply.tool_calls.index(call)  # The ids may differ.
        return old, old.reply.tool_calls[position], self._steps_of_round[index]

    def _tool_event(self, run: Run, effect: RunTools) -> Answer:
        """Return the start or the end of a call whose result is on record."""
        calls = (*effect.started, *effect.calls)
        offered = self._performer.tools
        for call in calls:
            old, old_call, steps = self._recorded(run, call)
            result = next((r for r in old.results if r.call.id == old_call.id), None)
            if result is None or (succeeded(result) and call.name not in offered):
                continue
            objection = self._objection_to(call) if call.name in offered else None
            would_run = call.name in offered and not (objection or self._was_not_saved)
            if result.outcome == "refused" and (would_run or old_call.id not in old.started):
                continue  # It would run now, and nobody knows with what result.
            if call not in effect.started:
                return Answer(Performed(CallStarted(call.id)))
            if objection and succeeded(result):
                return Answer(Performed(CallEnded(call.id, as_text(None, objection), "refused")))
            outcome = "ok" if result.outcome == "reused" else result.outcome
            return Answer(Performed(CallEnded(call.id, result.text, outcome)))
        for step in steps[-1:]:
            if isinstance(step.effect, RunTools) and isinstance(step.event, Expired | Failed):
                return Answer(as_performed(step))
        raise NotRecorded(f"the result of {calls[0].name}")

    def _verdict_on_calls(self, run: Run, call: CallModel) -> Answer:
        calls = [one for one in run.rounds[-1].reply.tool_calls if one.id in call.about_calls]
        old = self._old.spec
        old_ids = tuple(self._recorded(run, one)[1].id for one in calls)
        is_same_standard = old.instructions == run.spec.instructions and all(
            old.rules_of(one.name).criteria == run.spec.rules_of(one.name).criteria for one in calls
        )
        for step in self._recorded(run, calls[0])[2]:
            is_about_them = (
                isinstance(step.effect, CallModel) and step.effect.about_calls == old_ids
            )
            if is_about_them and is_same_standard:
                return _reply_to(call, step)
        raise NotRecorded(f"a verdict on the call of {calls[0].name}")

    def _decision(self, run: Run, question: AskPerson) -> Answer | None:
        """Return what a person decided about these calls. Without that, the run pauses."""
        decisions = {}
        for call in question.calls:
            _, old_call, steps = self._recorded(run, call)
            events = [step.event for step in steps if isinstance(step.event, Decided)]
            if not events or old_call.id not in events[0].decisions:
                return None
            decisions[call.id] = events[0].decisions[old_call.id]
        return Answer(Performed(evolve(events[0], decisions=decisions)))

    # The user's code

    def _answer_of_code(self, run: Run, effect: Effect) -> Answer | None:
        """Return the stored answer of a function that cannot be called again, or else `None`."""
        name = _function_of(run.spec, effect)
        about_it = [step for step in self._steps if _subject_of(step.effect) == _subject_of(effect)]
        in_its_place = [
            step
            for step in about_it
            if _function_of(self._old.spec, step.effect) == name
            and _position_of(step.effect) == _position_of(effect)
        ]
        last = self._steps[-1]
        if last in in_its_place and isinstance(last.event, Expired) and not self._drafter_steps:
            return Answer(as_performed(last))  # The time ran out here.
        is_critic = isinstance(effect, AskCritic)
        is_validation = isinstance(effect, RunCheck) and effect.index == 0
        if (is_critic and self._lacks_critic) or (is_validation and self._lacks_class):
            usable = in_its_place
        else:
            # A name does not identify a function: all lambdas share one, and a critic has none.
            paid_by = self._performer.fingerprint_of(effect) if self._payers else ""
            if paid_by not in self._payers:
                return None
            usable = [step for step in (*in_its_place, *about_it) if step.paid_by == paid_by]
            if in_its_place and not usable:  # It answered this one for free.
                return None
        if is_critic and (changed := _changed_standard(self._old.spec, run.spec)):
            raise NotRecorded(f"the answer of {name} under the new {changed}")
        if not usable:
            raise NotRecorded(f"the answer of {name} for a new text")
        # A vote may have asked about one text several times, and got different answers.
        step = next((step for step in usable if id(step) not in self._used), usable[0])
        self._used.add(id(step))
        return Answer(as_performed(step))


def _reply_to(call: CallModel, step: Step) -> Answer:
    """Return a stored reply with its own request, so that it is read and charged as it was."""
    assert isinstance(step.effect, CallModel)
    return Answer(as_performed(step), evolve(call, request=step.effect.request))


def _with_draft_as_read(step: Step, spec: Spec) -> Step:
    """Return the step with its draft as the reply, if its release read that reply differently.

    The first release asked for a rewrite between tags, for example, and took them off.
    """
    assert isinstance(step.effect, CallModel)
    draft = step.draft
    is_whole_text = not (step.effect.splices or spec.by_sentence)
    if not (isinstance(step.event, Replied) and is_whole_text and draft) or draft.flaw:
        return step
    if read_answer(step.event.reply, step.effect.request, spec).text == draft.raw:
        return step
    return evolve(step, event=evolve(step.event, reply=evolve(step.event.reply, text=draft.raw)))


def _drafter_steps(steps: list[Step]) -> list[Step]:
    """Return the drafter's replies in their turn, and then those that a vote did not need."""
    due = {}
    early = {}
    for position, step in enumerate(steps):
        if isinstance(step.effect, CallModel) and step.effect.role == "drafter":
            if step.is_early:
                early[step.effect.draft] = step
            else:
                due[position] = step
                early.pop(step.effect.draft, None)
    return [*due.values(), *(early[number] for number in sorted(early))]


def _changed_standard(old: Spec, new: Spec) -> str | None:
    """Return which of the things that a critic judges by has changed, if any has."""
    if old.instructions != new.instructions:
        return "instructions"
    if (old.criteria.split(), old.named_criteria) != (new.criteria.split(), new.named_criteria):
        return "criteria"
    return None


def _question(request: Request) -> str:
    """Return what a check asks about, without its standing orders or a note on a bad reply."""
    return dumps([message for message in request.messages if message["role"] == "user"][:1])


def _function_of(spec: Spec, effect: Effect) -> str:
    """Return the name of the user's function that an effect calls."""
    match effect:
        case RunCheck():
            return f"the check {spec.checks[effect.index].name}"
        case AskCritic():
            return "the critic"
        case CheckCall(kind="own"):
            return f"the check {spec.rules_of(effect.call.name).checks[effect.index].name}"
    return f"{effect.type} {getattr(effect, 'kind', '')} {getattr(effect, 'index', '')}"


def _subject_of(effect: Effect) -> object:
    if isinstance(effect, CheckCall):
        return effect.call.name, effect.call.arguments
    return getattr(effect, "text", None)


def _position_of(effect: Effect) -> int | None:
    return getattr(effect, "index", None)
