"""What holds for tool calls under any replies, verdicts, decisions and crashes.

The judges and the tools here keep their own record of what happened, and the properties are
checked against that. Each call has a serial number among its arguments, unless it repeats one.
"""

import asyncio
import json
import re
import tempfile
from collections import Counter
from pathlib import Path

from helpers import said
from hypothesis import given
from hypothesis import strategies as st

from reflectfsm import (
    Agent,
    Fallback,
    ReflectionError,
    Reply,
    Tool,
    ToolCall,
    Trace,
    checks,
    replay,
)
from reflectfsm import machine as m
from reflectfsm._machine.spending import most_calls
from reflectfsm._runners.recorder import Recorder
from reflectfsm.testing import approval, error, rejection

MAX_MISHAPS = 4
RULES = st.fixed_dictionaries(
    {
        "read_only": st.sampled_from([False, False, True]),
        "check": st.booleans(),
        "critic": st.booleans(),
        "approval": st.sampled_from(["never", "always", "function"]),
    }
)


class Crash(BaseException):
    """Like a kill, it leaves the trace file as it is."""


class World:
    """Plays the models, the judges, the person and the tools, by a stream of random choices."""

    def __init__(self, random, rules, reflect):
        self.random = random
        self.rules = rules
        self.reflect = reflect
        self.mishaps = 0
        self.calls = []  # Each is the tool's name and the arguments.
        self.passed = set()  # Each is a judge and a serial number.
        self.ran = []  # Each is the tool's name, the serial number, the draft and how it ended.
        self.draft = 0
        self.path = None

    def mishap(self, chance):
        happens = self.mishaps < MAX_MISHAPS and self.random.random() < chance
        self.mishaps += happens
        return happens

    def may_crash(self, chance=0.04):
        if self.mishap(chance):
            raise Crash

    def judge(self, name, serials):
        self.may_crash()
        passes = self.random.random() < 0.8
        if passes:
            self.passed |= {(name, serial) for serial in serials}
        return passes

    def complete(self, request, timeout):
        self.may_crash()
        if self.mishap(0.08):
            raise error(kind=self.random.choice(["server", "bad_key"]))
        if "The calls to judge" in said(request):
            serials = re.findall(r'"serial": (\d+)', said(request).split("The calls to judge")[1])
            if self.judge("critic", map(int, serials)):
                return Reply(approval())
            return Reply(self.random.choice([rejection(), "Fine.", ""]))
        if request.role == "critic":
            return Reply(self.random.choice([approval(), rejection(), rejection(), "?"]))
        if request.forbid_tools or self.random.random() < 0.35:
            self.draft += 1
            return Reply(f"Draft {self.draft}.")
        count = self.random.randint(1, 3)
        return Reply(tool_calls=[call for _ in range(count) for call in self.next_call()])

    def next_call(self):
        """Yield a new call, or repeat one that ran for an earlier draft or was interrupted."""
        done = [s for _, s, draft, how in self.ran if (draft < self.draft, how) == (True, "ok")]
        done += [serial for _, serial, _, how in self.ran if how == "crashed"]
        done = [s for s in done if not self.rules[self.calls[s][0]]["read_only"]]
        if done and self.random.random() < 0.5:
            name, arguments = self.calls[self.random.choice(done)]
        else:
            name = self.random.choice(list(self.rules))
            note = self.random.choice(["", "", "", "", "secret", ["invalid"]])
            arguments = {"serial": len(self.calls), "note": note}
            self.calls.append((name, arguments))
        yield ToolCall(name, arguments, self.random.choice(["", "a", "b"]))

    def tool(self, name):
        def function(serial: int, note: str):
            entry = [name, serial, self.draft, "crashed"]
            self.ran.append(entry)
            self.may_crash(0.25)
            entry[-1] = self.random.choice(["ok", "ok", "ok", "raised"])
            return {"ok": "Done."}[entry[-1]]

        def check(serial):
            if self.mishap(0.05):
                raise RuntimeError
            return self.judge("check", [serial])

        def needs_approval(serial):
            return self.random.random() < 0.5 or not self.judge("no need", [serial])

        function.__name__ = name
        rules = self.rules[name]
        return Tool(
            function,
            read_only=rules["read_only"],
            checks=[check] if rules["check"] else [],
            critic=rules["critic"],
            needs_approval={"never": False, "always": True}.get(rules["approval"], needs_approval),
        )

    def decide(self, call):
        decision = self.random.choice([True, True, True, False, "Yes, later."])
        if decision is True:
            self.passed.add(("person", json.loads(call.arguments)["serial"]))
        return decision

    def play(self, folder):
        """Take one run to its end, through every crash, error and pause. Return its result."""
        agent = Agent(
            llm=Fallback(self, Spare(self)),
            tools=[self.tool(name) for name in self.rules],
            reflection={"checks": [checks.forbids("secret")]} if self.reflect else False,
            max_tool_rounds=3,
            trace_dir=folder,
        )
        approve = None
        for _ in range(2 * MAX_MISHAPS + 3 * 3 + 2):  # Each round pauses at most once.
            try:
                self.path = next(Path(folder).glob("*.jsonl"), None)
                result = (
                    agent.resume(self.path, approve=approve) if self.path else agent.invoke("Go.")
                )
            except Crash:
                continue
            except ReflectionError as failure:
                result = failure.result
            if result.pending and self.mishap(0.3):
                continue  # The last decision arrives a second time.
            if result.pending:
                approve = {call.id: self.decide(call) for call in result.pending}
            elif not result.error:
                assert asyncio.run(agent.aresume(result, approve=approve)) == result
                return result
        raise AssertionError("The run did not end.")


class Spare:
    def __init__(self, world):
        self.complete = world.complete


def worlds(test):
    def run(random, one, other, reflect):
        world = World(random, {"one": one, "other": other}, reflect)
        with tempfile.TemporaryDirectory() as folder:
            test(world, world.play(folder))

    run.__name__ = test.__name__
    reflect = st.sampled_from([True, True, False])
    return given(st.randoms(use_true_random=True), RULES, RULES, reflect)(run)


@worlds
def test_no_call_runs_unless_each_of_its_judges_passed_it(world, result):
    for name, serial, _, _ in world.ran:
        rules = world.rules[name]
        passed = {judge for judge, number in world.passed if number == serial}
        note = world.calls[serial][1]["note"]
        assert note == "" or (note == "secret" and (rules["read_only"] or not world.reflect))
        assert "check" in passed or not rules["check"]
        assert "critic" in passed or not rules["critic"]
        assert passed & {"person", "no need"} or rules["approval"] == "never"


@worlds
def test_no_call_with_side_effects_runs_twice(world, result):
    acts = [entry for entry in world.ran if not world.rules[entry[0]]["read_only"]]
    assert set(Counter(serial for _, serial, _, _ in acts).values()) <= {1}
    for name, _, draft, how in acts:
        if how != "raised":  # No later draft runs that tool at all.
            assert not [later for later in acts if later[0] == name and later[2] > draft]


@worlds
def test_every_run_with_tools_ends_and_its_trace_recalls_each_step(world, result):
    trace = result.trace
    assert sum(step.usage.calls for step in trace.standing) <= most_calls(trace.spec)
    assert replay(Trace.loads(trace.dumps())) == result
    run, _ = m.start(trace.spec)
    for step in trace.standing:
        before = m.remaining(run)
        run, _ = m.step(run, step.event)
        assert m.remaining(run) < before
    recalled = Recorder.reopen(trace).run
    assert (recalled.earlier_rounds, recalled.tool_memo) == (run.earlier_rounds, run.tool_memo)
