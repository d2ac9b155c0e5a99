"""Streams with slow readers and split characters."""

from helpers import says_good
from loopback import eventually

from reflectfsm import Agent, Delta, Reply, Result, Trace, replay
from reflectfsm.testing import ScriptedModel


def test_a_slow_reader_of_a_stream_is_not_the_models_fault(provider, skip_ahead):
    provider.script = ["One two three."]
    for item in Agent(llm="m", base_url=provider.url, timeout=100).stream("Go."):
        skip_ahead(0 if isinstance(item, Result) else 200)
    assert (item.text, len(provider.bodies)) == ("One two three.", 1)
    assert eventually(lambda: not provider.busy)


def test_an_emoji_that_a_stream_splits_is_whole_everywhere():
    class Splitting(ScriptedModel):
        def stream(self, request, timeout):
            yield from ("good \ud83d", "\ude00", Reply("good \ud83d\ude00"))

    agent = Agent(llm=Splitting([]), reflection={"checks": [says_good], "critic": False})
    *items, result = agent.stream("Go.", provisional=True)
    assert [item.text for item in items if isinstance(item, Delta)] == ["good ", "\U0001f600"]
    assert replay(Trace.loads(result.trace.dumps())).text == "good \U0001f600"
