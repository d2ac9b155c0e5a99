"""Which sentences of a text are claims, what each is about, and which sources it cites."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from .._core.asking.excision import POINTS_BACK
from .._core.values import Span
from .citations import Mark
from .sentences import Sentence, is_question, row_in_words, sentences
from .statements import premise_of, statement_of, unframed

_YES_OR_NO = re.compile(
    r"(?i)\W*(?:(?P<yes>yes|sure|of course|certainly|absolutely)"
    r"|(?:(?:unfortunately|sorry|I'm afraid),? )?not?)\b"
    r"(?:,? \w+ (?:can|do|is|are|may|will|won)(?:\w*| not|n?['\u2019]t)|, no problem)?\W*"
)
_STANCE = re.compile(r"(?i)\W*(yes|no)[*_]*(?:[,;:]| ?[-\u2013\u2014] |\u2014)")
_ASKS_FOR_MORE = re.compile(
    r"(?i)(?:wh\w+|how)\b|(?:can|could|would|will) you (?:please )?"
    r"(?:tell|explain|help|show|give|list|describe|summari[sz]e|write|check|look|find|remind|let)\b"
)
_ASKS = re.compile(r"(?i)(?:can|could|may|is|are|will|does|do (?:i|you|we))\b[^.!]*")
_NO_VALUE = re.compile(r"(?i)\W*(?:n/?a|none|null|unknown|not (?:given|stated|specified))\W*")
_BARE = ("no.", "yes.")
_IS_A_SENTENCE = re.compile(r"\S+\s+\S+\s.*[.!]", re.DOTALL)
_NAME = re.compile(r"(?:[A-Z]\w* ?|\d+[a-z]{3,} ){1,4}")
_LIST_OF_SOURCES = re.compile(r"(?i)(?:sources?|references?|see|and|\W)*")
_MERE_LEAD = re.compile(r"(?i)\b(?:here (?:is|are)|here's|steps)\b|^\w+:$")
_POINTS_ON = re.compile(r"(?i)\b(?:here|this|these|follow\w*|below)\b")
_DENIAL = re.compile(r"(?i)\b(?:no|not|never|cannot|except|exclud\w+)\b|n't\b")
_FRAGMENT = 4
"""With fewer words, a list's item says nothing without its lead-in."""


class Claim(NamedTuple):
    span: Span
    statement: str
    context: str = ""
    """Words before it that tell what it is about."""
    marks: tuple[Mark, ...] = ()
    path: str = ""
    stance: str = ""
    """What the "Yes," or "No," that begins it says of the user's question."""

    @property
    def cited(self) -> list[str]:
        return [name for mark in self.marks for name in mark.named]

    @property
    def miscited(self) -> list[str]:
        return [label for mark in self.marks for label in mark.unknown]


def claims_in(text: str, marks: list[Mark], prompt: str = "") -> list[Claim]:
    """A bare "Yes." or "Paris." is a claim about the question in the prompt."""
    claims = list(_claims(text, marks))
    asked_last = (one.text for one in sentences(prompt[-1000:]))
    questions = [words for words in asked_last if is_question(words) or _ASKS.fullmatch(words)]
    if claims and questions:
        said, asked = claims[0].statement, questions[-1]
        answers_it = len(claims) == 1 and len(said.split()) < 3
        if said in _BARE:  # "Sure!" is a mere courtesy after "Can you tell me...?"
            answers_it = not _ASKS_FOR_MORE.match(asked)
        if answers_it:
            claims[0] = claims[0]._replace(statement=f'The answer to "{asked}" is {said}')
        elif (word := _STANCE.match(text, claims[0].span[0])) and not _ASKS_FOR_MORE.match(asked):
            claims[0] = claims[0]._replace(stance=f'The answer to "{asked}" is {word[1].lower()}.')
    is_all = len(claims) == 1 and bool(re.match(r"(?i)\W*(?:yes|no)", text))
    return [claim for claim in claims if is_all or claim.statement not in _BARE]


def claims_of_field(path: str, value: str, marks: list[Mark]) -> list[Claim]:
    """Sentences speak for themselves. Anything less says what the field is."""
    steps = [step for step in path.split(".") if not step.isdigit()][-2:]
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", " ".join(steps)).lower()
    claims = [] if _NO_VALUE.fullmatch(value) else list(_claims(value, marks))
    if name and len(claims) == 1 and not _IS_A_SENTENCE.fullmatch(claims[0].statement):
        claims = [claims[0]._replace(statement=f"The {name} is {claims[0].statement}")]
    return [claim._replace(context=claim.context or name, path=path) for claim in claims]


def _claims(text: str, marks: list[Mark]) -> Iterator[Claim]:
    letters = list(text)
    for start, end in (mark.span for mark in marks):
        letters[start:end] = " " * (end - start)
    found = list(sentences("".join(letters)))
    for index, (one, following) in enumerate(zip(found, [*found[1:], None], strict=False)):
        leads_nowhere = one.kind == "lead_in" and (following is None or following.kind == "heading")
        if leads_nowhere and not _POINTS_ON.search(one.text):  # so it speaks for itself
            found[index] = one._replace(kind="prose")
    stated = list(map(_stated, found, [None, *found]))
    if not any(stated):  # a fence is no way round the judge
        stated = [unframed(one.text) if _is_in_a_fence(one) else "" for one in found]
    before = ""
    for sentence, statement, own in zip(found, stated, _shared_out(marks, found), strict=True):
        if statement:
            start, end = sentence.span
            for mark in own:
                end = mark.span[1] if mark.span[0] <= end < mark.span[1] else end
            yield _in_context(Claim((start, end), statement, marks=tuple(own)), sentence, before)
            before = statement


def _shared_out(marks: list[Mark], found: list[Sentence]) -> list[list[Mark]]:
    """A mark belongs to the sentence that it stands in, or else follows."""
    starts, shares = [sentence.span[0] for sentence in found], [list[Mark]() for _ in found]
    for mark in marks if found else ():
        shares[max(bisect_right(starts, mark.span[0]) - 1, 0)].append(mark)
    return shares


def _stated(sentence: Sentence, before: Sentence | None) -> str:
    words = sentence.text
    is_signature = before and before.text.endswith(",") and not statement_of(before.text)
    if sentence.kind in ("heading", "code") or (is_signature and _NAME.fullmatch(words)):
        return ""
    if sentence.kind == "lead_in" or is_question(words):
        return premise_of(words)
    if short := _YES_OR_NO.fullmatch(words):
        return _BARE[bool(short["yes"])]
    return "" if _LIST_OF_SOURCES.fullmatch(words) else statement_of(words)


def _is_in_a_fence(sentence: Sentence) -> bool:
    return sentence.kind == "code" and not sentence.text.startswith(("```", "~~~"))


def _in_context(claim: Claim, sentence: Sentence, before: str) -> Claim:
    lead = unframed(sentence.lead.text) if sentence.lead else ""
    if sentence.lead and sentence.kind == "row" and "|" in lead:
        row = row_in_words(sentence.lead.cells(lead), sentence.cells(claim.statement))
        return claim._replace(statement=row)
    is_fragment = sentence.kind == "item" and len(claim.statement.split()) < _FRAGMENT
    is_denied = sentence.kind == "item" and _DENIAL.search(lead)  # alone, it says the opposite
    needs_it = is_denied or (is_fragment and not _MERE_LEAD.search(lead))
    if needs_it and sentence.begins_line and lead.endswith(":"):
        return claim._replace(statement=f"{lead} {claim.statement}")
    return claim._replace(context=before if POINTS_BACK.match(claim.statement) else lead)
