"""A cautious run removes the text at fault and checks what is left."""

from helpers import said, says_good, scripted

from reflectfsm import Trace, checks, replay


def test_a_cautious_run_takes_out_a_wording_at_fault_and_checks_what_is_left(runner):
    seen = []
    judges = {
        "checks": [checks.forbids("bad"), lambda text: not seen.append(text)],
        "critic": False,
    }
    replies = '{"1": "A good one.", "2": "A still bad two."}', '{"1": "A very bad two."}'
    agent, model = scripted(*replies, rewrite="cautious", **judges)
    result = runner.invoke(agent, "Go.", draft="A bad one. A bad two.")
    assert (result.text, result.iterations) == ("A good one. A bad two.", 3)
    assert result.text in seen and '"A still bad two." will not do' in said(model.requests[1])
    assert replay(Trace.loads(result.trace.dumps())) == result


def test_a_cautious_run_keeps_nothing_if_what_is_left_has_a_new_fault():
    judges = {"checks": [checks.forbids("bad"), checks.requires("Acme")], "critic": False}
    judges["checks"].append(checks.forbids("bad Acme"))
    reply = '{"1": "A good one.", "2": "A bad Acme two."}'
    agent, _ = scripted(reply, rewrite="cautious", max_iterations=2, **judges)
    result = agent.invoke("Go.", draft="A bad Acme. A bad two.")
    assert (result.text, len(result.drafts[-1].declined)) == ("A bad Acme. A bad two.", 2)


def test_a_cautious_run_ends_when_no_fault_has_a_place():
    result = scripted(checks=[says_good], critic=False, rewrite="cautious")[0].invoke(
        "Go.", draft="a"
    )
    assert (result.stop_reason, result.usage.calls) == ("no_passage", 0)
