"""Which sentences of a text are claims, what each is about, and which sources it cites."""

import re
import textwrap
from bisect import bisect_right
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..._support.types import Span
from ..._text.excision import POINTS_BACK
from ..._text.fences import closed_blocks
from .citations import Mark
from .courtesies import NAME
from .framing import only_frames
from .sentences import Sentence, is_question, row_in_words, sentences
from .statements import admits_ignorance, premise_of, statement_of, unframed

_YES_OR_NO = re.compile(
    r"(?i)\W*(?:(?P<yes>yes|sure|of course|certainly|absolutely)"
    r"|(?:(?:unfortunately|sorry|I'm afraid),? )?not?)\b"
    r"(?:,? (?:i|we|you|it|they|that|there) (?:can|do|does|did|is|are|may|will|won)"
    r"(?: ?not|n?['\u2019]t)?|, no problem)?\W*"
)
_STANCE = re.compile(r"(?i)\W*(yes|no)[*_]*(?:[,;:]| ?[-\u2013\u2014] |\u2014)")
_ASSENT = re.compile(  # Courtesies that answer yes, check marks, and the thumbs-up and OK hands.
    r"(?i)\b(?:no (?:problem|worries)|sure thing|ok(?:ay)?|(?P<news>(?:good|great) news))\b[.!]?"
    r"|[\u2705\u2611\u2713\u2714\U0001f44c\U0001f44d]\ufe0f?"
)
_ASKS_PERMISSION = re.compile(r"(?i)(?:can|could|may)\b")
_ASKS_FOR_MORE = re.compile(
    r"(?i)(?:wh\w+|how)\b|(?:can|could|would|will) you (?:please )?"
    r"(?:tell|explain|help|show|give|list|describe|summari[sz]e|write|check|look|find|remind|let)\b"
)
_ASKS = re.compile(r"(?i)(?:can|could|may|is|are|will|does|do (?:i|you|we))\b[^.!]*")
_NO_VALUE = re.compile(r"(?i)\W*(?:n/?a|null|unknown|not (?:given|stated|specified))\W*")
_BARE = ("no.", "yes.")
_IS_A_SENTENCE = re.compile(r"\S+\s+\S+\s.*[.!]", re.DOTALL)
_SIGNATURE = re.compile(rf"(?i)(?:the |your )?{NAME}(?: customer)?(?: support| service)?(?: team)?")
_NEGATED = {
    "is": "is not",
    "was": "was not",
    "has": "does not have",
    "can": "cannot",
    "will": "will not",
    "should": "should not",
    "needs": "does not need",
    "requires": "does not require",
    "includes": "does not include",
}
_LONGEST_CODE = 600
_LIST_OF_SOURCES = re.compile(r"(?i)(?:sources?|references?|see|and|\W)*")
_MERE_LEAD = re.compile(r"(?i)\b(?:here (?:is|are)|here's|steps)\b|^\w+:$")
_POINTS_ON = re.compile(r"(?i)\b(?:here|this|these|follow\w*|below)\b")
_DENIAL = re.compile(r"(?i)\b(?:no|not|never|cannot|except|exclud\w+)\b|n't\b")
_FRAGMENT = 4
"""With fewer words, a list's item says nothing without its lead-in."""


class Setting(NamedTuple):
    """What a draft responds to, which tells a mere heading or "I don't know" from a claim."""

    question: str
    evidence: Collection[str]
    topics: frozenset[str]
    """The stems of the words in the question and the evidence."""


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


def claims_in(text: str, marks: list[Mark], setting: Setting) -> list[Claim]:
    """A bare "Yes." or "Paris." is a claim about the question in the prompt."""
    claims = list(_claims(text, marks, setting))
    asked_last = (one.text for one in sentences(setting.question[-1000:]))
    questions = [words for words in asked_last if is_question(words) or _ASKS.fullmatch(words)]
    if claims and questions:
        said, asked = claims[0].statement, questions[-1]
        answers_it = len(claims) == 1 and len(said.split()) < 3
        if said in _BARE:  # "Sure!" is a mere courtesy after "Can you tell me...?"
            is_plain = re.match(r"(?i)\W*(?:yes|no)\b(?! problem)", text[claims[0].span[0] :])
            answers_it = bool(is_plain) or not _ASKS_FOR_MORE.match(asked)
        if answers_it:
            claims[0] = claims[0]._replace(statement=f'The answer to "{asked}" is {said}')
        elif (word := _STANCE.match(text, claims[0].span[0])) and not _ASKS_FOR_MORE.match(asked):
            claims[0] = claims[0]._replace(stance=f'The answer to "{asked}" is {word[1].lower()}.')
    is_all = len(claims) == 1 and bool(re.match(r"(?i)\W*(?:yes|no)", text))
    claims = [claim for claim in claims if is_all or claim.statement not in _BARE]
    return _with_implied_answer(text, claims, questions[-1]) if questions else claims


def _with_implied_answer(text: str, claims: list[Claim], asked: str) -> list[Claim]:
    """Add the claim that a courtesy or an emoji makes, if it answers yes or is the whole answer."""
    if claims and (claims[0].stance or claims[0].statement.startswith('The answer to "')):
        return claims
    yes = f'The answer to "{asked}" is yes.'
    first_claim = claims[0].span[0] if claims else len(text)
    assent = _ASSENT.search(text)
    if assent and assent.start() <= first_claim and _answers_yes(assent, asked):
        if assent.end() <= first_claim:
            return [Claim(assent.span(), yes), *claims]
        return [claims[0]._replace(stance=yes), *claims[1:]]
    if claims or not text.strip() or closed_blocks(text):
        return claims
    if any(is_question(one.text) or admits_ignorance(one.text, asked) for one in sentences(text)):
        return []
    span = (len(text) - len(text.lstrip()), len(text.rstrip()))
    return [Claim(span, f'The answer to "{asked}" is {text.strip()[:_LONGEST_CODE]}')]


def _answers_yes(assent: re.Match[str], asked: str) -> bool:
    """Return whether the phrase means yes. After "Is there a fee?", good news means no."""
    if assent["news"] and not _ASKS_PERMISSION.match(asked):
        return False
    return not _ASKS_FOR_MORE.match(asked)


def claims_of_field(
    path: str, value: str, marks: list[Mark], setting: Setting, owner: str = ""
) -> list[Claim]:
    """Sentences speak for themselves. Anything less says what the field is.

    `owner` names the record that has the field, where a list has several records.
    """
    if _NO_VALUE.fullmatch(value) or not any(map(str.isalnum, value)):
        return []
    name = _field_name(path)
    claims = list(_claims(value, marks, setting))
    is_prose = value.rstrip().endswith((".", "!", "?")) or len(value.split()) >= _FRAGMENT
    if not (claims or is_prose or marks):  # as a status, "OK" is no courtesy
        claims = [Claim((0, len(value)), value)]
    if name and len(claims) == 1 and not _IS_A_SENTENCE.fullmatch(claims[0].statement):
        subject = f"{name} of {owner}" if owner else name
        claims = [claims[0]._replace(statement=f"The {subject} is {claims[0].statement}")]
    return [claim._replace(context=claim.context or name, path=path) for claim in claims]


def claim_of_flag(path: str, value: bool, question: str, owner: str = "") -> Claim:
    """A boolean field in words: `is_refundable: false` is "It is not refundable"."""
    name, span = _field_name(path, steps=1), (0, len(str(value)))
    verb, _, rest = name.partition(" ")
    if not name or name in ("answer", "result", "value", "response"):
        statement = f'The answer to "{question}" is {_BARE[value]}'
    elif verb in _NEGATED and rest:
        statement = f"{owner or 'It'} {verb if value else _NEGATED[verb]} {rest}."
    else:
        statement = f"{owner or 'It'} {'is' if value else 'is not'} {name}."
    return Claim(span, statement, context=f"{_field_name(path)} {question}", path=path)


def _field_name(path: str, steps: int = 2) -> str:
    named = [step for step in path.split(".") if not step.isdigit()][-steps:]
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", " ".join(named)).lower()


def _claims(text: str, marks: list[Mark], setting: Setting) -> Iterator[Claim]:
    letters = list(text)
    for start, end in (mark.span for mark in marks):
        letters[start:end] = " " * (end - start)
    found = [one for one in sentences("".join(letters)) if one.kind != "code"]
    for index, (one, following) in enumerate(zip(found, [*found[1:], None], strict=False)):
        leads_nowhere = one.kind == "lead_in" and (following is None or following.kind == "heading")
        if leads_nowhere and not _POINTS_ON.search(one.text):  # so it speaks for itself
            found[index] = one._replace(kind="prose")
    shares = _shared_out(marks, found)
    claims: dict[int, Claim] = {}
    before = ""
    for index, (sentence, previous) in enumerate(zip(found, [None, *found], strict=False)):
        if statement := _stated(sentence, previous, setting.question):
            claims[index] = _in_context(
                _claim(sentence, statement, shares[index]), sentence, before
            )
            before = statement
    judged = [claim.statement for claim in claims.values()]
    for index, sentence in enumerate(found):
        words = statement_of(sentence.text, setting.question) if _may_frame(sentence) else ""
        rest = words.replace(claims[index].statement, "") if index in claims else words
        if not only_frames(rest, judged, setting.question, setting.topics):
            claims[index] = _claim(sentence, words, shares[index])
    yield from sorted([*claims.values(), *_in_fences(text, setting.evidence)])


def _claim(sentence: Sentence, statement: str, marks: list[Mark]) -> Claim:
    start, end = sentence.span
    for mark in marks:
        if mark.span[0] <= end < mark.span[1]:
            end = mark.span[1]
    return Claim((start, end), statement, marks=tuple(marks))


def _in_fences(text: str, evidence: Collection[str]) -> Iterator[Claim]:
    """A block of code is judged and removed as a whole, unless it is copied from the evidence."""
    for block in closed_blocks(text):
        code = " ".join(block.code.split())
        if not any(code in " ".join(source.split()) for source in evidence):
            for piece in textwrap.wrap(code, _LONGEST_CODE):
                yield Claim(block.span, piece)


def _shared_out(marks: list[Mark], found: list[Sentence]) -> list[list[Mark]]:
    """A mark belongs to the sentence that it stands in, or else follows."""
    starts, shares = [sentence.span[0] for sentence in found], [list[Mark]() for _ in found]
    for mark in marks if found else ():
        shares[max(bisect_right(starts, mark.span[0]) - 1, 0)].append(mark)
    return shares


def _may_frame(sentence: Sentence) -> bool:
    return sentence.kind in ("heading", "lead_in") or is_question(sentence.text)


def _stated(sentence: Sentence, before: Sentence | None, question: str) -> str:
    words = sentence.text
    is_signature = before and before.text.endswith(",") and not statement_of(before.text)
    if sentence.kind == "heading" or (is_signature and _SIGNATURE.fullmatch(words)):
        return ""
    if _may_frame(sentence):
        return premise_of(words)
    if short := _YES_OR_NO.fullmatch(words):
        return _BARE[bool(short["yes"])]
    return "" if _LIST_OF_SOURCES.fullmatch(words) else statement_of(words, question)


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
