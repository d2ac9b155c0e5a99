"""The built-in checks, each with feedback that a model can act on.

Each function returns a `Check` for `ReflectionConfig(checks=[...])`. A `Check` can also be called
with a text, for example from a check of your own. With `output_type`, the checks read the values of
the output, not the source text of its JSON.

Each check has a module of its own. `_grounding` compares a draft with evidence for `sourced` and
`supported`, and `_sandbox` runs programs for `command`.
"""

from ._changes import changes
from ._characters import characters
from ._command import command
from ._forbids import forbids
from ._matches import matches
from ._requires import requires
from ._sourced import sourced
from ._supported import supported
from ._valid_json import valid_json
from ._words import words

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
