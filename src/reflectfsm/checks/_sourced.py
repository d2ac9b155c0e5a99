"""`sourced`."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from .._machine.events import Checked
from .._machine.evidence import Evidence
from .._machine.values import Finding
from .._support.errors import Misuse
from .._support.keywords import require
from .._support.types import Span
from .._text.words import is_json
from .._user.check import Check
from ._grounding.citations import citations_in, locations_in
from ._grounding.facts import Fact, facts_in, facts_in_key, keys_in
from ._grounding.facts.units import unit_after
from ._grounding.markup import visible_text
from ._grounding.replacements import Correction, correction_for
from ._grounding.spelled import language_of
from ._grounding.user_evidence import all_evidence, without_questions
from ._reading import evidence_in, finding_at, texts_in, values_in

_NUMBERED = re.compile(r"(?i)(?:source |doc )?\d{1,2}")
_POSITION = re.compile(r"\d\d?")
_MOST_QUOTED = 10
_LONGEST_QUESTION = 300


def sourced(sources: Callable[[Any], Any] | None = None) -> Check:
    """Each number, date, code, link and e-mail address in the draft is also in the evidence.

    That is the call's `sources=`, the instructions and the tools' results. What the user has said
    counts only in a call without sources. A number's unit or currency must be the same too.
    Or else it is what `sources(context)` gives: a text, or texts in a list or a dict.
    """
    wanted = "a function of the call's context, such as lambda context: context['passages']"
    require("sources", sources, sources is None or callable(sources), wanted)
    rule = "Give no number, date, link or e-mail address that you were not given."
    check = partial(_in_context, sources) if sources else _in_the_run
    return Check(check, name="sourced()", rule=rule)


def _in_the_run(
    text: str, output: Any = None, *, sources: Any = None, _evidence: Evidence | None = None
) -> Checked | list[Finding]:
    """Called directly, the check gives its findings alone, as the other checks do."""
    evidence = evidence_in(_evidence, sources)
    question = "".join(evidence["turns"][-1:])[-_LONGEST_QUESTION:]
    if evidence["sources"]:  # a figure that the user asks about must not confirm itself
        evidence = without_questions(evidence | {"turns": []})
    checked = _unsourced(text, output, all_evidence(evidence), evidence["sources"], question)
    return checked if _evidence else list(checked.findings)


def _in_context(
    sources: Callable[[Any], Any],
    text: str,
    context: Any = None,
    output: Any = None,
    *,
    _evidence: Evidence | None = None,
) -> Checked | list[Finding]:
    try:
        given = sources(context)
    except (ValueError, AssertionError) as error:  # which would pass for a reason
        raise Misuse(f"The function for sourced() raised {error!r}.") from error
    if given is None:
        raise Misuse("The function for sourced() gave None. Return a text, or a list of texts.")
    values = list(values_in(list(given) if isinstance(given, Iterator) else given, keys=True))
    field_names = {
        f"{step}:" for path, _ in values for step in path.split(".") if step.isidentifier()
    }
    texts = [*(visible_text(value) for _, value in values), *sorted(field_names)]
    checked = _unsourced(text, output, {"": "\n\n".join(texts)}, {})
    return checked if _evidence else list(checked.findings)


def _unsourced(
    draft: str,
    output: Any,
    evidence: Mapping[str, str],
    sources: Mapping[str, str],
    question: str = "",
) -> Checked:
    links = (name for name in sources if "." in name)  # a source's name may be its address
    known = frozenset().union(*map(keys_in, [*evidence.values(), *links]))
    findings: list[Finding] = []
    replacements: dict[str, tuple[str, ...]] = {}
    for path, text, fact in _facts_of(draft, output, evidence, sources):
        if fact.is_in(known):
            continue
        value = text[slice(*fact.span)]
        quote, candidates = Correction()
        if len(findings) < _MOST_QUOTED:
            quote, candidates = correction_for(fact, text, path, sources or evidence, question)
        hint = f' They say: "{quote}"' if quote and sources else ""
        reason = (
            f"The {fact.kind} {value} is not in the sources.{hint} Correct it, or leave it out."
        )
        findings.append(finding_at(reason, path, text, fact.span))
        replacements[value] = tuple(dict.fromkeys([*replacements.get(value, ()), *candidates]))
    reasons = tuple(dict.fromkeys(finding.reason for finding in findings))
    return Checked(reasons, findings=tuple(findings), replacements=replacements)


def _facts_of(
    draft: str, output: Any, evidence: Mapping[str, str], sources: Mapping[str, str]
) -> Iterator[tuple[str, str, Fact]]:
    """Yields each fact that the draft states, after its field's path and the text that has it."""
    usual = language_of("\n".join(evidence.values()))
    values = texts_in(draft, output)
    for path, text in values:
        citations = [] if is_json(text) else _citations(text, evidence, sources)
        for fact in facts_in(text, language_of(text, usual)):
            first, last = fact.span
            if not any(start <= first and last <= end for start, end in citations):
                yield path, text, fact
    keys = Counter(texts_in(draft, output, keys=True)) - Counter(values)
    for path, key in keys:
        if not _POSITION.fullmatch(key):
            yield from ((path, key, fact) for fact in facts_in_key(key, usual))


def _citations(text: str, evidence: Mapping[str, str], sources: Mapping[str, str]) -> list[Span]:
    """The numbers in these point into a source. The target of a link is still a fact."""
    spans = locations_in(text, sources)
    for mark in citations_in(text, evidence, sources):
        start, end = mark.span
        is_a_value = mark.unknown and _has_unit(text, end)  # as in "within [90] days"
        if all(map(_NUMBERED.fullmatch, mark.unknown)) and not is_a_value:
            target = text.find("](", start, end)
            spans.append((start, end if target < 0 else target))
    return spans


def _has_unit(text: str, at: int) -> bool:
    units, end = unit_after(text, at)
    return bool(units) and text[at:end].islower()
