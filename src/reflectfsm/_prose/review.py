"""One document from its first judgement to its last mended passage."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

from .._core.values import Finding, Json, Span, evolve
from . import mending
from .document import Document
from .edits import Edit, Edits
from .mending import UNJUDGED, Fault
from .runs import Runs, Trouble, together


class Review:
    """Between any two awaits, `document` holds only wording that was approved."""

    def __init__(self, runs: Runs, name: str, document: Document, encoding: str) -> None:
        self._runs, self.name, self._encoding = runs, name, encoding
        self.original = self.document = document
        self.faults: list[Fault] = []
        self.trouble = ""
        self._undoings: list[Edits] = []
        self._objections: dict[str, str] = {}  # to the last wording, by the passage's own

    async def lint(self) -> None:
        self.faults = [
            Fault(found) for _, found in await self._runs.fixed(self.original, self.name)
        ]
        await self._first_judgement()

    async def fix(self) -> None:
        swaps = dict(await self._runs.fixed(self.original, self.name))
        sound = [edit for edit in swaps if mending.is_sound(self.document, edit, self._encoding)]
        writable = mending.within_frame(self.document, sound)
        self._take(taken := Edits(writable), self._with(taken))
        refused = (Fault(swaps[edit]) for edit in swaps.keys() - set(writable))
        self.faults = mending.moved(refused, taken)
        await self._first_judgement()
        for turn in range(self._runs.rounds):
            if self.trouble or not any(fault.has_place for fault in self.faults):
                break
            await self._round(turn)

    async def _first_judgement(self) -> None:
        self.faults += await self._runs.checked(self.document, self.document, self.name)
        self.faults += await self._criticised(self.document, self.document.sections)

    async def _round(self, turn: int) -> None:
        document, usable = self.document, list[Edit]()
        wordings = await together(self._reworded(*at, turn) for at in self._at_fault())
        for edit in sorted(wordings):
            if usable and edit.start < usable[-1].end:  # a finding reached into the next section
                continue
            if objection := mending.objection(document, edit, self._encoding):
                self._object(edit, objection)
            else:
                usable.append(edit)
        if not (tried := Edits(mending.within_frame(document, usable))).all:
            return
        candidate = self._with(tried)
        after = await self._judged_again(candidate, tried)
        approved = []
        held = mending.verdicts(document.text, self.faults, tried, after)
        for edit, reasons in zip(tried.all, held, strict=True):
            self._object(edit, " ".join(dict.fromkeys(reasons)))
            approved += [edit] * (not reasons)
        if approved == tried.all:
            self.faults = after
            self._take(tried, candidate)
        elif (taken := Edits(mending.within_frame(document, approved))).all:
            self.faults = mending.left(self.faults, taken)
            self._take(taken, self._with(taken))

    def _at_fault(self) -> Iterable[tuple[Span, list[Finding]]]:
        sections, found = self.document.sections, defaultdict(list)
        for fault in (fault for fault in self.faults if fault.has_place):
            within = bisect_right(sections, fault.span[0], key=lambda section: section[0]) - 1
            found[sections[within]].append(fault.finding)
        return found.items()

    async def _reworded(self, section: Span, findings: list[Finding], turn: int) -> list[Edit]:
        text, notes = self.document.text, []
        for old, objection in self._objections.items():
            if objection and (at := text.find(old, *section)) >= 0:
                inside = (f for f in findings if f.span and at <= f.span[0] < at + len(old))
                notes += [evolve(finding, reason=objection) for finding in inside]
        try:
            return await self._runs.reworded(
                self.document, section, findings + notes, self.name, turn
            )
        except Trouble as trouble:
            self.trouble = str(trouble)
            return []

    async def _judged_again(self, candidate: Document, tried: Edits) -> list[Fault]:
        """The critic is asked only about the sections that changed."""
        back = tried.undoing(self.document.text)
        changed = [section for section in candidate.sections if back.touched(section)]
        asked = Edits(Edit(*section, "") for section in changed)
        earlier = mending.moved((fault for fault in self.faults if fault.by_critic), tried)
        return [
            *await self._runs.checked(candidate, self.original, self.name),
            *(fault for fault in earlier if not asked.touched(fault.span)),
            *await self._criticised(candidate, changed),
        ]

    async def _criticised(self, document: Document, sections: list[Span]) -> list[Fault]:
        async def one(section: Span) -> list[Fault]:
            try:
                return await self._runs.criticised(document, section, self.name)
            except Trouble as trouble:
                self.trouble = str(trouble)
                unjudged = Finding("This section was not judged.", span=section, name=UNJUDGED)
                return [Fault(unjudged, has_place=False, by_critic=True)]

        return await together(map(one, sections)) if self._runs.has_critic else []

    def _object(self, edit: Edit, why: str) -> None:
        said = why and f'"{edit.wording}" will not do. {why}'
        self._objections[self.document.text[edit.start : edit.end]] = said

    def _with(self, edits: Edits) -> Document:
        return self.document.with_text(edits.applied(self.document.text))

    def _take(self, edits: Edits, document: Document) -> None:
        self._undoings.append(edits.undoing(self.document.text))
        self.document = document

    def listed(self, *, as_mended: bool) -> Iterator[Json]:
        """The faults that are left, at their places in the new text or in the old."""
        faults, document = self.faults, self.document if as_mended else self.original
        for back in () if as_mended else reversed(self._undoings):
            faults = mending.moved(faults, back)
        for fault in sorted(dict.fromkeys(faults), key=lambda fault: fault.span):
            start, end = fault.span if fault.has_place else (fault.span[0],) * 2
            places = (*document.place(start), *document.place(end))
            yield {
                "path": self.name,
                **dict(zip(("line", "column", "end_line", "end_column"), places, strict=True)),
                **{name: getattr(fault.finding, name) for name in ("name", "reason", "quote")},
            }
