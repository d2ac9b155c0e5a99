"""What a user says counts as evidence, but an objection to a figure is no source for it."""

from collections.abc import Iterator

from ..._machine.evidence import Evidence
from ..._text.edits import Edit, Edits
from .facts import facts_in, keys_in
from .sentences import is_question, sentences
from .spelled import language_of


def with_hearsay(evidence: Evidence) -> dict[str, str]:
    """All the evidence, by name. The feedback lacks the facts that were faults of its text."""
    texts = evidence["given"] | {"prompt": "\n\n".join(evidence["turns"])}
    said = "\n\n".join(_undisputed(evidence, [*texts.values(), *evidence["sources"].values()]))
    return joined(evidence["sources"], texts | {"feedback": said})


def without_questions(evidence: Evidence) -> Evidence:
    """A question such as "It is free, right?" may hold a figure, but it supports no claim."""
    turns = [_statements_of(turn) for turn in evidence["turns"]]
    feedback = [[_statements_of(said), about] for said, about in evidence["feedback"]]
    return evidence | {"turns": turns, "feedback": feedback}


def _statements_of(text: str) -> str:
    asked = (Edit(*one.span, "") for one in sentences(text) if is_question(one.text))
    return Edits(asked).applied(text)


def joined(sources: dict[str, str], others: dict[str, str]) -> dict[str, str]:
    """No name of ours takes the place of a source's."""
    ours = {f"({name})" if name in sources else name: text for name, text in others.items()}
    return sources | {name: text for name, text in ours.items() if text.strip()}


def _undisputed(evidence: Evidence, texts: list[str]) -> Iterator[str]:
    for said, about in evidence["feedback"]:
        known, language = frozenset().union(*map(keys_in, texts)), language_of(about)
        faults = [fact for fact in facts_in(about, language) if not fact.is_in(known)]
        disputed = {
            key for fault in faults for reading in fault.readings for key in reading
        } - known
        named = (f for f in facts_in(said, language_of(said, language)) if f.gives & disputed)
        said = Edits(Edit(*fact.span, "that") for fact in named).applied(said)
        texts = [*texts, said]
        yield said
