"""`Task`: a piece of work for an agent, whose failures are reported and not raised."""

import os
import time
from typing import Any, Unpack

from .._runners import aio, sync
from .._runners.ops import Plan
from .._support.keywords import refuse_unknown, require_text, resolve_aliases
from .._support.plain import plain
from .._trace.outputs import TaskOutput
from .._user.criteria import combine_criteria
from .agent import Agent, engine_of
from .options import TypedOptions, checked


class Task:
    """`expected_output` says in words what is wanted, and `output_type` as a pydantic type."""

    def __init__(
        self,
        description: str,
        agent: Agent | None = None,
        expected_output: str | None = None,
        *,
        name: str | None = None,
        output_type: Any = None,
        output_pydantic: Any = None,
        output_json: Any = None,
        **unknown: None,
    ) -> None:
        known = ("description", "agent", "expected_output", "name", "output_type")
        refuse_unknown("Task", unknown, known)
        require_text(description=description, expected_output=expected_output, name=name)
        if not description or not description.strip():
            raise ValueError("A Task needs a description: say what is to be done.")
        if not isinstance(agent, Agent):
            raise TypeError("A Task needs an agent. Write Task(description, agent=Agent(...)).")
        self.description, self.agent, self.expected_output = description, agent, expected_output
        self.name, self.id = name, os.urandom(16).hex()
        spellings = {"output_pydantic": output_pydantic, "output_json": output_json}
        self.output_type = resolve_aliases({"output_type": output_type, **spellings})
        engine_of(agent).performer(None, self.output_type)  # refuses a wrong type now

    def execute(self, **options: Unpack[TypedOptions]) -> TaskOutput:
        """Do the task. It takes `invoke`'s options."""
        engine_of(self.agent).refuse_async()
        return sync.finish(self._plan(options))

    async def aexecute(self, **options: Unpack[TypedOptions]) -> TaskOutput:
        """`execute` on asyncio."""
        return await aio.finish(self._plan(options))

    def _plan(self, given: TypedOptions) -> Plan[TaskOutput]:
        engine, began = engine_of(self.agent), time.monotonic()
        options = checked(given)
        types = {"the Task's output_type": self.output_type, "the call's": options["output_type"]}
        options["output_type"] = resolve_aliases(types)
        expected = self.expected_output and f"Expected output: {self.expected_output}"
        options["criteria"] = combine_criteria(expected, options.get("criteria"))
        result = yield from engine.begin(self.description, options).plan()
        is_draft = result.reply == result.text
        answer = result.output if is_draft and result.output is not None else result.reply
        why = str(result.error or f"Stopped on {result.stop_reason}: {result.feedback}")
        return TaskOutput(
            self.description,
            answer,
            engine.name,
            self.id,
            result.status,
            {
                "stop_reason": result.stop_reason,
                "iterations": result.iterations,
                "usage": plain(result.usage),
                "run_id": result.run_id,
                **({} if is_draft or not result.drafts else {"draft": result.text}),
            },
            time.monotonic() - began,
            None if result.status == "completed" else why,
        )
