"""What an English sentence asserts, once its courtesies and its talk of the sources are gone.

In doubt, words stay: a courtesy that is taken for a claim is only removed, whereas a claim that is
taken for a courtesy gets past the judge.
"""

import re


def _any_of(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


_SOURCE = (
    r"(?:(?:the|these|this|those|your|our|all|both) )?"
    r"(?:(?:given|provided|above|available|following|first|second|third|three|two|news) )*"
    r"(?:passage|document|source|article|text|context|information|excerpt)s?"
    r"(?: \d+(?:(?:,| and|, and| &) (?:passage |source )?\d+)*)?"
    r"(?: (?:given|provided|above|I have))?(?: in (?:the )?(?:\w+ )?(?:passage|document|source)s?)?"
)
_SAYS = (
    r"(?:also |further |then |\w+ly )?(?:say|state|mention|note|explain|suggest|indicate|report"
    r"|show|add|provide|highlight|describe|discuss|emphasi[sz]e|specif(?:y|ie)|recommend)s?"
)
_CONNECTIVE = (
    r"(?:yes|no|sure|however|therefore|thus|so|also|additionally|furthermore|moreover|overall"
    r"|finally|first|next|then|lastly|meanwhile|unfortunately|alternatively|for example"
    r"|in (?:summary|short|conclusion|addition|contrast)|on the other hand)"
)
_FRAME = _any_of(
    rf"\( ?(?:see |from |as \w+ in |according to )?{_SOURCE}\)",
    rf",? ?\b(?:based on|according to|as (?:\w+ed|per|seen|shown) in) {_SOURCE}(?=[,.:)]|$),?",
    rf"^(?:{_CONNECTIVE}[,!]|note:|answer:|summary:) ",
    rf"^(?:{_SOURCE} {_SAYS}|(?:please )?(?:note|keep in mind)|we (?:can \w+|know)) that ",
    r"^it(?: is|'s) (?:also )?(?:worth noting|important to note) that ",
    rf"^(?:(?:according to|based on|per) ?,|{_SAYS} that) ",  # where a mark stood
    r"^it (?:appears|seems|can be \w+ed) that ",
)
_I_AM = r"(?:i|we)(?: am| are|'m|'re|'d be| would be|'ll be)(?: so| very| really| truly| always)?"
_COURTESY = r"(?:(?:and|so|please|just) )*" + _any_of(
    r"(?:hi|hello|hey|dear|good (?:morning|afternoon|evening))"
    r"(?: there| all| customer| (?-i:[A-Z])\w*\.?){0,3}",
    r"(?:many )?(?:thanks|thank you)(?: so much| very much| again)?(?: for(?: [^\W\d]+){1,5})?",
    rf"(?:(?:{_I_AM} )?sorry|(?:i|we) (?:\w+ly )?apologi[sz]e)"
    r"(?: (?:for|about|to hear|to see) \D{1,80})?",
    r"(?:i|we) (?:\w+ly )?(?:understand|appreciate)(?: how \D{1,50}| your(?: \w+){1,2})?",
    rf"(?:(?:{_I_AM} )?(?:happy|glad|here) to|i can) (?:help|assist)(?: you)?"
    r"(?: further| today| with(?: [^\W\d]+){1,4})?",
    r"(?:(?:i|we) )?hope (?:this|that)(?: \w+)? (?:help|answer|clarif|clear|is help)\D{0,40}",
    r"let (?:me|us) know(?: (?:if|how|what|whether|your) (?:(?! which | that \w+s )\D){1,100})?",
    r"let me (?:check|look|see)(?: \w+){0,4}|(?:good|great) news|no worries|happy \w+ing",
    r"(?:i(?:'d| would)? (?:recommend|suggest) )?(?:contact|reach)(?:ing)?(?: out to)?"
    r" (?:us|(?:our |the |customer )*(?:support|service)(?: team)?)(?: for(?: [^\W\d]+){1,3})?",
    r"(?:feel free|(?:don't|do not) hesitate) to (?:ask|let|reach|contact|get in)"
    r"(?: (?:out|touch|know|with|to|me|us|our|the|customer|support|service|team|again))*"
    r"(?: (?:if|for|any|should|more|further) [^\d.@]{0,60})?",
    rf"(?:{_I_AM} here )?(?:if|should) you (?:have|need) (?:any|more|further) ?(?:\w+ ){{0,2}}"
    r"(?:thing(?: else)?|questions?|concerns?|help|assistance|information|issues?|trouble)"
    r"(?: (?:or|about|with|on)(?: [^\W\d]+){1,4})?",
    r"here(?: is| are|'s) (?:what I found|(?:an?|the)(?: \w+)? (?:summary|answer)\D{0,30})",
    r"(?:best|kind|warm) (?:regards|wishes)|have an? \w+ (?:day|week\w*)|good luck|you're welcome",
    r"(?:that's a )?(?:great|good) question|sure(?: thing)?|of course|certainly|ok(?:ay)?",
    r"no problem|best|cheers|regards|sincerely|enjoy|that's (?:it|all)",
)
_CANNOT = r"(?:do not|don't|did not|didn't|cannot|can't|could not|couldn't)"
_IGNORANCE = _any_of(
    r"(?:[\w']+,? ){0,3}"
    + _any_of(
        rf"(?:i|we) {_CANNOT} (?:know|say|answer|find|determine)",
        rf"i {_CANNOT} (?:tell|see|confirm|help with)",
        rf"(?:i {_CANNOT} (?:provide|give)|(?:i|we) {_CANNOT} have) "
        r"(?:\w+ ){0,3}(?:answer|information|details|solution)",
        r"(?:i am|i'm|it is|it's) (?:not sure|unsure|not certain|unclear|not clear)",
        r"(?:unable|not possible|not able) to (?:answer|say|determine|find)",
        rf"{_SOURCE} (?:do|does|did)(?: not|n't) (?:{_SAYS}|contain|give|address|cover|answer)",
        rf"none of {_SOURCE} {_SAYS}",
        r"no (?:\w+ )?(?:information|mention) (?:on|of|about|is (?:given|provided|available|made))",
    )
    + r"\b.*",
    r".*(?:\bnot|n't) (?:\w+ly )?(?:stated|mentioned|provided|explained|specified|covered|given)"
    rf" (?:in|by) {_SOURCE}",
)
_VERB = r"(?:is|are|was|were|has|have|will|can|costs?|takes?|gets?)\b"
_CLAUSE_END = re.compile(
    r"(; | - |\s?\u2014\s?|,? (?:but|however|although|though|because),? "
    r"|(?:,|,? and|,? so) (?=(?:I|[Ii]t|[Yy]our?|[Ww]e|[Tt]hey)\b"
    rf"|(?!wh|how|if)(?:\w+ ){{0,4}}{_VERB}))"
)
_THANKS_BY_NAME = re.compile(r"^(Thank[^,]*), [A-Z]\w+(?=[.!]$)")
_NO_PREMISE = re.compile(
    r"(?i)(?:to|if|for|when|in|on|before|after|once|based|according|here|there|depending|wh\w+"
    r"|how|do|does|did|is|are|can|could|would|will|should|have)\b"
)
_BETWEEN_MARKS = re.compile(r"\A\W*+(.*\w)?\W*\Z")
_MARKUP = re.compile(
    r"(?<!\d)\*+|\*+(?!\d)|`|\[!\w+\]|(?<!\w)_+|_+(?!\w)|!?\[(?=[^\]]*\]\()|\]\([^)]*\)"
)


def statement_of(sentence: str) -> str:
    """Empty if it asserts nothing."""
    pieces, kept = _CLAUSE_END.split(_THANKS_BY_NAME.sub(r"\1", unframed(sentence))), ""
    for joint, clause in zip(["", *pieces[1::2]], pieces[::2], strict=True):
        clause = ", ".join(part for part in clause.split(", ") if not _is(_COURTESY, part))
        if any(map(str.isalnum, clause)) and not _is(_IGNORANCE, clause):
            kept += joint + clause if kept else clause
    return unframed(kept)


def premise_of(sentence: str) -> str:
    """What a question or a lead-in asserts on its way, as in "Since it is free, shall I...?"."""
    head = "".join(re.split(r"([,;] | - | ?[\u2013\u2014] ?(?!\d))", unframed(sentence))[:-2])
    head = re.sub(r"(?i)^(?:since|because|given that|as) ", "", head)
    is_clause = len(head.split()) > 3 or re.search(f" {_VERB} ", head)
    return statement_of(head) if is_clause and not _NO_PREMISE.match(head) else ""


def unframed(text: str) -> str:
    """Without Markdown, and without the words around a statement that add nothing to it."""
    text = " ".join(_MARKUP.sub("", text).replace("\u2019", "'").split())
    while (shorter := re.sub(_FRAME, "", text, flags=re.IGNORECASE).strip()) != text:
        text = shorter
    return re.sub(r" (?=[.,;!](?:\s|$))", "", text)


def _is(pattern: str, words: str) -> bool:
    return bool(re.fullmatch(pattern, _BETWEEN_MARKS.sub(r"\1", words), re.IGNORECASE))
