"""Decides which of the user's words are evidence.

A user's statement can be. A question supports no claim, and an objection to a figure, as in "90
days is wrong", is not a source for that figure.
"""

from collections.abc import Callable, Iterator

from ..._machine.evidence import Evidence
from ..._text.edits import Edit, Edits
from .facts import facts_in, keys_in, keys_in_all
from .sentences import is_question, sentences
from .spelled import language_of


def all_evidence(evidence: Evidence) -> dict[str, str]:
    """Return all the evidence by name, including the user's turns and feedback."""
    texts = evidence["given"] | {"prompt": "\n\n".join(evidence["turns"])}
    feedback = _undisputed_feedback(evidence, list(texts.values()))
    return merge_texts(evidence["sources"], texts | {"feedback": "\n\n".join(feedback)})


def without_questions(evidence: Evidence) -> Evidence:
    """Return the evidence without the user's questions, such as "It is free, right?"."""
    return _with_questions_rewritten(evidence, lambda question: "")


def without_quantities_in_questions(evidence: Evidence) -> Evidence:
    """Return the evidence without the "90 days" of "Do I have 90 days for order 1042?"."""
    return _with_questions_rewritten(evidence, _remove_quantities)


def without_quantities(evidence: Evidence) -> Evidence:
    """Return the evidence without the quantities in the user's turns, such as "90 days".

    A plain number stays, because an answer may repeat "order 1042".
    """
    return evidence | {"turns": [_remove_quantities(turn) for turn in evidence["turns"]]}


def _remove_quantities(text: str) -> str:
    quantities = (fact for fact in facts_in(text, language_of(text)) if fact.is_quantity)
    return Edits(Edit(*fact.span, "that") for fact in quantities).applied(text)


def _with_questions_rewritten(evidence: Evidence, rewrite: Callable[[str], str]) -> Evidence:
    """Return the evidence with `rewrite` applied to each question in the turns and the feedback."""

    def rewritten(text: str) -> str:
        questions = (sentence for sentence in sentences(text) if is_question(sentence.text))
        return Edits(Edit(*one.span, rewrite(one.text)) for one in questions).applied(text)

    turns = [rewritten(turn) for turn in evidence["turns"]]
    feedback = [[rewritten(comment), draft] for comment, draft in evidence["feedback"]]
    return evidence | {"turns": turns, "feedback": feedback}


def merge_texts(sources: dict[str, str], others: dict[str, str]) -> dict[str, str]:
    """Return the sources and the other texts that are not empty. A source keeps its name."""
    merged = dict(sources)
    for name, text in others.items():
        if text.strip():
            merged[f"({name})" if name in sources else name] = text
    return merged


def _undisputed_feedback(evidence: Evidence, texts: list[str]) -> Iterator[str]:
    """Yield each piece of feedback without the unsourced facts of the draft that it was about."""
    for comment, draft in evidence["feedback"]:
        known = keys_in_all(tuple(evidence["sources"].values())).union(*map(keys_in, texts))
        language = language_of(draft)
        unsourced = [fact for fact in facts_in(draft, language) if not fact.is_in(known)]
        disputed = {key for fact in unsourced for keys in fact.readings for key in keys} - known
        mentioned = facts_in(comment, language_of(comment, language))
        edits = Edits(Edit(*fact.span, "that") for fact in mentioned if fact.gives & disputed)
        undisputed = edits.applied(comment)
        texts = [*texts, undisputed]
        yield undisputed
