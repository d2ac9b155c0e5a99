"""Recognizes the English phrases that assert nothing, and so are not judged.

This is an allow list, matched in full. No pattern has room for a clause of the draft's own,
because a claim could hide there, as in "Sorry about the refund that we sent you". A slot takes one
word, or the user's own words. A phrase that is missing here is only judged, and at worst removed.
"""

import re

from .words import stems


def any_of(*patterns: str) -> str:
    """Return a pattern that matches any of the given patterns."""
    return f"(?:{'|'.join(patterns)})"


# A mention of the sources, such as "the provided documents" or "passages 1 and 2".
SOURCE = (
    r"(?:(?:the|these|this|those|your|our|all|both) )?"
    r"(?:(?:given|provided|above|available|following|first|second|third|three|two|news) )*"
    r"(?:passage|document|source|article|text|context|information|excerpt)s?"
    r"(?: \d+(?:(?:,| and|, and| &) (?:passage |source )?\d+)*)?"
    r"(?: (?:given|provided|above|I have))?"
    r"(?: in (?:the )?(?:given |provided )?(?:passage|document|source)s?)?"
)
_ADVERB = r"(?:(?:also|further|then|explicitly|specifically|clearly|directly) )?"
# A verb of reporting, such as "states" or "also mentions".
SAYS = (
    rf"{_ADVERB}(?:say|state|mention|note|explain|suggest|indicate|report"
    r"|show|add|provide|highlight|describe|discuss|emphasi[sz]e|specif(?:y|ie)|recommend)s?"
)
NAME = r"(?:(?:mr|mrs|ms|mx|dr|prof)\.? )?(?-i:(?![A-Za-z]{4,}ed\b)[A-Z][^\W\d]*)"
"""A name is one capitalized word that is not a participle such as "Approved"."""

_VERY = r"(?:(?:so|very|really|truly|always|sincerely|completely|totally|terribly) )?"
_I_AM = r"(?:i|we)(?: am| are|'m|'re|'d be| would be|'ll be)"
# What an apology is for, such as "any inconvenience this may have caused".
_TROUBLE = (
    r"(?:that|this|it|(?:the|this|that|any|your) (?:inconvenience|confusion|trouble|delay|wait"
    r"|frustration|misunderstanding|mix-up|issue|problem|concern|worry|situation|experience)s?"
    r"(?: (?:caused|(?:this|that|it) (?:has |may have )?caused?(?: you)?))?)"
)
_THANKED_FOR = any_of(
    r"(?:your|the) (?:patience|understanding|question|message|e-?mail|feedback|time|interest"
    r"|inquiry|enquiry|note)s?(?: and (?:patience|understanding))?",
    r"asking|waiting|writing(?: to us| in)?|reaching out(?: to us)?|getting in touch(?: with us)?",
    r"contacting us|letting (?:me|us) know|bringing this to (?:my|our) attention",
)
_MORE = r"(?:(?:any|more|further|other|additional) ){0,2}"
_HELP = r"(?:questions?|concerns?|help|assistance|information|details|clarification|issues?)"
_NEEDS = rf"(?:anything(?: else| more| further)?|more|{_MORE}{_HELP})"
# "If you have any other questions", and the like.
_IF_YOU_NEED = any_of(
    rf"(?:if|should) you(?: have| need| would like|'d like| require) {_NEEDS}"
    rf"(?: or (?:need |have )?{_NEEDS})?",
    r"if there(?: is|'s) anything(?: else)?(?: (?:i|we) can (?:do|help(?: you)? with))?",
    r"if (?:i|we) can (?:help|assist)(?: you)?(?: further| with anything else)?",
    r"if (?:this|that) helps",
)
_US = r"(?:me|us|(?:our |the |customer )*(?:support|service)(?: team)?)"
_GET_IN_TOUCH = any_of(
    r"ask|let (?:me|us) know",
    rf"(?:contact|contacting) {_US}|reach(?:ing)? out(?: to {_US})?|get in touch(?: with {_US})?",
)
# Greetings, thanks, apologies, offers of help and sign-offs.
_COURTESY = r"(?:(?:and|so|please|just) )*" + any_of(
    rf"(?:hi|hello|hey|dear|good (?:morning|afternoon|evening))(?: there| all| customer| {NAME})?",
    rf"(?:many )?(?:thanks|thank you)(?: so much| very much| again)?(?: for {_THANKED_FOR})?",
    rf"(?:(?:{_I_AM} )?{_VERY}sorry|(?:i|we) {_VERY}apologi[sz]e|(?:my |our )?apologies)"
    rf"(?: (?:for|about|to hear(?: about| of)?) {_TROUBLE})?",
    rf"(?:i|we) {_VERY}(?:understand|appreciate)(?: {_TROUBLE}| {_THANKED_FOR}"
    r"| how (?:frustrating|annoying|disappointing) (?:this|that|it) (?:is|must be|can be))?",
    rf"(?:(?:{_I_AM} )?{_VERY}(?:happy|glad|here) to|i can) (?:help|assist)(?: you)?"
    r"(?: further| today| with (?:that|this|it|your question))?",
    r"(?:(?:i|we) )?hope (?:this|that)(?: information| answer| summary)?"
    r" (?:helps(?: you)?|helped|is helpful|was helpful|answers your question|clarifies things)",
    r"let me (?:check|look|see)(?: (?:on |into )?(?:that|this|it))?(?: for you)?",
    r"(?:good|great) news|no worries|happy (?:shopping|cooking|baking|coding|travels)",
    r"(?:i(?:'d| would)? (?:recommend|suggest) |(?:feel free|(?:don't|do not) hesitate) to )?"
    rf"{_GET_IN_TOUCH}(?: again)?"
    rf"(?: {_IF_YOU_NEED}(?: or {_IF_YOU_NEED})?| (?:for|with) {_NEEDS})?",
    rf"(?:{_I_AM} here (?:to help )?)?{_IF_YOU_NEED}",
    r"here(?: is| are|'s) (?:what I found|(?:an?|the)(?: brief| short)? (?:summary|answer)"
    rf"(?: of {SOURCE})?)",
    r"(?:best|kind|warm) (?:regards|wishes)|good luck|you're welcome",
    r"have a (?:nice|good|great|lovely|wonderful) (?:day|week|weekend|evening)",
    r"(?:that's a )?(?:great|good) question|sure(?: thing)?|of course|certainly|ok(?:ay)?",
    r"no problem|best|cheers|regards|sincerely|enjoy|that's (?:it|all)",
)
_CANNOT = r"(?:do not|don't|did not|didn't|cannot|can't|could not|couldn't)"
_INFORMATION = (
    r"(?:(?:an?|any|the|that|this|enough|specific|further|more|definitive|clear) ){0,3}"
    r"(?:answer|information|details|solution)"
)
_REGRET = r"(?:(?:unfortunately|sorry|i'm sorry|i am sorry|i'm afraid|i am afraid|so|but),? ){0,2}"
# "I don't know", "I can't find that information", or "the sources do not say".
_DOES_NOT_KNOW = _REGRET + any_of(
    rf"(?:i|we) {_CANNOT} (?:know|say|answer|find|determine)(?: {_INFORMATION})?",
    rf"i {_CANNOT} (?:tell(?: you)?|see|confirm|help with)",
    rf"(?:i {_CANNOT} (?:provide|give)|(?:i|we) {_CANNOT} have) {_INFORMATION}",
    r"(?:i am|i'm|it is|it's) (?:not sure|unsure|not certain|unclear|not clear)",
    r"(?:(?:i am|i'm|it is|it's) )?(?:unable|not possible|not able) to"
    r" (?:answer|say|determine|find)",
    rf"{SOURCE} (?:do|does|did)(?: not|n't) (?:{SAYS}|contain|give|address|cover|answer)"
    rf"(?: {_INFORMATION})?",
    rf"none of {SOURCE} {SAYS}",
    r"(?:there is )?no (?:specific |further )?(?:information|mention)"
    r"(?: is (?:given|provided|available|made)|(?= (?:on|of|about|regarding) ))",
)
_IN_THE_SOURCES = rf"(?:in|by|from|based on|with|using) {SOURCE}"
# The same with a topic: "I don't know the fee", or "A fee is not mentioned in the sources".
_IGNORANCE = (
    rf"{_DOES_NOT_KNOW}(?: {_IN_THE_SOURCES})?"
    rf"(?: (?!{_IN_THE_SOURCES}$)(?P<topic>.+?))??(?: {_IN_THE_SOURCES})?",
    rf"(?P<topic>.+?) (?:is|are)(?: not|n't) {_ADVERB}"
    rf"(?:stated|mentioned|provided|explained|specified|covered|given) {_IN_THE_SOURCES}",
)
_SYMPATHY = rf"(?:{_I_AM} )?{_VERY}sorry to hear (?:that |about )?(?P<topic>.+)"
_ONE_WORD = re.compile(r"(?i)(?:(?:about|on|of|regarding) )?(?:(?:an?|the|any|your) )?[^\W\d]+")
_ABOUT_THE_QUESTION = stems(
    "whether why question answer regarding sure certain my me yet instructions information"
    " detailed specific"
)
_BETWEEN_PUNCTUATION = re.compile(r"\A\W*+(.*\w)?\W*\Z")


def is_courtesy(words: str, question: str) -> bool:
    """Return whether the words are only a courtesy.

    Sympathy may repeat what the user has said, since "sorry to hear" does not confirm it.
    """
    words = _strip_punctuation(words)
    if sympathy := re.fullmatch(_SYMPATHY, words, re.IGNORECASE):
        is_general = re.fullmatch(_TROUBLE, sympathy["topic"], re.IGNORECASE)
        return bool(is_general) or _has_only_words_of(sympathy["topic"], question)
    return bool(re.fullmatch(_COURTESY, words, re.IGNORECASE))


def is_ignorance(words: str, question: str) -> bool:
    """Return whether the words only say "I don't know", about one word or the user's question."""
    for pattern in _IGNORANCE:
        if match := re.fullmatch(pattern, _strip_punctuation(words), re.IGNORECASE):
            topic = match["topic"] or ""
            return bool(_ONE_WORD.fullmatch(topic)) or _has_only_words_of(topic, question)
    return False


def _has_only_words_of(topic: str, question: str) -> bool:
    own = stems(topic) - _ABOUT_THE_QUESTION
    return own <= stems(question)


def _strip_punctuation(words: str) -> str:
    return _BETWEEN_PUNCTUATION.sub(r"\1", words)
