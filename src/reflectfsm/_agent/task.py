"""`Task`: a piece of work for an agent, whose failures are reported and not raised."""

import os
import time
from typing import Any, Unpack

from .._runners import aio, sync
from .._runners.ops import Plan
from .._support.keywords import refuse_unknown, require_text, resolve_aliases
from .._support.plain import plain
from .._trace.outputs import TaskOutput
from .._trace.result import Result
from .._user.criteria import combine_criteria
from .agent import Agent, engine_of
from .options import TypedOptions, validate_options


class Task:
    """A piece of work for an agent. Executing it reports a failed run, and does not raise it.

    Args:
        description: What is to be done. It is the prompt.
        agent: The agent that does it. It is required.
        expected_output: What is wanted, in words. It is added to the criteria.
        name: A name for your own use.
        output_type: The type of the answer, such as a pydantic model. By default it is text.
        output_pydantic: Another name for `output_type`.
        output_json: Another name for `output_type`.

    Raises:
        TypeError, ValueError: An argument is unknown, missing or wrong.
    """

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
        self.description = description
        self.agent = agent
        self.expected_output = expected_output
        self.name = name
        self.id = os.urandom(16).hex()
        aliases = {"output_pydantic": output_pydantic, "output_json": output_json}
        self.output_type = resolve_aliases({"output_type": output_type, **aliases})
        engine_of(agent).performer(None, self.output_type)  # so that a wrong type is refused now

    def execute(self, **options: Unpack[TypedOptions]) -> TaskOutput:
        """Do the task.

        Args:
            **options: The options of `Agent.invoke`.

        Returns:
            The answer and the status. If the run did not complete, `error` says why.
        """
        engine_of(self.agent).refuse_async()
        return sync.finish(self._plan(options))

    async def aexecute(self, **options: Unpack[TypedOptions]) -> TaskOutput:
        """Do the task on asyncio, as `execute` does.

        Args:
            **options: The options of `Agent.invoke`.
        """
        return await aio.finish(self._plan(options))

    def _plan(self, given: TypedOptions) -> Plan[TaskOutput]:
        started = time.monotonic()
        options = validate_options(given)
        types = {"the Task's output_type": self.output_type, "the call's": options["output_type"]}
        options["output_type"] = resolve_aliases(types)
        expected = f"Expected output: {self.expected_output}" if self.expected_output else None
        options["criteria"] = combine_criteria(expected, options.get("criteria"))
        result = yield from engine_of(self.agent).begin(self.description, options).plan()
        return self._output(result, time.monotonic() - started)

    def _output(self, result: Result[Any], seconds: float) -> TaskOutput:
        shows_draft = result.reply == result.text
        answer = result.output if shows_draft and result.output is not None else result.reply
        metadata = {
            "stop_reason": result.stop_reason,
            "iterations": result.iterations,
            "usage": plain(result.usage),
            "run_id": result.run_id,
        }
        if result.drafts and not shows_draft:
            metadata["draft"] = result.text
        error = None
        if result.status != "completed":
            error = str(result.error or f"Stopped on {result.stop_reason}: {result.feedback}")
        return TaskOutput(
            self.description,
            answer,
            self.agent.name,
            self.id,
            result.status,
            metadata,
            seconds,
            error,
        )
