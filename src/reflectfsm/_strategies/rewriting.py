"""The default strategy: the checks and a critic judge each draft, and the model rewrites it."""

from .._machine.effects import AskCritic, CallModel, Effect, Mode, Remove, Rewrite
from .._machine.events import Replied
from .._machine.run import Draft, Run, is_sound
from .._machine.states import EarlyStop
from .._machine.strategy import JudgeEvent, Tally
from .._machine.values import Fault, Request
from .._support.types import evolve
from . import critic, critic_prompts, fields, planning, prompts, ranking, removal, splicing
from .call_critic import CallCritic
from .replies import read_answer


class Rewriting(CallCritic):
    """Rewrites the best draft so far until it is approved. `Strategy` describes each method.

    A rewrite may replace the whole draft, or only the passages or fields at fault. A stronger model
    may take over, and code may remove a claim that the model could not repair.
    """

    drafts_are_independent = False
    person_decides = False

    def ask_for_draft(self, run: Run) -> CallModel | Remove:
        return removal.due(run) or self._call_drafter(run)

    def _call_drafter(self, run: Run) -> CallModel:
        rewrite = None
        if run.drafts:
            index = self.kept(run)
            rewrite = planning.plan(run, index, self._mode(run, run.drafts[index]))
        escalated = self._escalates(run)
        request = _request(run, rewrite)
        return CallModel(
            "drafter", len(run.drafts) + 1, request, rewrite=rewrite, escalated=escalated
        )

    def _escalates(self, run: Run) -> bool:
        """Return whether the stronger model writes the next draft."""
        spec = run.spec
        written = len(run.drafts) if spec.draft is None else len(run.drafts) - 1
        return spec.escalate_after is not None and written >= spec.escalate_after

    def _mode(self, run: Run, base: Draft) -> Mode:
        return planning.choose_mode(run.spec, base, run.drafts[-1])

    def draft_from(self, run: Run, call: CallModel, event: Replied) -> Draft:
        draft = read_answer(event.reply, call.request, run.spec)
        if not (call.rewrite and call.splices):
            return draft
        base = run.drafts[call.rewrite.base - 1]
        if draft.usable and call.rewrite.paths:
            draft = fields.read_fields(draft, base, call.rewrite.paths)
        elif draft.usable:
            draft = self._with_passages(run, base, call.rewrite, draft)
        if base.support:
            draft = evolve(draft, reworded=bool(base.doubts), removed=base.removed)
        return draft

    def _with_passages(self, run: Run, base: Draft, rewrite: Rewrite, answer: Draft) -> Draft:
        # Without a critic, nothing would notice that a condition or a limit is gone.
        may_delete = run.spec.critic != "none"
        edits, refused = splicing.read_passages(
            answer, base, rewrite.passages, may_delete=may_delete
        )
        if not edits:
            return Draft("", "fragment", refused=refused)
        return Draft(splicing.spliced(base.text, edits), refused=refused)

    def calls_at_once(self, run: Run) -> list[CallModel]:
        return []

    def early_call(self, run: Run, number: int) -> CallModel | None:
        return None

    def judge_now(self, run: Run, draft: Draft) -> Draft | None:
        passes_checks = is_sound(run.spec, draft)
        if passes_checks and run.spec.critic != "none":
            return None
        return evolve(draft, approved=passes_checks)

    def ask_judge(self, run: Run) -> Effect:
        if run.spec.critic == "function":
            task = critic_prompts.task_with_criteria(run.spec)
            return AskCritic(task, run.drafts[-1].text, sources=run.spec.sources)
        return CallModel("critic", len(run.drafts), critic_prompts.critic_request(run))

    def hear_judge(self, run: Run, event: JudgeEvent) -> Draft | Fault:
        return critic.judged_draft(run, event)

    def trimmed(self, run: Run, draft: Draft) -> Draft | None:
        return None

    def kept(self, run: Run) -> int:
        return ranking.best(run)

    def has_approval(self, run: Run) -> bool:
        return any(draft.approved for draft in run.drafts)

    def stop_reason(self, run: Run) -> EarlyStop | None:
        return "unsupported" if removal.is_hopeless(run) else None

    def extra_effects(self, run: Run) -> int:
        return 0

    def tally(self, run: Run) -> Tally:
        return Tally({}, [])


def _request(run: Run, rewrite: Rewrite | None) -> Request:
    messages = tuple(prompts.drafter_messages(run, rewrite))
    if rewrite and rewrite.passages:
        base = run.drafts[rewrite.base - 1]
        return Request(messages, prompts.passages_schema(base, rewrite.passages))
    if rewrite and rewrite.paths:
        return Request(messages, fields.reply_schema(run.spec.output_schema or {}, rewrite.paths))
    return prompts.request_for_answer(run, messages)
