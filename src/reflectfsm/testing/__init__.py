"""For your own tests: a model that follows a script, and a proof about your settings."""

from ._scripted import (
    ScriptedModel,
    approval,
    assessment,
    error,
    refusal,
    rejection,
    tool_call,
    truncation,
)
from ._verify import Proof, verify

__all__ = [
    "Proof",
    "ScriptedModel",
    "approval",
    "assessment",
    "error",
    "refusal",
    "rejection",
    "tool_call",
    "truncation",
    "verify",
]
