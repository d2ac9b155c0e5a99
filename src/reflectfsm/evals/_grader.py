"""The user's ground truth: a function that says whether a text is right."""

from collections.abc import Callable, Iterable
from typing import Any

from .._runners.ops import Plan, call
from .._support.text import describe_error
from .._support.types import native
from .._trace.trace import Trace
from .._user.parameters import Parameters


class GraderError(ValueError):
    pass


class Grader:
    def __init__(self, fn: Callable[..., Any]) -> None:
        if not callable(fn):
            raise TypeError(f"The grader is a function of the answer's text, not {fn!r:.80}.")
        self.fn = fn
        self.takes = Parameters(fn, "The grader", ("text",), ("context", "prompt", "metadata"))

    def grades(
        self, texts: Iterable[str], trace: Trace, context: Any, where: str
    ) -> Plan[dict[str, bool]]:
        """Each text is graded once, so equal answers get equal grades. No text is wrong."""
        grades = {"": False}
        offered = {"context": context, "prompt": trace.prompt, "metadata": trace.metadata}
        for text in (text for text in texts if text not in grades):
            value, error = yield from call(self.takes.bind(text, **offered))
            if error:
                raise GraderError(
                    f"The grader raised {describe_error(error)} on {where}."
                ) from error
            if not isinstance(value := native(value), bool):
                raise GraderError(f"The grader returned {value!r:.80} on {where}. Return a bool.")
            grades[text] = value
        return grades
