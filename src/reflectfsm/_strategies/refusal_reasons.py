"""The reasons for which code refuses what a model offers in a repair.

The model reads them in its next request, and a person reads them in the trace.
"""

from .._machine.run import Draft, RefusedReplacement

CHANGES_NEGATION = 'It adds or removes a negation, such as "not" or "without".'
MOVES_NEGATION = "It changes what a negation in the text applies to."
CHANGES_OTHER_WORDS = "It changes other words than those at fault."
TOO_MANY_NEW_WORDS = "It puts too many new words in place of those at fault."
ADDS_NUMBER = "It adds a number."
NON_ANSWER = "It is a placeholder or a refusal to answer."
ABOUT_THE_SOURCES = "It only remarks on what the sources do not say."
TOO_SHORT = "It is much shorter than the passage."
TOO_LONG = "It is much longer than the passage."
VALUE_NOT_IN_SOURCES = "The new value is not in the sources, or they give it for something else."
CANNOT_BE_DELETED = "This text cannot be deleted."
NOT_A_STRING = "The value must remain a string."
ROWS_CHANGED = "The reply adds, removes or reorders the items of a list."
LEFT_OUT = "The JSON object must have an entry for it."

_NOT_THE_JSON = "It is not the JSON object that was asked for."
_CUT_OFF = "It was cut off by the token limit."


def of_unreadable(answer: Draft) -> RefusedReplacement:
    """Return the refusal of a whole reply, from which no replacement can be read."""
    return RefusedReplacement(_CUT_OFF if answer.flaw == "cut_off" else _NOT_THE_JSON, answer.text)
