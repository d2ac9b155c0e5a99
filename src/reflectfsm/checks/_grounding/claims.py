"""Finds the claims of a draft, what each is about, and which sources it cites."""

import re
import textwrap
from bisect import bisect_right
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..._machine.findings import located
from ..._machine.values import Finding
from ..._support.types import Span
from ..._text.excision import POINTS_BACK
from ..._text.fences import closed_blocks
from .citations import Citation
from .courtesies import NAME
from .framing import only_frames
from .sentences import Sentence, is_question, row_in_words, sentences
from .statements import admits_ignorance, premise_of, statement_of, without_filler

# A whole sentence that only says yes or no, such as "Of course!" or "No, it isn't.".
_YES_OR_NO = re.compile(
    r"(?i)\W*(?:(?P<yes>yes|sure|of course|certainly|absolutely)"
    r"|(?:(?:unfortunately|sorry|I'm afraid),? )?not?)\b"
    r"(?:,? (?:i|we|you|it|they|that|there) (?:can|do|does|did|is|are|may|will|won)"
    r"(?: ?not|n?['\u2019]t)?|, no problem)?\W*"
)
# The "Yes," or "No," that opens a longer sentence.
_STANCE = re.compile(r"(?i)\W*(yes|no)[*_]*(?:[,;:]| ?[-\u2013\u2014] |\u2014)")
_ASSENT = re.compile(  # Courtesies that answer yes, check marks, and the thumbs-up and OK hands.
    r"(?i)\b(?:no (?:problem|worries)|sure thing|ok(?:ay)?|(?P<news>(?:good|great) news))\b[.!]?"
    r"|[\u2705\u2611\u2713\u2714\U0001f44c\U0001f44d]\ufe0f?"
)
_ASKS_PERMISSION = re.compile(r"(?i)(?:can|could|may)\b")
# A question that yes or no does not answer, such as "How ...?" or "Can you tell me ...?".
_ASKS_FOR_MORE = re.compile(
    r"(?i)(?:wh\w+|how)\b|(?:can|could|would|will) you (?:please )?"
    r"(?:tell|explain|help|show|give|list|describe|summari[sz]e|write|check|look|find|remind|let)\b"
)
# A yes-or-no question that may lack its question mark, such as "can i return it".
_ASKS = re.compile(r"(?i)(?:can|could|may|is|are|will|does|do (?:i|you|we))\b[^.!]*")
_NO_VALUE = re.compile(r"(?i)\W*(?:n/?a|null|unknown|not (?:given|stated|specified))\W*")
# These are indexed by a boolean.
_BARE_ANSWERS = ("no.", "yes.")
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
_MAX_CLAIM_LENGTH = 600
_LIST_OF_SOURCES = re.compile(r"(?i)(?:sources?|references?|see|and|\W)*")
_EMPTY_LEAD_IN = re.compile(r"(?i)\b(?:here (?:is|are)|here's|steps)\b|^\w+:$")
_POINTS_FORWARD = re.compile(r"(?i)\b(?:here|this|these|follow\w*|below)\b")
_DENIAL = re.compile(r"(?i)\b(?:no|not|never|cannot|except|exclud\w+)\b|n't\b")
_MIN_SENTENCE_WORDS = 4
"""With fewer words than this, a list item says nothing without its lead-in."""


class Setting(NamedTuple):
    """What a draft responds to, which helps to tell a heading or "I don't know" from a claim."""

    question: str
    evidence: Collection[str]
    topics: frozenset[str]
    """The stems of the words in the question and the evidence."""


class Claim(NamedTuple):
    """One assertion of a draft, which the evidence must support."""

    span: Span
    statement: str
    """What it asserts, in the words that the judge reads."""
    context: str = ""
    """Earlier words that show what it is about."""
    citations: tuple[Citation, ...] = ()
    path: str = ""
    """The path of its field, in typed output."""
    stance: str = ""
    """The answer that its opening "Yes," or "No," gives to the user's question, as a sentence."""

    @property
    def cited(self) -> list[str]:
        """The names of the sources that it cites."""
        return [name for citation in self.citations for name in citation.sources]

    @property
    def unknown_sources(self) -> list[str]:
        """The labels that it cites although no source has them."""
        return [label for citation in self.citations for label in citation.unknown]


def claims_in(text: str, citations: list[Citation], setting: Setting) -> list[Claim]:
    """Return the claims of a text. A bare "Yes." or "Paris." is one about the user's question."""
    claims = _claims(text, citations, setting)
    asked = _last_question(setting.question)
    if claims and asked:
        claims[0] = _as_answer(claims[0], text, asked, is_alone=len(claims) == 1)
    is_whole_answer = len(claims) == 1 and re.match(r"(?i)\W*(?:yes|no)", text)
    if not is_whole_answer:
        claims = [claim for claim in claims if claim.statement not in _BARE_ANSWERS]
    return _with_implied_answer(text, claims, asked) if asked else claims


def _last_question(turn: str) -> str:
    """Return the last question in the user's turn, or an empty string."""
    texts = (sentence.text for sentence in sentences(turn[-1000:]))
    questions = [text for text in texts if is_question(text) or _ASKS.fullmatch(text)]
    return questions[-1] if questions else ""


def _as_answer(claim: Claim, text: str, asked: str, *, is_alone: bool) -> Claim:
    """Return the first claim of a text, tied to the question if it is or opens with the answer."""
    start = claim.span[0]
    is_yes_or_no_question = not _ASKS_FOR_MORE.match(asked)
    if claim.statement in _BARE_ANSWERS:  # "Sure!" is only a courtesy after "Can you tell me...?"
        is_explicit = re.match(r"(?i)\W*(?:yes|no)\b(?! problem)", text[start:])
        is_the_answer = bool(is_explicit) or is_yes_or_no_question
    else:
        is_the_answer = is_alone and len(claim.statement.split()) < 3
    if is_the_answer:
        return claim._replace(statement=f'The answer to "{asked}" is {claim.statement}')
    stance = _STANCE.match(text, start)
    if stance and is_yes_or_no_question:
        return claim._replace(stance=f'The answer to "{asked}" is {stance[1].lower()}.')
    return claim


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
    if any(
        is_question(sentence.text) or admits_ignorance(sentence.text, asked)
        for sentence in sentences(text)
    ):
        return []
    span = (len(text) - len(text.lstrip()), len(text.rstrip()))
    return [Claim(span, f'The answer to "{asked}" is {text.strip()[:_MAX_CLAIM_LENGTH]}')]


def _answers_yes(assent: re.Match[str], asked: str) -> bool:
    """Return whether the phrase means yes. After "Is there a fee?", good news means no."""
    if assent["news"] and not _ASKS_PERMISSION.match(asked):
        return False
    return not _ASKS_FOR_MORE.match(asked)


def claims_of_field(
    path: str, value: str, citations: list[Citation], setting: Setting, owner: str = ""
) -> list[Claim]:
    """Return the claims of one field of typed output.

    A full sentence is a claim as it stands. Anything shorter becomes "The <field> is <value>".
    `owner` names the record that has the field, where a list has several records.
    """
    if _NO_VALUE.fullmatch(value) or not any(map(str.isalnum, value)):
        return []
    name = _field_name(path)
    claims = _claims(value, citations, setting)
    is_prose = value.rstrip().endswith((".", "!", "?")) or len(value.split()) >= _MIN_SENTENCE_WORDS
    if not (claims or is_prose or citations):  # As a status, "OK" is a claim.
        claims = [Claim((0, len(value)), value)]
    if name and len(claims) == 1 and not _IS_A_SENTENCE.fullmatch(claims[0].statement):
        subject = f"{name} of {owner}" if owner else name
        claims = [claims[0]._replace(statement=f"The {subject} is {claims[0].statement}")]
    return [claim._replace(context=claim.context or name, path=path) for claim in claims]


def claim_of_flag(path: str, value: bool, question: str, owner: str = "") -> Claim:
    """Return the claim of a boolean field: `is_refundable: false` is "It is not refundable"."""
    name = _field_name(path, steps=1)
    span = (0, len(str(value)))
    verb, _, rest = name.partition(" ")
    if not name or name in ("answer", "result", "value", "response"):
        statement = f'The answer to "{question}" is {_BARE_ANSWERS[value]}'
    elif verb in _NEGATED and rest:
        statement = f"{owner or 'It'} {verb if value else _NEGATED[verb]} {rest}."
    else:
        statement = f"{owner or 'It'} {'is' if value else 'is not'} {name}."
    return Claim(span, statement, context=f"{_field_name(path)} {question}", path=path)


def placed_in_json(claims: list[tuple[Claim, str]], text: str) -> list[Claim]:
    """Return the claims of fields, each given with its own words, with their spans in the JSON."""
    findings = [Finding(str(claim.span), words, path=claim.path) for claim, words in claims]
    spans = {(f.path, f.reason): f.span for f in reversed(located(findings, text))}
    return [
        claim._replace(span=spans[claim.path, str(claim.span)] or (0, len(text)))
        for claim, _ in claims
    ]


def _field_name(path: str, steps: int = 2) -> str:
    """Return the last steps of a field's path as words, without the indexes of lists."""
    named = [step for step in path.split(".") if not step.isdigit()][-steps:]
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", " ".join(named)).lower()


def _claims(text: str, citations: list[Citation], setting: Setting) -> list[Claim]:
    """Return the claims of a text's sentences and code blocks, in order."""
    prose = _prose_sentences(text, citations)
    by_sentence = citations_by_sentence(citations, [sentence.span for sentence in prose])
    claims: dict[int, Claim] = {}
    previous_statement = ""
    for index, sentence in enumerate(prose):
        previous = prose[index - 1] if index else None
        if statement := _statement(sentence, previous, setting.question):
            claim = with_citations(sentence.span, statement, by_sentence[index])
            claims[index] = _with_context(claim, sentence, previous_statement)
            previous_statement = statement
    # A heading, lead-in or question is a claim too, unless it only frames the other claims.
    judged = [claim.statement for claim in claims.values()]
    for index, sentence in enumerate(prose):
        if not _may_frame(sentence):
            continue
        statement = statement_of(sentence.text, setting.question)
        rest = statement.replace(claims[index].statement, "") if index in claims else statement
        if not only_frames(rest, judged, setting.question, setting.topics):
            claims[index] = with_citations(sentence.span, statement, by_sentence[index])
    return sorted([*claims.values(), *_claims_in_code(text, setting.evidence)])


def _prose_sentences(text: str, citations: list[Citation]) -> list[Sentence]:
    """Return the sentences outside code blocks, with their citations blanked out."""
    characters = list(text)
    for citation in citations:
        start, end = citation.span
        characters[start:end] = " " * (end - start)
    prose = [sentence for sentence in sentences("".join(characters)) if sentence.kind != "code"]
    for index, sentence in enumerate(prose):
        ends_section = index + 1 == len(prose) or prose[index + 1].kind == "heading"
        if (
            sentence.kind == "lead_in"
            and ends_section
            and not _POINTS_FORWARD.search(sentence.text)
        ):
            prose[index] = sentence._replace(kind="prose")  # It introduces nothing.
    return prose


def with_citations(span: Span, statement: str, citations: list[Citation]) -> Claim:
    """Return a sentence's claim, whose span includes the citations that follow it directly."""
    start, end = span
    for citation in citations:
        if citation.span[0] <= end < citation.span[1]:
            end = citation.span[1]
    return Claim((start, end), statement, citations=tuple(citations))


def _claims_in_code(text: str, evidence: Collection[str]) -> Iterator[Claim]:
    """Yield the claims of code blocks that are not copied from the evidence.

    Each has the span of its whole block, so a block is removed as a whole.
    """
    for block in closed_blocks(text):
        code = " ".join(block.code.split())
        if not any(code in " ".join(source.split()) for source in evidence):
            for piece in textwrap.wrap(code, _MAX_CLAIM_LENGTH):
                yield Claim(block.span, piece)


def citations_by_sentence(citations: list[Citation], spans: list[Span]) -> list[list[Citation]]:
    """Return each sentence's citations, which are those that stand in it or after it."""
    if not spans:
        return []
    starts = [start for start, _ in spans]
    by_sentence: list[list[Citation]] = [[] for _ in spans]
    for citation in citations:
        index = max(bisect_right(starts, citation.span[0]) - 1, 0)
        by_sentence[index].append(citation)
    return by_sentence


def _may_frame(sentence: Sentence) -> bool:
    return sentence.kind in ("heading", "lead_in") or is_question(sentence.text)


def _statement(sentence: Sentence, before: Sentence | None, question: str) -> str:
    """Return what a sentence asserts, which may be nothing. `before` is the previous sentence."""
    words = sentence.text
    is_signature = before and before.text.endswith(",") and not statement_of(before.text)
    if sentence.kind == "heading" or (is_signature and _SIGNATURE.fullmatch(words)):
        return ""
    if _may_frame(sentence):
        return premise_of(words)
    if short := _YES_OR_NO.fullmatch(words):
        return _BARE_ANSWERS[bool(short["yes"])]
    return "" if _LIST_OF_SOURCES.fullmatch(words) else statement_of(words, question)


def _with_context(claim: Claim, sentence: Sentence, previous_statement: str) -> Claim:
    """Return the claim with what it needs from its header, its lead-in or the claim before it."""
    parent = without_filler(sentence.parent.text) if sentence.parent else ""
    if sentence.parent and sentence.kind == "row" and "|" in parent:
        row = row_in_words(sentence.parent.cells(parent), sentence.cells(claim.statement))
        return claim._replace(statement=row)
    if sentence.kind == "item" and sentence.begins_line and parent.endswith(":"):
        is_fragment = len(claim.statement.split()) < _MIN_SENTENCE_WORDS
        is_denied = _DENIAL.search(parent)  # Without its lead-in, the item would say the opposite.
        if is_denied or (is_fragment and not _EMPTY_LEAD_IN.search(parent)):
            return claim._replace(statement=f"{parent} {claim.statement}")
    points_back = POINTS_BACK.match(claim.statement)
    return claim._replace(context=previous_statement if points_back else parent)
