"""What the oracle knows about one event and about one draft.

In the invented drafts, a sentence that can be at fault is two words, such as "Flaw v2". Its first
word identifies it, and its second word changes when it is edited.
"""

import re
from typing import Any, Literal, NamedTuple

Damage = Literal["none", "cut", "total"]
"""Whether a reply is complete, cut off, or unusable (empty or a refusal, for example)."""

Kind = Literal[
    "error",  # The effect failed.
    "deadline",  # The time ran out.
    "text",  # The drafter replied with text.
    "early",  # The reply for a later draft arrived before its turn.
    "calls",  # The drafter called a tool.
    "call_judged",  # A judge of the call answered. It objects if `reasons` is set.
    "paused",  # Nobody has decided on the call.
    "started",  # The call started.
    "lost",  # Its result was lost.
    "results",  # The tool returned, or failed if `reasons` is set.
    "fixed",  # A fix returned, or a claim was removed.
    "check",  # A check returned.
    "question",  # A check asked its model.
    "answer",  # That model replied.
    "verdict",  # The critic gave a verdict.
    "unreadable",  # The reply of the critic, or of a check's model, is not a verdict.
    "key",  # The key function returned a draft's vote.
]


class Meaning(NamedTuple):
    """What an event means, as stated by the code that invented it."""

    kind: Kind
    text: str = ""
    """The draft, vote or call id that results from the event, or a verdict's reason."""
    damage: Damage = "none"
    reasons: int = 0
    """The number of faults that a check or a verdict reports."""
    located: int = 0
    """How many of those faults have a location."""
    with_path: int = 0
    """How many of those faults have a path to a field."""
    sentences: frozenset[str] = frozenset()
    """The first words of the sentences that are at fault, or that a reply edits."""
    claims: int = 0
    """The number of claims that a check examined."""
    unsupported_claim: str = ""
    approves: bool = False
    met: int = 0
    """The number of named criteria that a verdict finds to be met."""
    score: float | None = None
    tokens: int = 0
    cost: float | None = 0.0
    """What the event cost, or `None` if its price is unknown."""
    calls: int = 0
    """The number of model calls that the event counts as."""
    is_another_call: bool = False
    """Whether a tool call has other arguments than the usual one."""


class ExpectedDraft(NamedTuple):
    """What must be true of one draft of the real run."""

    text: str
    damage: Damage = "none"
    fixes: int = 0
    """The number of fixes that have run on it."""
    checks: tuple[Meaning, ...] = ()
    """The results of the checks that have run on it, in order."""
    asking: Literal["", "asked", "answered"] = ""
    """How far the check that is running has got with its question to a model."""
    gated: bool = False
    """Whether it failed a gate, which skips the remaining checks."""
    verdict: Meaning | None = None
    judged: bool = False
    approved: bool = False
    untrimmed_text: str = ""
    """In a cautious run, its text with all of the reply's edits."""
    edited: frozenset[str] = frozenset()
    """In a cautious run, the first words of the sentences whose edits it contains."""
    trimmed: bool = False
    """In a cautious run, whether rejected edits have been taken out of it."""
    repairs_claim: bool = False
    """Whether it is an attempt to repair a draft with an unsupported claim."""
    removed_claims: int = 0
    """The number of claims removed from it and from the drafts that it came from."""
    vote: str = ""

    @property
    def answer(self) -> str:
        """Return the letters of the answers ("VA", "VB" or "VC") in the text."""
        return "".join(re.findall(r"\bV([ABC])\b", self.text))

    @property
    def unsupported_claim(self) -> str:
        """Return the claim that a check found unsupported, or an empty string."""
        return "".join(check.unsupported_claim for check in self.checks)

    @property
    def failures(self) -> int:
        """Return the number of checks that failed."""
        return sum(bool(check.reasons) for check in self.checks)

    @property
    def faults(self) -> list[Meaning]:
        """Return the check results and the verdict that report a fault."""
        return [result for result in (*self.checks, self.verdict) if result and result.reasons]

    @property
    def is_located(self) -> bool:
        """Return whether the draft has faults and every one has a location."""
        faults = self.faults
        return bool(faults) and all(fault.located == fault.reasons for fault in faults)

    @property
    def faulty_sentences(self) -> frozenset[str]:
        """Return the first words of the sentences that are at fault."""
        return frozenset(word for fault in self.faults for word in fault.sentences)

    def is_valid(self, spec: Any) -> bool:
        """Return whether the draft is complete and has passed every check."""
        return self.damage == "none" and len(self.checks) == len(spec.checks) and not self.failures

    def judges_with_unlocated_faults(self, spec: Any) -> frozenset[str]:
        """Return the names of the checks, and "critic", that report a fault with no location."""
        names = [*(check.name for check in spec.checks[: len(self.checks)]), "critic"]
        results = zip(names, (*self.checks, self.verdict), strict=True)
        return frozenset(
            name for name, result in results if result and result.reasons > result.located
        )


def with_sentences(text: str, source: str, words: frozenset[str]) -> str:
    """Return `text` with the sentences that begin with `words` replaced by those in `source`."""
    for word in words:
        sentence = rf"{word} \w+"
        text = re.sub(sentence, re.findall(sentence, source)[0], text)
    return text
