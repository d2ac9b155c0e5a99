"""Tools for testing your own code without calling a real model.

`ScriptedModel` gives prepared replies, and helpers such as `approval` and `error` write them.
`verify` proves that runs with your settings end within their bounds and reach the right outcome.
`verify_checks` tests your checks and fixes on generated drafts.
`rerun` runs a stored run again under an agent's current rules.
"""

from .._agent.rerun import Rerun
from ._rerun import rerun
from ._scripted import (
    ScriptedModel,
    approval,
    assessment,
    claims,
    error,
    refusal,
    rejection,
    tool_call,
    truncation,
)
from ._verify import Proof, verify
from ._verify_checks import verify_checks

__all__ = [
    "Proof",
    "Rerun",
    "ScriptedModel",
    "approval",
    "assessment",
    "claims",
    "error",
    "refusal",
    "rejection",
    "rerun",
    "tool_call",
    "truncation",
    "verify",
    "verify_checks",
]
