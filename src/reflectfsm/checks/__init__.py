"""Ready checks, each with feedback that a model can act on.

Each returns a `Check`, which can also be called with a text, as from a check of your own. They read
a text as people do, and with `output_type` they read the values, not the JSON's source.
"""

from ._changes import changes
from ._command import command
from ._form import matches, valid_json
from ._length import characters, words
from ._sourced import sourced
from ._supported import supported
from ._terms import forbids, requires

__all__ = [
    "changes",
    "characters",
    "command",
    "forbids",
    "matches",
    "requires",
    "sourced",
    "supported",
    "valid_json",
    "words",
]
