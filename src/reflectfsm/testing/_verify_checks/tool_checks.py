"""Finds the user's functions that judge a tool's calls. The tool itself is never called."""

from ..._machine.effects import CheckCall
from ..._machine.values import ToolCall
from ..._runners.perform import Performer
from ..._support.types import evolve
from ..._user.check import Check
from ..._user.parameters import is_built_in
from ..._user.tool import Tool
from .functions import Function


def judges_of(tool: Tool, performer: Performer) -> list[Function]:
    """Return a tool's checks in order, and then its function `needs_approval`, if it has one.

    Built-in checks are left out. If one is a gate, so are the checks that may rely on it.
    """
    call = ToolCall(tool.name)
    functions = []
    for index, own in enumerate(tool.call_checks):
        if not is_built_in(own.check.fn):
            functions.append(Function(own.check, CheckCall(call, "own", index), performer))
        elif own.check.gate:
            return functions
    if tool.approval_function:
        rule = evolve(Check(bool, name="needs_approval"), fn=tool.approval_function.fn)
        functions.append(Function(rule, CheckCall(call, "approval"), performer))
    return functions
