"""`supported(llm=)`: a chat model judges each sentence, and code looks up what it quotes.

Both halves are pure functions: a draft becomes a request, and a reply becomes findings. The machine
makes the call between them, as `_machine/asking.py` describes.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from .._machine.events import Asked, Checked
from .._machine.evidence import Evidence
from .._machine.values import Link, Reply
from .._support.errors import Misuse
from .._support.text import clipped
from .._support.types import Span
from .._text.fences import closed_blocks
from .._text.passages import sentences_in
from ._grounding import questions
from ._grounding.citations import Citation, citations_in
from ._grounding.claims import Claim, citations_by_sentence, placed_in_json, with_citations
from ._grounding.passage_ids import visible_with_passage_tags
from ._grounding.questions import NO_CLAIM, SUPPORTED, Answer
from ._grounding.quotations import is_substantial, look_up
from ._grounding.reporting import (
    evidence_for_claims,
    nearest_words,
    not_confirmed,
    not_supported,
    result_of_claims,
)
from ._reading import evidence_in, leaves_in

_MAX_TASK_LENGTH = 2000
"""How much of the user's latest words the model is shown, to know what a "Yes." answers."""
_MAX_REASON_LENGTH = 300
_TIME = re.compile(r"\(?\d\d?:\d\d")


def supported_by_llm(
    text: str,
    output: Any = None,
    *,
    sources: Any = None,
    _evidence: Evidence | None = None,
    _reply: Reply | None = None,
) -> Asked | Checked:
    """Return the question about a draft or, once `_reply` has the model's answer, the result."""
    if _evidence is None:
        raise Misuse(
            "supported(llm=) cannot be called directly, because the agent makes its model call. "
            "Put it in checks=[...], and pass the text as draft=."
        )
    evidence = evidence_in(_evidence, sources, visible_with_passage_tags)
    texts = evidence_for_claims(evidence, text)
    if output is None:
        citations = citations_in(text, texts, evidence["sources"])
        claims = _sentences(text, citations)
    else:
        citations = []
        claims = _fields(text, output, texts, evidence["sources"])
    answers: list[Answer] = []
    if claims:
        if _reply is None:
            task = "\n\n".join(evidence["turns"])[-_MAX_TASK_LENGTH:].strip()
            shown = [f"{c.path}: {c.statement}" if c.path else c.statement for c in claims]
            return Asked(questions.support_request(texts, task, text, shown))
        answers = questions.read_answers(_reply, len(claims))
    judged = [
        (claim, *_link_and_feedback(text, claim, answer, texts))
        for claim, answer in zip(claims, answers, strict=True)
        if answer.verdict != NO_CLAIM or claim.unknown_sources
    ]
    return result_of_claims(text, judged, citations, evidence["sources"])


def _sentences(text: str, citations: list[Citation]) -> list[Claim]:
    """Return every sentence with its citations, whatever it says. A code block counts as one."""
    blocks = [block.span for block in closed_blocks(text)]
    characters = list(text)
    for start, end in (*blocks, *(citation.span for citation in citations)):
        characters[start:end] = " " * (end - start)
    prose = "".join(characters)
    spans = sorted([*blocks, *_spans_with_content(prose)])
    if not spans and text.strip():  # even "+" or "[1]" may be an answer
        spans = [(len(text) - len(text.lstrip()), len(text.rstrip()))]
    claims = []
    for span, cited in zip(spans, citations_by_sentence(citations, spans), strict=True):
        claim = with_citations(span, "", cited)
        claims.append(claim._replace(statement=text[slice(*claim.span)]))
    return claims


def _spans_with_content(prose: str) -> Iterator[Span]:
    """Yield each sentence that has a letter, a digit or an emoji, unlike the ruler of a table."""
    previous_end = 0
    for start, end in sentences_in(prose):
        # The splitter takes a time at the start of a line for a mark, but it may be a claim.
        time = _TIME.search(prose, previous_end, start)
        first = time.start() if time else start
        previous_end = end
        if any(c.isalnum() or unicodedata.category(c) == "So" for c in prose[first:end]):
            yield first, end


def _fields(text: str, output: Any, texts: dict[str, str], sources: dict[str, str]) -> list[Claim]:
    """Return every sentence of every value of typed output, each with its span in the JSON."""
    found = []
    for path, leaf in leaves_in(output):
        value = json.dumps(leaf) if isinstance(leaf, bool) else str(leaf)
        for claim in _sentences(value, citations_in(value, texts, sources)):
            found.append((claim._replace(path=path), claim.statement))
    return placed_in_json(found, text)


def _link_and_feedback(
    text: str, claim: Claim, answer: Answer, texts: dict[str, str]
) -> tuple[Link, str]:
    """Return what the evidence really has for a claim, and the feedback if that is not enough."""
    cited = {name: texts[name] for name in claim.cited if name in texts}
    in_place = look_up(answer.quote, cited or texts) or []
    is_shown = any(is_substantial(quotation, claim.statement) for quotation in in_place)
    is_supported = answer.verdict == SUPPORTED and is_shown and not claim.unknown_sources
    quotations = in_place or look_up(answer.quote, texts) or []
    link = Link(
        claim=text[slice(*claim.span)],
        span=claim.span,
        path=claim.path,
        source=quotations[0].source if quotations else "",
        quote=" ... ".join(quotation.words for quotation in quotations),
        score=float(is_supported),
        supported=is_supported,
    )
    if answer.verdict == SUPPORTED and not quotations:
        return link, not_confirmed(link, "gave no quote that is in the sources")
    if answer.verdict == SUPPORTED and in_place and not is_shown:
        return link, not_confirmed(link, "quoted too few words of the sources to show it")
    feedback = [not_supported(link), clipped(answer.reason, _MAX_REASON_LENGTH)]
    if quotations and not in_place:
        feedback.append("It cites the wrong source.")
    if quotations:
        feedback.append(nearest_words(link))
    elif not answer.reason:
        feedback.append("The judge gave no reason. Say only what they say, or leave it out.")
    return link, " ".join(filter(None, feedback))
