"""Headings, lead-ins and questions, which frame an answer but can also state something.

"# Your refund is approved" and "Shall I send your free lamp?" are claims. So such a sentence is
judged, unless each of its words is accounted for in one of the ways that `only_frames` lists.
"""

import re
from collections.abc import Iterable

from .courtesies import SOURCE
from .words import stems

_OFFER_OR_REQUEST = re.compile(
    r"(?:would you like|do you (?:want|need))(?: me)?(?: to)?\b|do you have\b"
    r"|(?:shall|should|(?:how )?(?:can|may)) i\b|is there\b|what (?:is|are)(?: your)?\b"
    r"|(?:can|could|would) you(?: please)? (?:tell me|give me|share|provide|confirm)(?: your)?\b"
)
_POINTER = re.compile(
    r"\b(?:(?:here|below)(?: is| are|'s)|(?:you can |you should |please )?follow|are as follows"
    r"|(?:in|within) \d+ words(?: or (?:less|fewer))?|(?<=answer )is(?=:)|so note this"
    r"|(?:can be )?summari[sz]ed(?: as follows)?|as follows|you need to follow"
    r"|what (?:to do|you need to (?:do|know))|(?:i can )?(?:help|assist) you|to know"
    rf"|does (?:this|that) (?:help|answer your question)|{SOURCE}|^(?:step|option|method) \d\d?)\b",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"an?|the|these|this|that|of|for|to|on|with|about|and|or|any|some|more|other|further|else"
    r"|anything|today|following|below|next|key|main|brief|short|quick|summary|overview|since|news|my"
    r"|correct|final|guide|by|introduction|conclusion|help|start|proceed|continue|check"
    r"|order|number|name|email|address"
    r"|(?:step|answer|question|detail|note|tip|option|instruction|example|method|reference|point)s?"
)
_ANNOUNCES_THE_ANSWER = re.compile(
    r"(?:to |here(?: is|'s) how |here are (?:the|some) |how (?:to|you can) "
    r"|(?:here(?: is|'s) )?(?:an?|the)(?: brief| step-by-step)? (?:answer|steps|guide) (?:to|on) )"
)
_NEGATION = re.compile(r"(?i)\b(?:no|not|never|cannot|only|unless|except)\b|n't\b")
_PARTICIPLE = re.compile(r"\w{3,}ed")


def only_frames(words: str, claims: Iterable[str], question: str, topics: frozenset[str]) -> bool:
    """Apart from set phrases and labels, such as "here is" and "summary", it must do one of these:

    - name a single one of the `topics`, which are the words of the evidence and the question,
    - announce the answer in the words of the question, as in "To return a lamp, do this:", or
    - use only words of one of the `claims`, which is judged itself.
    """
    plain = _OFFER_OR_REQUEST.sub("", words.casefold(), count=1)
    rest = _POINTER.sub("", plain).strip(" ,")
    own = [word for word in re.findall(r"\w+", rest) if not _LABEL.fullmatch(word)]
    if not own:
        return True
    if len(own) == 1 and rest == plain.strip(" ,") and _is_a_topic(own[0], topics):
        return True
    if _ANNOUNCES_THE_ANSWER.match(plain) and stems(" ".join(own)) <= stems(f"{question} ways"):
        return True
    return any(_repeats(own, claim) for claim in claims)


def _is_a_topic(word: str, topics: frozenset[str]) -> bool:
    return word.isalpha() and not _PARTICIPLE.fullmatch(word) and bool(stems(word) & topics)


def _repeats(words: list[str], claim: str) -> bool:
    """A heading that drops the "not" of a claim says something else."""
    claim = claim.casefold()
    written, meant = set(re.findall(r"\w+", claim)), stems(claim)
    is_within = all(word in written or stems(word) & meant for word in words)
    negations = {found.removeprefix("n'") for found in _NEGATION.findall(claim)}
    return is_within and negations <= set(words)
