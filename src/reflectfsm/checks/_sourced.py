"""`sourced`."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from .._core.asking.passages import passages_at
from .._core.evidence import Evidence
from .._core.values import Finding, Misuse, Span
from .._grounding.citations import marks_in
from .._grounding.claims import Claim
from .._grounding.facts import facts_in, keys_in
from .._grounding.hearsay import with_hearsay
from .._grounding.search import bears_on, index_of
from .._grounding.spelled import language_of
from .._support.keywords import require
from .._support.words import is_json
from .._user.check import Check
from ._reading import evidence_in, finding_at, texts_in, values_in

_NUMBERED = re.compile(r"(?i)(?:source |doc )?\d{1,2}")
_MOST_QUOTED = 10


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
) -> list[Finding]:
    evidence = evidence_in(_evidence, sources)
    if evidence["sources"]:  # a figure that the user asks about must not confirm itself
        evidence = evidence | {"turns": []}
    return _unsourced(texts_in(text, output), with_hearsay(evidence), evidence["sources"])


def _in_context(
    sources: Callable[[Any], Any], text: str, context: Any = None, output: Any = None
) -> list[Finding]:
    try:
        given = sources(context)
    except (ValueError, AssertionError) as error:  # which would pass for a reason
        raise Misuse(f"The function for sourced() raised {error!r}.") from error
    if given is None:
        raise Misuse("The function for sourced() gave None. Return a text, or a list of texts.")
    texts = values_in(list(given) if isinstance(given, Iterator) else given, keys=True)
    return _unsourced(texts_in(text, output), {"": "\n".join(text for _, text in texts)}, {})


def _unsourced(
    texts: list[tuple[str, str]], evidence: Mapping[str, str], sources: Mapping[str, str]
) -> list[Finding]:
    links = (name for name in sources if "." in name)  # a source's name may be its address
    known = frozenset().union(*map(keys_in, [*evidence.values(), *links]))
    usual, findings = language_of("\n".join(evidence.values())), list[Finding]()
    for path, text in texts:
        marks = [] if is_json(text) else marks_in(text, evidence, ())
        cited = [mark.span for mark in marks if all(map(_NUMBERED.fullmatch, mark.unknown))]
        for fact in facts_in(text, language_of(text, usual)):
            if fact.is_in(known) or any(start <= fact.span[0] < end for start, end in cited):
                continue
            reason = f"The {fact.kind} {text[slice(*fact.span)]} is not in the sources."
            if sources and len(findings) < _MOST_QUOTED:
                reason += _nearest(text, fact.span, path, sources)
            reason += " Correct it, or leave it out."
            findings.append(finding_at(reason, path, text, fact.span))
    return findings


def _nearest(text: str, span: Span, path: str, sources: Mapping[str, str]) -> str:
    """The sentence that is likeliest to have the right value, so that no model need search."""
    sentence = " ".join([path, *(text[start:end] for start, end in passages_at(text, [span]))])
    quote = index_of(sources).excerpt(Claim(span, sentence)).quote
    return f' They say: "{quote}"' if bears_on(quote, sentence) else ""
