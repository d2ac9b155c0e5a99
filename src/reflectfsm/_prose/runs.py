"""The runs of the machine that judge and reword a document. Each is one pass, with its trace."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from .._agent.batch import Batch
from .._agent.engine import Engine, Job
from .._core.findings import located
from .._core.reading.reasoning import without_reasoning
from .._core.signals import CallModel, Replied
from .._core.splicing import wordings_in
from .._core.values import Finding, Span, evolve
from .._runners import aio
from .._trace.result import Result
from .._user.criteria import combined
from ..config import ReflectionConfig
from . import edits
from .document import MASK, Document
from .edits import Edit
from .mending import UNJUDGED, Fault

T = TypeVar("T")

_JUDGE = "The draft is part of a document. Hold its prose to the criteria, and not its code."
_REWORD = "Edit a document. Keep its inline code, links, numbers and markup exactly as they are."


class Trouble(Exception):
    """A model or a function of the user's failed."""


class Runs:
    def __init__(self, batch: Batch, with_model: Callable[[], Engine]) -> None:
        """`with_model` is called only if a model is needed."""
        self._batch, self._with_model = batch, with_model
        self._config = config = batch.engine.reflection or ReflectionConfig()
        self.rounds = config.max_iterations - 1
        # Only a verdict on named criteria quotes the words at fault.
        criteria = combined(config.prompt) or batch.engine.instructions
        self._criteria = {"criteria": criteria} if isinstance(criteria, str) else criteria
        self.has_critic = callable(config.critic) or bool(config.critic and criteria)
        self._turn = asyncio.Semaphore(batch.concurrency)
        if not (self.has_critic or config.checks or config.fixes):
            raise ValueError(
                "There is no rule. Give one, such as --forbid, --replace or --criterion."
            )

    async def fixed(self, document: Document, name: str) -> list[tuple[Edit, Finding]]:
        """What the fixes in code would change. They see a `MASK` between stretches of prose."""
        text, stretches, found = document.text, document.stretches(), []
        shown = MASK.join(text[start:end] for start, end in stretches)
        if not (self._config.fixes and shown.strip()):
            return []

        def keeps_code(new: str) -> list[str]:
            lost = new.count(MASK) != shown.count(MASK)
            return ["A fix must keep each U+FFFC, which stands for code or ends a block."] * lost

        engine = _with(
            self._batch.engine, critic=False, fixes=self._config.fixes, checks=[keeps_code]
        )
        result = await self._in_code(engine, shown, name)
        if not result.approved:
            raise Trouble(result.feedback)
        rule = ", ".join(dict.fromkeys(_rule(fix.name) for fix in self._config.fixes))
        for (start, end), new in zip(stretches, result.text.split(MASK), strict=True):
            for edit in (
                edits.between(text[start:end], new, start) if new != text[start:end] else ()
            ):
                old, wording = text[edit.start : edit.end], edit.wording.strip()
                say = f'Say "{wording}", not "{old.strip()}".' if wording else f'Drop "{old}".'
                found.append((edit, Finding(say, old, (edit.start, edit.end), name=rule)))
        return [(edit, finding) for edit, finding in found if document.counts(finding)]

    async def checked(self, document: Document, original: Document, name: str) -> list[Fault]:
        """The checks see the whole file, so that its length and its words can be counted."""
        if not (self._config.checks and document.masked.strip()):
            return []

        def reworded(_: str) -> str:
            return document.masked

        fixes = [reworded] * (document is not original)  # so that a check may take `original`
        engine = _with(self._batch.engine, critic=False, fixes=fixes, checks=self._config.checks)
        result = await self._in_code(engine, original.masked, name)
        found = (evolve(finding, name=_rule(finding.name)) for finding in result.findings)
        return _faults(document, found, (0, len(document.text)), by_critic=False)

    async def criticised(self, document: Document, section: Span, name: str) -> list[Fault]:
        if not (self.has_critic and document.has_prose(section)):
            return []
        job = self._critic.begin(_JUDGE, _options(document.prose_in(section), name))
        result = await self._with_a_model(job)
        found: Iterable[Finding] = (evolve(finding, span=None) for finding in result.findings)
        if result.drafts[0].iteration is None:
            why = "The budget is spent." if result.stop_reason == "budget" else result.feedback
            found = [Finding(f"This section was not judged. {why}", name=UNJUDGED)]
        elif not (result.approved or result.findings):
            found = [Finding(result.feedback, name="critic")]
        found = (_shifted(f, section[0]) for f in located(found, document.text[slice(*section)]))
        return _faults(document, found, section, by_critic=True)

    async def reworded(
        self, document: Document, section: Span, findings: Sequence[Finding], name: str, turn: int
    ) -> list[Edit]:
        """One call for the passages of a section that these findings begin in.

        `turn` counts the rounds before this, each of which is a draft toward `escalate_after`.
        """
        start = section[0]
        end = max(section[1], *(finding.span[1] for finding in findings if finding.span))
        text = document.text[start:end]
        given = tuple(_shifted(finding, -start) for finding in findings)
        config = self._config
        after = None if config.improve_llm is None else max(config.escalate_after - turn, 0)
        job = self._writer.begin(
            _REWORD, _options(text, name), findings=given, escalate_after=after
        )
        match (await self._with_a_model(job)).trace.steps[0]:
            case step if isinstance(step.effect, CallModel) and isinstance(step.event, Replied):
                assert step.effect.rewrite and step.draft
                passages, answer = step.effect.rewrite.passages, step.event.reply.text
                wordings = wordings_in(without_reasoning(answer), text, passages)
                usable = wordings.items() if not step.draft.flaw else ()
                return [Edit(passages[n][0] + start, passages[n][1] + start, w) for n, w in usable]
        return []

    @cached_property
    def _engine(self) -> Engine:
        return self._with_model()

    @cached_property
    def _critic(self) -> Engine:
        config = self._config
        engine = self._batch.engine if callable(config.critic) or config.llm else self._engine
        judges = {"critic": config.critic, "llm": config.llm, "threshold": config.threshold}
        criteria = self._criteria if any(self._criteria.values()) else None
        return _with(engine, **judges, prompt=criteria, budget=config.budget)

    @cached_property
    def _writer(self) -> Engine:
        def is_spliced(text: str) -> bool:
            """The wordings are judged one by one, in the runs after this."""
            return bool(text)

        config = self._config
        words = {"prompt": config.prompt, "improve_prompt": config.improve_prompt}
        means = {"improve_llm": config.improve_llm, "budget": config.budget}
        return _with(
            self._engine, **words, **means, critic=False, checks=[is_spliced], rewrite="passages"
        )

    async def _in_code(self, engine: Engine, text: str, name: str) -> Result[Any]:
        """It costs nothing, so neither a spent budget nor a model's fault keeps it from running."""
        return _sound(await aio.finish(engine.plan(engine.begin(_JUDGE, _options(text, name)))))

    async def _with_a_model(self, job: Job) -> Result[Any]:
        async with self._turn:
            return _sound(await aio.finish(self._batch.attempt(job)))


async def together(work: Iterable[Awaitable[list[T]]]) -> list[T]:
    """All of it is heard out before any trouble is raised, so that no call is left running."""
    found: list[T] = []
    for done in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(done, BaseException):
            raise done
        found += done
    return found


def _with(engine: Engine, **settings: Any) -> Engine:
    return replace(
        engine, tools={}, output_type=None, reflection=ReflectionConfig(1, 1, **settings)
    )


def _options(text: str, name: str) -> dict[str, Any]:
    return {"draft": text, "metadata": {"file": name}}


def _sound(result: Result[Any]) -> Result[Any]:
    if result.error:
        raise Trouble(str(result.error))
    return result


def _rule(name: str) -> str:
    return name.partition("(")[0]


def _shifted(finding: Finding, by: int) -> Finding:
    return evolve(finding, span=finding.span and (finding.span[0] + by, finding.span[1] + by))


def _faults(
    document: Document, found: Iterable[Finding], judged: Span, *, by_critic: bool
) -> list[Fault]:
    faults = []
    for finding in found:
        quote = document.text[slice(*finding.span)] if finding.span else ""
        placed = evolve(finding, quote=quote, span=finding.span or judged)
        faults += [Fault(placed, bool(finding.span), by_critic)] * document.counts(placed)
    return faults
