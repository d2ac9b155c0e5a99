"""Reduces an English sentence to what it asserts, without courtesies or talk of the sources.

In doubt, words stay: a courtesy that is taken for a claim is only removed, whereas a claim that is
taken for a courtesy gets past the judge.
"""

import re
from collections.abc import Iterator

from .courtesies import NAME, SAYS, SOURCE, any_of, is_courtesy, is_ignorance

_CONNECTIVE = (
    r"(?:yes|no|sure|however|therefore|thus|so|also|additionally|furthermore|moreover|overall"
    r"|finally|first|next|then|lastly|meanwhile|unfortunately|alternatively|for example"
    r"|in (?:summary|short|conclusion|addition|contrast)|on the other hand)"
)
_AS_STATED_IN = r"as (?:stated|mentioned|noted|described|explained|outlined|per|seen|shown) in"
# Words around a statement that add nothing, such as "However," or "according to the documents".
_FILLER = any_of(
    rf"\( ?(?:see |from |{_AS_STATED_IN} |according to )?{SOURCE}\)",
    rf",? ?\b(?:based on|according to|{_AS_STATED_IN}) {SOURCE}(?=[,.:)]|$),?",
    rf"^(?:{_CONNECTIVE}[,!]|note:|answer:|summary:) ",
    rf"^(?:{SOURCE} {SAYS}|(?:please )?(?:note|keep in mind)) that ",
    r"^we (?:can (?:see|say|conclude|infer)|know) that ",
    r"^it(?: is|'s) (?:also )?(?:worth noting|important to note) that ",
    rf"^(?:(?:according to|based on|per) ?,|{SAYS} that) ",  # A citation was here.
    r"^it (?:appears|seems|can be (?:concluded|inferred)) that ",
)
_VERB = r"(?:is|are|was|were|has|have|will|can|costs?|takes?|gets?)\b"
# What separates two clauses: a semicolon, a dash, a word such as "but", or a comma, "and" or "so"
# before a new subject. The group makes `split` keep it.
_CLAUSE_END = re.compile(
    r"(; | - |\s?\u2014\s?|,? (?:but|however|although|though|because),? "
    r"|(?:,|,? and|,? so) (?=(?:I|[Ii]t|[Yy]our?|[Ww]e|[Tt]hey)\b"
    rf"|(?!wh|how|if)(?:\w+ ){{0,4}}{_VERB}))"
)
_THANKS_BY_NAME = re.compile(rf"(?i)^(Thank[^,]*), {NAME}(?=[.!]$)")
_NOT_A_PREMISE = re.compile(
    r"(?i)(?:to|if|for|when|in|on|before|after|once|based|according|here|there|depending|wh\w+"
    r"|how|do|does|did|is|are|can|could|would|will|should|have)\b"
)
# Markdown's emphasis, backticks, alerts and link syntax, but not the "*" of "2*3".
_MARKUP = re.compile(
    r"(?<!\d)\*+|\*+(?!\d)|`|\[!\w+\]|(?<!\w)_+|_+(?!\w)|!?\[(?=[^\]]*\]\()|\]\([^)]*\)"
)


def statement_of(sentence: str, question: str = "") -> str:
    """Return what a sentence asserts, which may be nothing. `question` is the user's question."""
    kept = ""
    for joiner, clause in _clauses(sentence, question):
        if any(map(str.isalnum, clause)) and not is_ignorance(clause, question):
            kept = f"{kept}{joiner}{clause}" if kept else clause
    return without_filler(kept)


def admits_ignorance(sentence: str, question: str) -> bool:
    """Return whether a clause of the sentence says "I don't know"."""
    return any(is_ignorance(clause, question) for _, clause in _clauses(sentence, question))


def _clauses(sentence: str, question: str) -> Iterator[tuple[str, str]]:
    """Yield the words that join each clause to the last, and the clause without its courtesies."""
    pieces = _CLAUSE_END.split(_THANKS_BY_NAME.sub(r"\1", without_filler(sentence)))
    for joiner, clause in zip(["", *pieces[1::2]], pieces[::2], strict=True):
        parts = [part for part in clause.split(", ") if not is_courtesy(part, question)]
        yield joiner, ", ".join(parts)


def premise_of(sentence: str) -> str:
    """Return what a question or lead-in takes as given, as in "Since it is free, shall I...?"."""
    head = "".join(re.split(r"([,;] | - | ?[\u2013\u2014] ?(?!\d))", without_filler(sentence))[:-2])
    head = re.sub(r"(?i)^(?:since|because|given that|as) ", "", head)
    is_clause = len(head.split()) > 3 or re.search(f" {_VERB} ", head)
    return statement_of(head) if is_clause and not _NOT_A_PREMISE.match(head) else ""


def without_filler(text: str) -> str:
    """Return the text without Markdown, and without words that add nothing to a statement."""
    text = " ".join(_MARKUP.sub("", text).replace("\u2019", "'").split())
    while (shorter := re.sub(_FILLER, "", text, flags=re.IGNORECASE).strip()) != text:
        text = shorter
    return re.sub(r" (?=[.,;!](?:\s|$))", "", text)
