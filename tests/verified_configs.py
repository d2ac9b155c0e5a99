"""Settings that `verify` runs on, both as they are and with planted faults."""

from helpers import says_good

from reflectfsm import Agreement, Budget, Check, Verdict, Way, checks

CASCADE = {
    "critic": Agreement(ways=["One.", Way("Two.", llm="other", key=len)]),
    "improve_llm": "strong",
    "max_iterations": 4,
}

ASKS = checks.supported(llm=True)


JUDGES = {
    "model": {},
    "threshold": {"threshold": 0.5},
    "checks": {"checks": [Check(says_good, gate=True), says_good]},
    "checks alone": {"checks": [says_good], "critic": False},
    "function": {"critic": lambda task, draft: Verdict(satisfactory=True), "threshold": 0.5},
    "cautious": (CAUTIOUS := {"rewrite": "cautious", "checks": [says_good], "criteria": ["Kind."]}),
    "budget": {"budget": Budget(tokens=10, cost=1)},
}
