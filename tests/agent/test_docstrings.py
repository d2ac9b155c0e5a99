"""`help()` on the agent's public classes explains every argument."""

import inspect
import re

import pytest

from reflectfsm import Agent, Agreement, Conversation, ReflectionConfig, Task, Way
from reflectfsm._agent.options import TypedOptions

METHODS = [
    method
    for owner in (Agent, Conversation, ReflectionConfig, Task)
    for name, method in inspect.getmembers(owner, inspect.isfunction)
    if not name.startswith("_")
]


@pytest.mark.parametrize("public", [Agent, Agreement, ReflectionConfig, Task, Way, *METHODS])
def test_every_argument_is_documented(public):
    documented = set(re.findall(r"^ {4}\**(\w+): ", inspect.getdoc(public), re.MULTILINE))
    arguments = set(inspect.signature(public).parameters) - {"self", "unknown"}
    assert arguments <= documented


def test_invoke_documents_every_option():
    words = set(re.findall(r"\w+", Agent.invoke.__doc__))
    assert set(TypedOptions.__annotations__) <= words
