"""`DocumentLint`: finds the faults of one document, and fixes them a section at a time."""

import asyncio
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ... import Finding
from ..._kit import PendingRun, describe_unjudged, kept_index
from ..._support.types import Json, evolve
from ..._text.edits import Edit, Edits
from . import rules
from .document import Document, overlapping
from .linter import Linter
from .section import Section, is_encodable

_MAX_LINE_CONTEXT = 200


class _SectionRun(NamedTuple):
    """A section, and the run that judges or rewrites it."""

    section: Section
    run: PendingRun

    def edits(self) -> list[Edit]:
        """Return the edits that put the run's best draft so far into the document."""
        state = self.run.state
        return self.section.document_edits(state.drafts[kept_index(state)].text)


class DocumentLint:
    """The work on one document. Call either `lint` or `fix`, once, and then read `findings`.

    Args:
        linter: The rules.
        path: The file's path, as findings and errors show it.
        document: The file's content.
        encoding: The file's encoding.

    Attributes:
        original: The document as it was given.
        document: The document with the edits that have been accepted so far.
        errors: A message for each run that failed.
    """

    def __init__(self, linter: Linter, path: str, document: Document, encoding: str) -> None:
        self._linter = linter
        self._path = path
        self._encoding = encoding
        self.original = document
        self.document = document
        self.errors: list[str] = []
        self._findings: list[Finding] = []
        self._runs: list[_SectionRun] = []
        self._undo_stack: list[Edits] = []

    async def lint(self) -> None:
        """Find the document's faults, and change nothing."""
        self._findings = await self._findings_of_code(self.document)
        try:
            if self._linter.has_critic:
                await self._run_sections(partial(self._linter.prepare_critique, path=self._path))
        finally:
            for section_run in self._runs:
                self._findings += self._findings_of_critic(section_run)

    async def fix(self) -> None:
        """Apply the fixes, and then have the sentences that are still at fault rewritten.

        However this ends, `document` holds the accepted edits and no others.
        """
        await self._apply_fixes()
        self._findings = await self._findings_of_code(self.document)
        prepare_rewrite = partial(
            self._linter.prepare_rewrite,
            path=self._path,
            original=self.original,
            encoding=self._encoding,
        )
        try:
            if self._linter.has_critic or self._linter.config.max_iterations > 1:
                await self._run_sections(prepare_rewrite)
        finally:  # This also happens after Ctrl-C, because the replies so far have been paid for.
            await self._apply_rewrites()

    def findings(self, *, in_fixed_text: bool) -> Iterator[Json]:
        """Yield the remaining findings in order, as `--output-format json` prints them.

        Args:
            in_fixed_text: Whether lines and columns refer to `document`, or else to `original`.
        """
        findings = self._findings
        document = self.document
        if not in_fixed_text:
            document = self.original
            for undo in reversed(self._undo_stack):
                findings = [_move(finding, undo) for finding in findings]
        for finding in sorted(dict.fromkeys(findings), key=lambda finding: finding.span or (0, 0)):
            start, end = finding.span or (0, 0)
            line, column = document.line_and_column(start)
            end_line, end_column = document.line_and_column(end)
            yield {
                "path": self._path,
                "line": line,
                "column": column,
                "end_line": end_line,
                "end_column": end_column,
                "name": finding.name,
                "reason": finding.reason,
                "quote": finding.quote,
            }

    # Finding faults

    async def _findings_of_code(self, document: Document) -> list[Finding]:
        """Return what the fixes and the checks find.

        The checks see the whole file, so that they can count its length and its words.
        """
        config = self._linter.config
        suggestions = await rules.suggest_fixes(config.fixes, document)
        findings = [suggestion.finding for suggestion in suggestions]
        if not (config.checks and document.masked.strip()):
            return findings
        # This run costs nothing, so it bypasses the pool and its total budget.
        result = await self._linter.prepare_checks(document, self.original, self._path).aexecute()
        if result.error:
            raise result.error
        for finding in result.findings:
            quote = document.text[slice(*finding.span)] if finding.span else ""
            finding = evolve(finding, name=rules.rule_name(finding.name), quote=quote)
            if document.should_report(finding):
                findings.append(finding)
        return findings

    def _findings_of_critic(
        self, section_run: _SectionRun, in_first_draft: bool = False
    ) -> list[Finding]:
        """Return the critic's findings on the best draft, located as before any rewrite."""
        section = section_run.section
        state = section_run.run.state
        draft = state.drafts[0 if in_first_draft else kept_index(state)]
        section_start = (section.span[0], section.span[0])
        if self._linter.has_critic and draft.iteration is None:
            return [Finding(describe_unjudged(state), span=section_start, name="unjudged")]
        undo = Edits.between(draft.text, section.text)
        findings = []
        for finding in draft.findings:
            if finding.reason in draft.reasons:  # It comes from a check.
                continue
            span = section.in_document(undo.moved(finding.span)) if finding.span else section.span
            if section.document.should_report(evolve(finding, span=span)):
                findings.append(evolve(finding, span=span if finding.span else section_start))
        return findings

    def _from_checks(self, findings: list[Finding]) -> list[Finding]:
        """Return those of the findings that come from the user's checks."""
        names = {rules.rule_name(check.name) for check in self._linter.config.checks}
        return [finding for finding in findings if finding.name in names]

    async def _run_sections(self, prepare_run: Callable[[Section], PendingRun]) -> None:
        """Execute a run for each section that has a check's finding, or prose for the critic."""
        linter = self._linter
        document = self.document
        spans = sorted(
            finding.span
            for finding in self._from_checks(self._findings)
            if finding.span and not overlapping(document.headings, finding.span)
        )
        for start, end in document.sections:
            flagged = spans[bisect_left(spans, (start,)) : bisect_left(spans, (end,))]
            if flagged or (linter.has_critic and document.has_prose((start, end))):
                section = Section(document, (start, end), flagged, linter.criteria)
                self._runs.append(_SectionRun(section, prepare_run(section)))
        errors = await asyncio.gather(*(linter.execute(run) for _, run in self._runs))
        self.errors += [f"{self._path}: {error}" for error in errors if error]

    # Changing the document

    async def _apply_fixes(self) -> None:
        """Make the fixes' edits, except those in headings and those that would break the markup."""
        document = self.document
        edits = [
            edit
            for _, edit in await rules.suggest_fixes(self._linter.config.fixes, document)
            if edit
            and is_encodable(edit.replacement, self._encoding)
            and not overlapping(document.headings, (edit.start, edit.end))
        ]
        edited = self._edited(edits)
        if not edited.preserves(document):
            edits = [edit for edit in edits if _preserves_its_line(document, edit)]
            edited = self._edited(edits)
        if edited.preserves(document):
            self._accept(edits, edited)

    async def _apply_rewrites(self) -> None:
        """Make the edits of the sections' runs, as far as the whole document gets no worse."""
        edits_by_section = [section_run.edits() for section_run in self._runs]
        edits, findings = await self._choose_rewrites(edits_by_section)
        accepted = set(edits)
        all_edits = Edits(edits)
        critic_findings = []
        for section_run, section_edits in zip(self._runs, edits_by_section, strict=True):
            was_rejected = not accepted.issuperset(section_edits)
            critic_findings += self._findings_of_critic(section_run, in_first_draft=was_rejected)
        self._findings = findings + [_move(finding, all_edits) for finding in critic_findings]
        self._accept(edits, self._edited(edits))

    async def _choose_rewrites(
        self, edits_by_section: list[list[Edit]]
    ) -> tuple[list[Edit], list[Finding]]:
        """Return the edits to make, and what the fixes and the checks find after them.

        Each run saw the other sections unchanged, so the checks see the result once more. If all
        the edits together make it worse, the sections are tried one at a time.
        """
        all_edits = [edit for section_edits in edits_by_section for edit in section_edits]
        findings = await self._findings_if_no_worse(all_edits)
        if findings is not None:
            return all_edits, findings
        accepted: list[Edit] = []
        remaining = self._findings
        for section_edits in edits_by_section:
            if not section_edits:
                continue
            findings = await self._findings_if_no_worse(accepted + section_edits)
            if findings is not None:
                accepted += section_edits
                remaining = findings
        return accepted, remaining

    async def _findings_if_no_worse(self, edits: list[Edit]) -> list[Finding] | None:
        """Return the findings after these edits, or `None` if they add a fault or break markup."""
        if not edits:
            return self._findings
        edited = self._edited(edits)
        if not edited.preserves(self.document):
            return None
        findings = await self._findings_of_code(edited)
        before = _count_by_kind(self._from_checks(self._findings))
        after = _count_by_kind(self._from_checks(findings))
        return findings if after <= before else None

    def _edited(self, edits: Sequence[Edit]) -> Document:
        return self.document.with_text(Edits(edits).applied(self.document.text))

    def _accept(self, edits: Sequence[Edit], edited: Document) -> None:
        self._undo_stack.append(Edits(edits).undoing(self.document.text))
        self.document = edited


def _count_by_kind(findings: list[Finding]) -> Counter[tuple[str, str]]:
    """Count the findings by rule and reason. A reason with other numbers is the same reason."""
    return Counter((finding.name, re.sub(r"\d+", "", finding.reason)) for finding in findings)


def _move(finding: Finding, edits: Edits) -> Finding:
    """Return the finding at its location after the edits."""
    return evolve(finding, span=edits.moved(finding.span)) if finding.span else finding


def _preserves_its_line(document: Document, edit: Edit) -> bool:
    """Return whether the edit's line, taken alone, is parsed in the same way after the edit.

    Parsing the whole file again for each edit would be too slow.
    """
    text = document.text
    line_start = text.rfind("\n", 0, edit.start) + 1
    before = text[max(line_start, edit.start - _MAX_LINE_CONTEXT) : edit.start]
    after = text[edit.end : edit.end + _MAX_LINE_CONTEXT].partition("\n")[0]
    old_line = before + text[edit.start : edit.end] + after
    new_line = before + edit.replacement + after
    old = Document(old_line.lstrip(), document.syntax)
    return Document(new_line.lstrip(), document.syntax).preserves(old)
