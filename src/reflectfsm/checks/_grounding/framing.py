"""Decides whether a heading, lead-in or question only frames an answer, or states something.

"# Your refund is approved" and "Shall I send your free lamp?" are claims. So such a sentence is
judged, unless each of its words is accounted for in one of the ways that `only_frames` lists.
"""

import re
from collections.abc import Iterable

from .courtesies import SOURCE
from .words import stems

# The opening of a question such as "Would you like me to ..." or "Could you tell me your ...".
_OFFER_OR_REQUEST = re.compile(
    r"(?:would you like|do you (?:want|need))(?: me)?(?: to)?\b|do you have\b"
    r"|(?:shall|should|(?:how )?(?:can|may)) i\b|is there\b|what (?:is|are)(?: your)?\b"
    r"|(?:can|could|would) you(?: please)? (?:tell me|give me|share|provide|confirm)(?: your)?\b"
)
# A phrase that only points to the answer, such as "here is", "as follows" or "Step 1".
_SET_PHRASE = re.compile(
    r"\b(?:(?:here|below)(?: is| are|'s)|(?:you can |you should |please )?follow|are as follows"
    r"|(?:in|within) \d+ words(?: or (?:less|fewer))?|(?<=answer )is(?=:)|so note this"
    r"|(?:can be )?summari[sz]ed(?: as follows)?|as follows|you need to follow"
    r"|what (?:to do|you need to (?:do|know))|(?:i can )?(?:help|assist) you|to know"
    rf"|does (?:this|that) (?:help|answer your question)|{SOURCE}|^(?:step|option|method) \d\d?)\b",
    re.IGNORECASE,
)
_LABEL_WORD = re.compile(
    r"an?|the|these|this|that|of|for|to|on|with|about|and|or|any|some|more|other|further|else"
    r"|anything|today|following|below|next|key|main|brief|short|quick|summary|overview|since|news|my"
    r"|correct|final|guide|by|introduction|conclusion|help|start|proceed|continue|check"
    r"|order|number|name|email|address"
    r"|(?:step|answer|question|detail|note|tip|option|instruction|example|method|reference|point)s?"
)
# The opening of "To return a lamp:" or "Here is how to return a lamp:".
_ANNOUNCES_THE_ANSWER = re.compile(
    r"(?:to |here(?: is|'s) how |here are (?:the|some) |how (?:to|you can) "
    r"|(?:here(?: is|'s) )?(?:an?|the)(?: brief| step-by-step)? (?:answer|steps|guide) (?:to|on) )"
)
_NEGATION = re.compile(r"(?i)\b(?:no|not|never|cannot|only|unless|except)\b|n't\b")
_PARTICIPLE = re.compile(r"\w{3,}ed")


def only_frames(words: str, claims: Iterable[str], question: str, topics: frozenset[str]) -> bool:
    """Return whether the words assert nothing of their own.

    Apart from set phrases and labels, such as "here is" and "summary", they must do one of these:

    - name a single one of the `topics`, which are the words of the evidence and the question,
    - announce the answer in the words of the question, as in "To return a lamp, do this:", or
    - use only words of one of the `claims`, which is judged itself.
    """
    without_opening = _OFFER_OR_REQUEST.sub("", words.casefold(), count=1)
    rest = _SET_PHRASE.sub("", without_opening).strip(" ,")
    own_words = [word for word in re.findall(r"\w+", rest) if not _LABEL_WORD.fullmatch(word)]
    if not own_words:
        return True
    if (
        len(own_words) == 1
        and rest == without_opening.strip(" ,")
        and _is_a_topic(own_words[0], topics)
    ):
        return True
    if _ANNOUNCES_THE_ANSWER.match(without_opening) and stems(" ".join(own_words)) <= stems(
        f"{question} ways"
    ):
        return True
    return any(_repeats(own_words, claim) for claim in claims)


def _is_a_topic(word: str, topics: frozenset[str]) -> bool:
    return word.isalpha() and not _PARTICIPLE.fullmatch(word) and bool(stems(word) & topics)


def _repeats(words: list[str], claim: str) -> bool:
    """Return whether the words all come from the claim, and keep each of its negations."""
    claim = claim.casefold()
    claim_words = set(re.findall(r"\w+", claim))
    claim_stems = stems(claim)
    is_within = all(word in claim_words or stems(word) & claim_stems for word in words)
    negations = {found.removeprefix("n'") for found in _NEGATION.findall(claim)}
    return is_within and negations <= set(words)
