"""The check `sourced`."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from .._user.parameters import LACKS_CONTEXT
from ._grounding.citations import citations_in, locations_in
from ._grounding.facts import Fact, Keys, facts_in, facts_in_key, keys_in, keys_in_all
from ._grounding.facts.units import unit_after
from ._grounding.markup import visible_texts
from ._grounding.replacements import Correction, correction_for
from ._grounding.spelled import language_of
from ._grounding.user_evidence import (
    all_evidence,
    without_quantities,
    without_quantities_in_questions,
    without_questions,
)
from ._reading import evidence_in, finding_at, texts_in, values_in

_NUMBERED_SOURCE = re.compile(r"(?i)(?:source |doc )?\d{1,2}")
# A key such as "1" only numbers an entry.
_POSITION = re.compile(r"\d\d?")
# Only this many findings get a quote and replacement values, since each needs a search.
_MAX_CORRECTIONS = 10
_MAX_QUESTION_LENGTH = 300


def sourced(sources: Callable[[Any], Any] | None = None) -> Check:
    """Return a check that each number, date, code, link and e-mail address is in the evidence.

    The evidence is the call's `sources=`, the instructions and the results of tools. What the user
    has said counts only in a call without sources. A user's question is never evidence for a
    quantity in the answer, such as "$40". Once a tool has returned a result, neither is a user's
    statement. A number's unit, currency and rate must match too. In English, so must the thing that
    it counts, as in "5 tablets".

    Args:
        sources: A function that takes the call's `context` and returns the evidence to use instead:
            a text, or texts in a list or a dict.

    Raises:
        ValueError: If `sources` is not a function.
    """
    expected = "a function of the call's context, such as lambda context: context['passages']"
    require("sources", sources, sources is None or callable(sources), expected)
    rule = "Give no number, date, link or e-mail address that you were not given."
    check = partial(_check_against_context, sources) if sources else _check_against_run
    return Check(check, name="sourced()", rule=rule, by_sentence=True)


def _check_against_run(
    text: str,
    output: Any = None,
    *,
    sources: Any = None,
    _evidence: Evidence | None = None,
    _is_call: bool = False,
) -> Checked | list[Finding]:
    """Check a draft against the run's evidence. A direct call returns only the findings."""
    evidence = evidence_in(_evidence, sources)
    turns = evidence["turns"]
    has_tool_result = any(name.startswith("tool ") for name in evidence["given"])
    for_quantities = None
    if evidence["sources"]:  # A figure that the user asks about must not confirm itself.
        evidence = without_questions(evidence | {"turns": []})
    elif not _is_call:  # A tool call may pass on what the user asks for.
        evidence = without_quantities_in_questions(evidence)
        stated = without_questions(evidence)
        if has_tool_result:  # An answer reports what the tools found or did.
            evidence = without_quantities(evidence)
            stated = stated | {"turns": []}
        for_quantities = all_evidence(stated)  # The "400" that remains is no source for "$400".
    checked = _find_unsourced(
        text, output, all_evidence(evidence), evidence["sources"], turns, for_quantities
    )
    return checked if _evidence else list(checked.findings)


def _check_against_context(
    sources: Callable[[Any], Any],
    text: str,
    context: Any = None,
    output: Any = None,
    *,
    _evidence: Evidence | None = None,
) -> Checked | list[Finding]:
    """Check a draft against the texts that the user's function takes from the context."""
    try:
        given = sources(context)
    except Exception as error:
        if context is None:
            raise Misuse(f"The function for sourced() {LACKS_CONTEXT}") from error
        if isinstance(error, ValueError | AssertionError):  # These would be taken for feedback.
            raise Misuse(f"The function for sourced() raised {error!r}.") from error
        raise
    if given is None:
        raise Misuse("The function for sourced() returned None. Return a text, or a list of texts.")
    values = list(values_in(list(given) if isinstance(given, Iterator) else given, keys=True))
    field_names = {
        f"{step}:" for path, _ in values for step in path.split(".") if step.isidentifier()
    }
    texts = [*visible_texts(tuple(value for _, value in values)), *sorted(field_names)]
    checked = _find_unsourced(text, output, {"": "\n\n".join(texts)}, {})
    return checked if _evidence else list(checked.findings)


def _find_unsourced(
    draft: str,
    output: Any,
    evidence: Mapping[str, str],
    sources: Mapping[str, str],
    turns: Sequence[str] = (),
    for_quantities: Mapping[str, str] | None = None,
) -> Checked:
    """Return a finding for each fact that the evidence lacks, with values to replace it.

    `for_quantities` is the evidence for quantities, if they have less of it than other facts.
    """
    all_keys = _keys_of(evidence, sources)
    quantity_keys = all_keys if for_quantities is None else _keys_of(for_quantities, sources)
    findings: list[Finding] = []
    replacements: dict[str, tuple[str, ...] | None] = {}
    wrong_things: set[tuple[str, int]] = set()
    question = "".join(turns[-1:])[-_MAX_QUESTION_LENGTH:]
    for path, text, fact in _facts_of(draft, output, evidence, sources):
        known = quantity_keys if fact.is_quantity else all_keys
        has_right_value = fact.is_in(known)
        if has_right_value:
            thing = next((thing for thing in fact.things if thing.differs_from(known)), None)
            if not thing or (path, thing.end) in wrong_things:  # "1-2 bottles" is one fault.
                continue
            wrong_things.add((path, thing.end))
            fact = fact._replace(span=(fact.span[0], max(fact.span[1], thing.end)))
        value = text[slice(*fact.span)]
        quote, candidates = Correction()
        if len(findings) < _MAX_CORRECTIONS:
            quote, candidates = correction_for(fact, text, path, sources or evidence, question)
        hint = f' They say: "{quote}"' if quote and sources else ""
        reason = (
            f"The {fact.kind} {value} is not in the sources.{hint} Correct it, or leave it out."
        )
        findings.append(finding_at(reason, path, text, fact.span))
        if any(fact.is_in(keys_in(turn)) for turn in turns):
            # With another figure in its place, "Yes, within 90 days" would still say yes.
            replacements[value] = None
        elif not has_right_value:  # For a wrong thing, a repair must be free to change words.
            earlier = replacements.get(value) or ()
            replacements[value] = tuple(dict.fromkeys([*earlier, *candidates]))
    reasons = tuple(dict.fromkeys(finding.reason for finding in findings))
    return Checked(reasons, findings=tuple(findings), replacements=replacements)


def _keys_of(evidence: Mapping[str, str], sources: Mapping[str, str]) -> Keys:
    links = tuple(name for name in sources if "." in name)  # A source may be named by its URL.
    # The sources are cached apart from the rest, which differs from one request to the next.
    others = [keys_in(text) for name, text in evidence.items() if name not in sources]
    return keys_in_all(tuple(sources.values())).union(keys_in_all(links), *others)


def _facts_of(
    draft: str, output: Any, evidence: Mapping[str, str], sources: Mapping[str, str]
) -> Iterator[tuple[str, str, Fact]]:
    """Yield the field's path, the field's text and the fact, for each fact that a draft states."""
    evidence_language = language_of("\n".join(evidence.values()))
    values = texts_in(draft, output)
    for path, text in values:
        citations = [] if is_json(text) else _citation_spans(text, evidence, sources)
        for fact in facts_in(text, language_of(text, evidence_language)):
            first, last = fact.span
            if not any(start <= first and last <= end for start, end in citations):
                yield path, text, fact
    keys = Counter(texts_in(draft, output, keys=True)) - Counter(values)
    for path, key in keys:
        if not _POSITION.fullmatch(key):
            yield from ((path, key, fact) for fact in facts_in_key(key, evidence_language))


def _citation_spans(
    text: str, evidence: Mapping[str, str], sources: Mapping[str, str]
) -> list[Span]:
    """Return the spans whose numbers only point into a source. A link's target is still a fact."""
    spans = locations_in(text, sources)
    for citation in citations_in(text, evidence, sources):
        start, end = citation.span
        is_a_value = citation.unknown and _has_unit(text, end)  # as in "within [90] days"
        if all(map(_NUMBERED_SOURCE.fullmatch, citation.unknown)) and not is_a_value:
            target = text.find("](", start, end)
            spans.append((start, end if target < 0 else target))
    return spans


def _has_unit(text: str, at: int) -> bool:
    units, end = unit_after(text, at)
    return bool(units) and text[at:end].islower()
