"""New runs on the task and the answer of an earlier one: a revision, a review, a recheck."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

from .._machine import tool_rounds
from .._machine.outcome import final_drafts
from .._machine.run import Draft
from .._machine.spec import Review, Spec
from .._machine.values import Verdict
from .._runners.job import Job
from .._runners.perform import Performer
from .._strategies.opinions import opinions
from .._support.errors import Misuse
from .._support.keywords import require, require_text
from .._support.types import Json, evolve
from .._trace.recall import recall
from .._trace.trace import Trace
from .._user.check import needs_output
from .._user.criteria import combine_criteria, extra_criteria
from ..config import ReflectionConfig
from ..machine import outcome
from .engine import Engine

_NOT_JUDGED = "It passes the checks, and has not been judged under these rules."


class Decision(NamedTuple):
    accept: bool
    text: str | None = None
    note: str = ""
    by: str = ""


class Sequel:
    def __init__(
        self, engine: Engine, old: Trace, context: Any, output_type: Any = None, run_id: str = ""
    ) -> None:
        self._engine, self._old, self._context = engine, old, context
        self._output_type = engine.output_type if output_type is None else output_type
        self._run_id, self._run = run_id or os.urandom(16).hex(), recall(old)
        ended = old.outcome or outcome(self._run)
        self._kept = Draft("") if ended.kept is None else final_drafts(self._run, ended)[ended.kept]

    def revision(self, feedback: str) -> Job:
        """With this agent's limits and judges."""
        require("feedback", feedback, isinstance(feedback, str), "text that says what to change")
        old, performer = self._old.spec, self._performer()
        if old.output_schema and performer.output_type is None:
            raise Misuse(f"Run {old.run_id} gave typed output. Pass its output_type= again.")
        spec = replace(
            self._spec(self._engine, performer, self._answer("revise"), is_revision=True),
            feedback=(*old.feedback, feedback),
            sent_back=(*old.sent_back, old.draft or "") if old.feedback else old.sent_back,
        )
        return self._job(spec, performer)

    def review(self, decision: Decision) -> Job:
        """Only a person's own wording is checked, since the answer has been."""
        accept, text, note, by = decision
        require("accept", accept, isinstance(accept, bool), "True or False")
        require_text(text=text, note=note, by=by)
        if text is not None and not (accept and text.strip()):
            raise Misuse("text= is a wording to accept. To reject the answer, leave it out.")
        old, kept = self._old.spec, self._kept
        judges = {opinion.judge: opinion.passed for opinion in opinions(old, kept)}
        judges |= {"agreement": kept.approved} if kept.vote else {}
        about = old.review or Review(
            by="", accepts=False, of=old.run_id, answer=kept.text, opinions=judges
        )
        review = evolve(about, by=by.strip() or "a person", accepts=accept, note=note)
        typed = self._output_type or old.output_schema
        own = (self._engine.reflection or ReflectionConfig()).checks if text else ()
        checks = [check for check in own if typed or not needs_output(check)]
        engine = self._once(lambda _: Verdict(satisfactory=accept), checks=checks)
        performer = replace(engine.performer(self._context, typed), fixes=())
        spec = self._spec(engine, performer, text or self._answer("review"))
        return self._job(evolve(spec, review=review), performer)

    def recheck(self, approved: Collection[str], *, asks_critic: bool) -> Job:
        """Run today's fixes and checks on the answer as it came, and ask no model.

        A critic that is a function is called if `asks_critic`. Otherwise the verdict is from the
        record: `approved` holds the texts that the critic has approved under today's rules.
        """
        config = self._engine.reflection or ReflectionConfig(critic=False)
        kept = self._kept
        doubt = "" if kept.approved or kept.reasons else kept.feedback

        def verdict_on(draft: str) -> Verdict:
            stands = draft in approved or config.critic is False
            return Verdict(satisfactory=stands, reflection="" if stands else doubt or _NOT_JUDGED)

        engine = self._once(verdict_on, checks=config.checks, fixes=config.fixes)
        if asks_critic and callable(config.critic):
            assert engine.reflection is not None
            judging = replace(engine.reflection, critic=config.critic, threshold=config.threshold)
            engine = replace(engine, reflection=judging)
        performer = engine.performer(self._context, self._output_type)
        spec = self._spec(engine, performer, self._kept.raw)
        return self._job(evolve(spec, is_recheck=True), performer)

    def mending(self) -> Job:
        """The answer is judged as a given draft, and is rewritten only if it fails."""
        performer = self._performer()
        if self._engine.reflection is None:
            raise Misuse("An agent without reflection rewrites nothing. Write redo for this row.")
        return self._job(self._spec(self._engine, performer, self._kept.raw), performer)

    def _answer(self, verb: str) -> str:
        if not self._kept.text:
            raise Misuse(
                f"Run {self._old.run_id} has no draft to {verb}. Use resume, or ask again."
            )
        return self._kept.text

    def _performer(self) -> Performer:
        return self._engine.performer(self._context, self._output_type)

    def _once(self, verdict_on: Callable[[str], Verdict], **parts: Any) -> Engine:
        """For one pass, whose verdict takes no call."""
        own = self._engine.reflection or ReflectionConfig()
        config = ReflectionConfig(
            1,
            1,
            prompt=own.prompt,
            otherwise=own.otherwise,
            critic=lambda task, draft: verdict_on(draft),
            **parts,
        )
        return replace(self._engine, reflection=config, budget=None)

    def _spec(
        self, engine: Engine, performer: Performer, draft: str, *, is_revision: bool = False
    ) -> Spec:
        old, own = self._old.spec, engine.reflection.prompt if engine.reflection else None
        task: Json = {"draft": draft, "sources": old.sources or None}
        task["criteria"] = extra_criteria(own, old.named_criteria or old.criteria)
        task["llm_options"] = {k: v for k, v in old.llm_options.items() if "tool" not in k}
        if not is_revision:  # what people have asked for holds for any later rewrite
            task["criteria"] = combine_criteria(task["criteria"], *old.feedback)
        spec = engine.spec(old.prompt, task, performer, self._run_id)
        return evolve(spec, made_from=old.own_text, **tool_rounds.so_far(self._run))

    def _job(self, spec: Spec, performer: Performer) -> Job:
        return self._engine.new_job(spec, performer, dict(self._old.metadata), self._old.run_id)
