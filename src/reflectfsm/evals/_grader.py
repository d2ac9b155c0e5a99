"""Calls the user's grader: the function that says whether an answer is really right."""

from collections.abc import Callable, Iterable
from typing import Any

from .. import Trace
from .._kit import Parameters, Plan, call
from .._support.text import describe_error
from .._support.types import native


class GraderError(ValueError):
    """The grader raised an exception, or did not return a bool."""


class Grader:
    """The user's grader, with the parameters that it asks for."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"The grader is a function of the answer's text, not {function!r:.80}.")
        extras = "context", "prompt", "metadata"
        self.parameters = Parameters(function, "The grader", ("text",), extras)

    def grade(
        self, texts: Iterable[str], trace: Trace, context: Any, case_name: str
    ) -> Plan[dict[str, bool]]:
        """Return whether each text is right. An empty one never is.

        Each distinct text is graded once, so equal answers get equal grades.
        """
        grades = {"": False}
        extras = {"context": context, "prompt": trace.prompt, "metadata": trace.metadata}
        for text in texts:
            if text in grades:
                continue
            value, error = yield from call(self.parameters.bind(text, **extras))
            if error:
                message = f"The grader raised {describe_error(error)} on {case_name}."
                raise GraderError(message) from error
            value = native(value)
            if not isinstance(value, bool):
                raise GraderError(
                    f"The grader returned {value!r:.80} on {case_name}. Return a bool."
                )
            grades[text] = value
        return grades
