"""One document: its faults, and a cautious run for each section that has any."""

import asyncio
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ... import Agent, Check, Finding
from ..._kit import (
    AgentSettings,
    PendingRun,
    Pool,
    Supported,
    arun_plan,
    combine_criteria,
    describe_unjudged,
    kept_index,
    prepare,
    with_settings,
)
from ..._support.errors import ReflectionError
from ..._support.types import Json, evolve
from ..._text.edits import Edit, Edits
from ...config import ReflectionConfig
from . import rules
from .document import Document, overlapping
from .section import Section, is_encodable


class Reviewer:
    """The agent's rules, and what the reviews of all files share."""

    def __init__(self, agent: Agent, pool: Pool, with_model: Callable[[], Agent]) -> None:
        """`with_model` is called only if a model is needed."""
        self.agent = agent
        self._pool = pool
        self._with_model = with_model
        settings = AgentSettings(agent)
        config = agent.reflection or ReflectionConfig()
        if settings.agreement:
            raise ValueError("Agreement judges answers, not prose. Leave out --agree.")
        # A file has no sources, so `supported` guards the new wordings, and is no rule for the old.
        self.guards = [check.fn.judge for check in config.checks if isinstance(check.fn, Supported)]
        rest = tuple(check for check in config.checks if not isinstance(check.fn, Supported))
        self.config = config = replace(config, checks=rest)
        # Only a verdict on named criteria quotes the words at fault.
        criteria = (
            combine_criteria(config.prompt) or (config.critic and settings.instructions) or {}
        )
        self.criteria = {"criteria": criteria} if isinstance(criteria, str) else criteria
        self.has_critic = callable(config.critic) or bool(config.critic and criteria)
        self._turn = asyncio.Semaphore(pool.concurrency)
        if not (self.has_critic or config.checks or config.fixes):
            raise ValueError(
                "There is no rule. Give one, such as --forbid, --replace or --criterion."
            )

    def job(self, text: str, file: str, original: str = "", **changes: Any) -> PendingRun:
        """A run on that text, with these changes to the agent's config."""
        config, critic = self.config, changes.pop("critic", self.has_critic and self.config.critic)
        judges: Json = {} if critic else {"llm": None, "threshold": None}
        own: Json = {
            "min_iterations": 1,
            "prompt": self.criteria if critic else "\n".join(self.criteria.values()),
            "critic": critic,
            "otherwise": None,
        }
        if changes.get("max_iterations") == 1:  # nothing is rewritten
            own |= {"improve_llm": None, "escalate_after": 1}
        config = replace(config, **own | judges | changes)
        asks_model = config.max_iterations > 1 or (critic is True and config.llm is None)
        agent = self._agent_with_model if asks_model else self.agent
        agent = with_settings(agent, reflection=config, tools={}, output_type=None)
        options = {"draft": text, "metadata": {"file": file}}
        return prepare(agent, rules.TASK, options, made_from=original)

    @cached_property
    def _agent_with_model(self) -> Agent:
        return self._with_model()

    async def run(self, job: PendingRun) -> ReflectionError | None:
        async with self._turn:
            return (await arun_plan(self._pool.attempt(job))).error


class Review:
    def __init__(self, reviewer: Reviewer, name: str, document: Document, encoding: str) -> None:
        self._reviewer, self.name, self._encoding = reviewer, name, encoding
        self.original = self.document = document
        self.troubles: list[str] = []
        self._faults: list[Finding] = []
        self._runs: list[tuple[Section, PendingRun]] = []
        self._undoings: list[Edits] = []

    async def lint(self) -> None:
        self._faults = await self._found_by_code(self.document)
        try:
            if self._reviewer.has_critic:
                await self._run_sections(lambda _: {"max_iterations": 1, "fixes": (), "checks": ()})
        finally:
            self._faults += [f for run in self._runs for f in self._found_by_critic(*run)]

    async def fix(self) -> None:
        """However it ends, `document` then holds what has been accepted, and nothing else."""
        await self._swap()
        self._faults = await self._found_by_code(self.document)
        try:
            if self._reviewer.has_critic or self._reviewer.config.max_iterations > 1:
                await self._run_sections(self._mending)
        finally:  # after Ctrl-C too, for what has arrived has been paid for
            await self._take_wordings()

    def _mending(self, section: Section) -> Json:
        config = self._reviewer.config
        markup = Check(partial(section.find_damage, encoding=self._encoding), name="markup")
        checks = [markup, *(rules.check_for(section, c, self.original) for c in config.checks)]
        checks += [rules.same_meaning(section, judge) for judge in self._reviewer.guards]
        fixes = [rules.fix_for(section, config.fixes)] if config.fixes else []
        return {"rewrite": "cautious", "fixes": fixes, "checks": checks}

    async def _run_sections(self, settings: Callable[[Section], Json]) -> None:
        reviewer, document = self._reviewer, self.document
        placed = (finding.span for finding in self._of_checks(self._faults) if finding.span)
        places = sorted(span for span in placed if not overlapping(document.headings, span))
        for span in document.sections:
            at_fault = places[bisect_left(places, span[:1]) : bisect_left(places, span[1:])]
            if at_fault or (reviewer.has_critic and document.has_prose(span)):
                section = Section(document, span, at_fault, reviewer.criteria)
                self._runs.append(
                    (section, reviewer.job(section.text, self.name, **settings(section)))
                )
        errors = await asyncio.gather(*(reviewer.run(job) for _, job in self._runs))
        self.troubles += [f"{self.name}: {error}" for error in errors if error]

    async def _swap(self) -> None:
        document = self.document
        swaps = await rules.swaps(self._reviewer.config.fixes, document)
        edits = [
            edit for edit, _ in swaps if edit and is_encodable(edit.replacement, self._encoding)
        ]
        edits = [edit for edit in edits if not overlapping(document.headings, edit[:2])]
        if not (changed := self._with(edits)).preserves(document):
            changed = self._with(edits := [edit for edit in edits if _is_harmless(document, edit)])
        if changed.preserves(document):
            self._take(edits, changed)

    async def _take_wordings(self) -> None:
        """Each run saw the other sections as they were, so the checks see all of it once more."""
        runs = [
            (section, job, section.document_edits(_kept_text(job))) for section, job in self._runs
        ]
        edits = [edit for _, _, own in runs for edit in own]
        if (faults := await self._faults_with(edits)) is None:
            edits, faults = [], self._faults
            for own in (own for _, _, own in runs if own):
                if (found := await self._faults_with(edits + own)) is not None:
                    edits, faults = edits + own, found
        taken, moves = set(edits), Edits(edits)
        for section, job, own in runs:
            by_critic = self._found_by_critic(section, job, as_given=not taken.issuperset(own))
            faults = [*faults, *(_moved(finding, moves) for finding in by_critic)]
        self._faults = faults
        self._take(edits, self._with(edits))

    async def _faults_with(self, edits: list[Edit]) -> list[Finding] | None:
        """Those of the document with these edits, or `None` if it would be the worse for them."""
        if not edits:
            return self._faults
        if not (changed := self._with(edits)).preserves(self.document):
            return None
        faults = await self._found_by_code(changed)
        before, after = (Counter(map(_kind, self._of_checks(f))) for f in (self._faults, faults))
        return faults if after <= before else None

    def _of_checks(self, faults: list[Finding]) -> list[Finding]:
        names = {rules.rule_of(check.name) for check in self._reviewer.config.checks}
        return [finding for finding in faults if finding.name in names]

    async def _found_by_code(self, document: Document) -> list[Finding]:
        """The checks see the whole file, so that its length and its words can be counted."""
        config = self._reviewer.config
        faults = [finding for _, finding in await rules.swaps(config.fixes, document)]
        if not (config.checks and document.masked.strip()):
            return faults
        once = {"critic": False, "max_iterations": 1, "fixes": ()}
        job = self._reviewer.job(document.masked, self.name, self.original.masked, **once)
        if (result := await job.aexecute()).error:  # free, so past any budget
            raise result.error
        for finding in result.findings:
            quote = document.text[slice(*finding.span)] if finding.span else ""
            finding = evolve(finding, name=rules.rule_of(finding.name), quote=quote)
            faults += [finding] if document.should_report(finding) else []
        return faults

    def _found_by_critic(
        self, section: Section, job: PendingRun, as_given: bool = False
    ) -> list[Finding]:
        """At their places in the document before any new wording."""
        run, start = job.state, section.span[0]
        draft = run.drafts[0 if as_given else kept_index(run)]
        if self._reviewer.has_critic and draft.iteration is None:
            return [Finding(describe_unjudged(run), span=(start, start), name="unjudged")]
        back, faults = Edits.between(draft.text, section.text), []
        for finding in (f for f in draft.findings if f.reason not in draft.reasons):
            span = section.in_document(back.moved(finding.span)) if finding.span else section.span
            if section.document.should_report(evolve(finding, span=span)):
                faults.append(evolve(finding, span=span if finding.span else (start, start)))
        return faults

    def _with(self, edits: Sequence[Edit]) -> Document:
        return self.document.with_text(Edits(edits).applied(self.document.text))

    def _take(self, edits: Sequence[Edit], document: Document) -> None:
        self._undoings.append(Edits(edits).undoing(self.document.text))
        self.document = document

    def listed(self, *, as_mended: bool) -> Iterator[Json]:
        """The faults that are left, at their places in the new text or in the old."""
        faults, document = self._faults, self.document if as_mended else self.original
        for back in () if as_mended else reversed(self._undoings):
            faults = [_moved(finding, back) for finding in faults]
        for finding in sorted(dict.fromkeys(faults), key=lambda finding: finding.span or (0, 0)):
            start, end = finding.span or (0, 0)
            places = (*document.line_and_column(start), *document.line_and_column(end))
            yield {
                "path": self.name,
                **dict(zip(("line", "column", "end_line", "end_column"), places, strict=True)),
                **{name: getattr(finding, name) for name in ("name", "reason", "quote")},
            }


def _kept_text(job: PendingRun) -> str:
    run = job.state
    return run.drafts[kept_index(run)].text


def _kind(finding: Finding) -> tuple[str, str]:
    """A check gives the same fault with new figures."""
    return finding.name, re.sub(r"\d+", "", finding.reason)


def _moved(finding: Finding, edits: Edits) -> Finding:
    return evolve(finding, span=finding.span and edits.moved(finding.span))


def _is_harmless(document: Document, edit: Edit) -> bool:
    """Its line alone reads the same way afterwards. The whole file for each would be too slow."""
    text = document.text
    start = max(text.rfind("\n", 0, edit.start) + 1, edit.start - 200)
    rest = text[edit.end : edit.end + 200].partition("\n")[0]
    old, new = (
        Document((text[start : edit.start] + words + rest).lstrip(), document.syntax)
        for words in (text[edit.start : edit.end], edit.replacement)
    )
    return new.preserves(old)
