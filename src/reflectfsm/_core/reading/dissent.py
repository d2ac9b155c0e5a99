"""Whether the words around an approval take it back, or make it a mere example.

Doubt costs one more question to the critic, and a miss passes a bad answer off as approved.
"""

import re

_NOT = r"(?:\bnot|n't|\bcannot|\bnever|\bno longer|\bfar from|\bhardly|\bunable to|\brefuse to)\b"
_PRAISE = (
    r"satisf\w+|approv\w+|accept\w*|pass\w*|meets?|met|good|ready|correct\w*|ok|okay|fine|right"
    r"|adequate|sufficient|accurate|fulfil\w*|compl\w+|answers?|follows?|address\w*|valid|true"
    r"|appl(?:y|ies)|deserves?|qualif\w+|sign off|mean|enough|there yet|the case"
)
_DENIED = re.compile(rf"{_NOT}(?: \w+){{0,3}} (?:{_PRAISE})\b")
_BLAME = re.compile(
    r"\b(?:un(?:satisf|accept|approv)\w+|disapprov\w+|reject\w*|fail\w*|den(?:y|ied)|wrong|false"
    r"|in(?:correct|accurate|adequate|sufficient|complete|valid)|falls? short|violates?|breaks?"
    r"|(?:is|are) missing|lacks|omits|misses|retract\w*|withdraw\w*|disregard|correction|mistaken"
    r"|second thoughts?|scratch that|take (?:that|it) back|changed? my \w+"
    r"|ignore (?:that|the above)"
    r"|(?:needs?|requires?)(?: \w+){0,2} (?:work|fix\w*|chang\w+|revis\w+|rewrit\w+|improv\w+)"
    r"|(?:must|should|has to) be (?:fixed|changed|corrected|revised|rewritten|redone)"
    r"|(?:satisfactory|verdict|approved|answer|actually|wait|met) no(?! \w))\b"
)
_EXCUSED = re.compile(rf"(?:\bno|\bnothing|\bnone|\bwithout|\bnor|{_NOT})(?: \w+){{0,4}} $")
_SUPPOSED = re.compile(
    r"\b(?:would|could|might|if|once|unless|otherwise|suppose|imagine|hypothetical\w*|ideal\w*"
    r"|example|sample|template|e g|after (?:\w+ ){0,2}(?:fix|chang|revis|edit|correct)\w*)\b"
)


def contradicts(prose: str) -> bool:
    return any(_DENIED.search(clause) or _blames(clause) for clause in _clauses(prose))


def supposes(lead_in: str) -> bool:
    """Whether the words right before an object say that it is not meant."""
    clauses = _clauses(re.sub(r"```\w*", "", lead_in[-400:]))
    return bool(clauses and _SUPPOSED.search(clauses[-1]))


def _blames(clause: str) -> bool:
    hits = _BLAME.finditer(clause)
    return any(not _EXCUSED.search(clause[max(h.start() - 60, 0) : h.start()]) for h in hits)


def _clauses(prose: str) -> list[str]:
    """In lower case, with single spaces, and no emphasis or punctuation."""
    parts = re.split(r"[.!?;](?=\s|$)|\n|\b(?:but|however)\b", prose.lower().replace("\u2019", "'"))
    words = (re.findall(r"[^\W_]+(?:'t)?", part) for part in parts)
    return [" ".join(clause) for clause in words if clause]
