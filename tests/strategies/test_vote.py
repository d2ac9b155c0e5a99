"""`Agreement`: votes, keys, ways, fields and the cascade, one draft after another."""

import csv
import json
import re
from datetime import datetime
from decimal import Decimal
from typing import Literal

import openpyxl
import pytest
from helpers import cli, said, scripted
from pydantic import BaseModel, create_model
from verified_configs import CASCADE

from reflectfsm import (
    Agent,
    Agreement,
    Budget,
    OpenAICompatible,
    ReflectionConfig,
    ReflectionError,
    Tool,
    Trace,
    TraceError,
    Way,
    evals,
    replay,
)
from reflectfsm._apps.views.pages import trace_page
from reflectfsm.testing import ScriptedModel, refusal, rerun, tool_call, truncation, verify


def answers(*given):
    return [f"Step {number}.\nAnswer: {answer}" for number, answer in enumerate(given, 1)]


def voter(*replies, agreement=None, **config):
    return scripted(*replies, critic=agreement or Agreement(), **config)


def test_the_first_draft_of_the_answer_that_leads_is_approved(runner):
    agent, model = voter(*answers(20, 18, "$18.", "18"), max_iterations=5)
    result = runner.invoke(agent, "How much?")
    assert (result.reply, result.stop_reason) == ("Step 2.\nAnswer: 18", "approved")
    assert (list(result.votes.items()), result.usage.calls) == ([("18", 3), ("20", 1)], 4)
    assert [draft.approved for draft in result.drafts] == [False, True, False, False]
    assert len({said(request) for request in model.requests}) == 1
    assert replay(Trace.loads(result.trace.dumps())) == result


@pytest.mark.parametrize(("given", "kept"), [("abb", 1), ("abc", 0)])
def test_at_the_cap_the_leader_is_kept_and_not_approved(given, kept):
    result = voter(*answers(*given))[0].invoke("Which?")
    assert (result.status, result.reply) == ("partial", result.drafts[kept].text)
    assert 'for "a"' in result.feedback and [f.name for f in result.findings] == ["agreement"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Answer: $1,200.", "So.\n**Answer:** 1200.00"),
        ("1200 dollars", "So.\n**Final answer: $1,200**"),
        ("So.\nANSWER:\n\n40 minutes", "So it is. Answer: 40"),
        ("Billing", 'Hm.\nAnswer: "billing".\nHope that helps!'),
        ("Answer: (B)", "Answer: B) Paris"),
        ("Answer: $\\boxed{-0.50}$", "Answer: \u2212.5"),
        ("Answer: 7\nNo, wait.\nAnswer: 8", "8"),
        ("Answer: She has 7.\nAnd one more.\nAnswer: 8", "8"),
        *[
            (f"So.\n{end}", "18")
            for end in ("The final answer is $\\boxed{18}$.", "Answer:\n$$\n18\n$$")
        ],
        ("So.\n**Final Answer**\n\\[\n\\boxed{18 \\text{ pens}}\n\\]", "18"),
        ("Answer: 18\nConfidence: high", "18"),
        *[("eighteen", "18"), ("Twenty-one days", "21 days"), ("two million", "2,000,000")],
        *[("PayPal", "Paypal"), ("McDonald", "MCDONALD")],
        *[("3:00 PM", "3 pm"), ("12.30 a.m.", "12:30am")],
        *[(choice, "B") for choice in ("B. Paris", "Option B", "B: Paris", "B (Paris)")],
        ("\\dfrac{1}{2}", "1/2"),
        *[
            (f"So.\n{end}", "18")
            for end in ("Thus, Answer: 18", "So $\\boxed{18}$.", "```\nAnswer: 18\n```")
        ],
        ("Answer: 18\n\nLet me know if you have any questions!", "18"),
        ("Answer: Paris\n\nI hope this helps.", "So.\n**Correct Answer: Paris**"),
        *[("500 g", "500"), ("$18", "18 USD"), ("O\u2019Neil", "O'Neil")],
        *[("5km", "5 kilometers"), ("5 kg", "5"), ("40 mins", "40 minutes")],
        *[("x = 18", "18"), ("$x=18$", "x = 18.0"), ("1/2", "0.50"), ("-3/4", "-.75")],
        *[
            (f"Answer: {marked} apples", "18 apples")
            for marked in ("**18**", "$18$", "\\(18\\)", "$\\boxed{18}$")
        ],
        *[("$2\\frac{1}{2}$", "2.5"), ("-3 1/2", "-7/2"), ("2 million", "2,000,000")],
        *[("(2, 3)", "(2,3)"), ("2x+3", "2x + 3"), ("12 cm\u00b2", "12 cm^2")],
        *[("$45^\\circ$", "45 degrees"), ("9\\pi", "9\u03c0")],
        *[("No", "no"), ("YES", "Yes"), ("POSITIVE", "positive"), ("Cat", "cat"), ("(b)", "b")],
        *[("In the US Navy", "in the US navy"), ("\u00c9cole", "\u00e9cole"), ("5 MHz", "5")],
        *[("third", "3rd"), ("The Twenty-First", "21st"), ("Fifth place", "5th place")],
        *[(real, real) for real in ("None", "Na", "Unknown Pleasures", "undefined", "Not guilty")],
        *[("15%", "15"), ("0.5%", "0.50 percent"), ("3/5/2024", "03/05/2024")],
        *[
            ("2024-09-25", day)
            for day in ("Sept. 25th, 2024", "the 25th of September 2024", "25.09.2024", "9/25/24")
        ],
    ],
)
def test_answers_are_compared_as_people_read(one, other):
    assert voter(one, other, max_iterations=2)[0].invoke("Go.").approved


@pytest.mark.parametrize(
    ("one", "other"),
    [
        *[("5", wrong) for wrong in ("-5", "5 million", "5 or 6", "5!", "0.5", "005", "5 sixths")],
        *[("eighteen", "80"), ("one or two", "1"), ("CoCl2", "COCl2"), ("3 am", "3 pm")],
        *[
            (f"Answer: 18\n{afterthought}", "18")
            for afterthought in ("That seems off, it is twenty.", "Note: make that 20.")
        ],
        (
            "a)\nAnswer: 5\nb) is actually easy.\nAnswer: 6",
            "a)\nAnswer: 4\nb) actually:\nAnswer: 6",
        ),
        *[("40 minutes", "40 hours"), ("$5", "\u20ac5"), ("1,200", "1.200"), ("2", "2 pi")],
        *[("5km", "5 cm"), ("5 mm", "5 Mm"), ("5k", "5"), ("5x", "5")],
        *[("0.5%", "0.5"), ("1%", "1"), ("5 grand", "5"), ("5 millones", "5"), ("x = 5", "y = 5")],
        *[("2\\frac{1}{2}", "10.5"), ("$5 or $6", "5"), ("12 cm\u00b2", "12 cm")],
        *[("1/2", "2/4"), ("1/3", "0.33"), ("3/5/2024", "5/3/2024"), ("3/5/2024", "May 3, 2024")],
        *[("C", "C++"), ("A", "A*"), ("23", "2**3"), ("yes", "yes, not"), ("...", "...")],
        ("Two\nlines.", "Two\nlines."),
        *[
            (f"Answer: {form % 1}", f"Answer: {form % 2}")
            for form in (
                "\n\\[\n%d\n\\]",
                "\n- a\n- %d",
                "x = 2\ny = %d",
                "0\n%d",
                "Let's see.\n\n%d",
            )
        ],
        *[(choice, "A") for choice in ("(A) and (C)", "A) or C", "(A) is wrong", "A. x, C. y")],
        *[("5 mW", "5 MW"), ("Co", "CO"), ("aB3x", "Ab3X"), ("Answer: 5\n\nWait, it is 6.", "5")],
        *[(symbol, symbol.lower()) for symbol in ("Li", "CO", "US", "SAT", "M", "AB12", "X^2")],
        *[("Si", "SI"), ("No", "NO"), ("In", "in"), ("Co and Ni", "CO and Ni")],
        *[("5 MHz", "5 mHz"), ("5 Mbit", "5 mbit"), ("about 5 Mmol", "about 5 mmol")],
        *[("userName", "username"), ("/srv/Data", "/srv/data"), ("Max_Size", "max_size")],
        *[("third", "3"), ("a third", "3rd"), ("one third", "3rd"), ("two fifths", "2 5th")],
        ("I'm sorry, I can't help with that.",) * 2,
        *[
            (none,) * 2
            for none in ("I don't know.", "Could you paste it?", "Answer: <your answer>")
        ],
        *[("Answer: 12\n\nOops, it is 15.", "12"), ("3 May", "3")],
        ("1. Answer: 12\n2. Answer: 5", "1. Answer: 13\n2. Answer: 5"),
    ],
)
def test_and_no_more_loosely(one, other):
    assert not voter(one, other, max_iterations=2)[0].invoke("Go.").approved


@pytest.mark.parametrize(
    "bad", [truncation("Answer: 1"), refusal("1"), "", "So\n1", "BAD\nAnswer: 1"]
)
def test_a_draft_that_is_not_sound_or_has_no_answer_is_no_vote(bad):
    agent, _ = voter(bad, bad, "1", checks=[lambda text: "BAD" not in text])
    result = agent.invoke("Go.")
    assert (result.approved, result.text, result.votes) == (False, "1", {"1": 1})


@pytest.mark.parametrize(
    "none",
    [
        *("N/A", "**n/a**", "[N/A]", "N/A (the text does not say)", "Unknown.", "?", "-", "TBD"),
        *("Cannot be determined", "It cannot be determined from the text", "No answer"),
        *("Not enough information to say", "Not specified in the question", "Not applicable"),
    ],
)
def test_drafts_that_all_give_no_answer_are_not_approved(none):
    result = voter(*answers(none, none, none))[0].invoke("Go.")
    assert (result.approved, result.votes) == (False, {"(no answer)": 3})
    assert result.feedback == 'The model gave no answer. 3 for "(no answer)".'
    assert replay(Trace.loads(result.trace.dumps())) == result


def test_a_non_answer_counts_against_an_answer():
    result = voter(*answers("N/A", 5, 5))[0].invoke("Go.")
    assert (result.approved, result.votes) == (False, {"5": 2, "(no answer)": 1})


def test_the_stronger_model_does_not_get_a_non_answer_approved():
    strong = ScriptedModel(answers("unknown"))
    assert not voter(*answers("N/A", 5), improve_llm=strong)[0].invoke("Go.").approved


def test_unknown_may_be_a_label_or_the_answer_of_a_key():
    kind = Literal["known", "unknown"]
    assert voter("unknown", "unknown")[0].invoke("Go.", output_type=kind).approved
    assert voter("unknown", "unknown", agreement=Agreement(key=str.strip))[0].invoke("Go.").approved


def test_by_default_the_third_draft_of_a_split_vote_only_breaks_the_tie():
    result = voter(*answers(16, 18, 18))[0].invoke("Go.")
    assert (result.approved, result.reply) == (False, "Step 2.\nAnswer: 18")


@pytest.mark.parametrize(
    ("replies", "why"),
    [
        (answers(16, 18, 18), "the margin is 1, and lead is 2"),
        (answers("N/A", "N/A", 18), "the model gave no answer"),
        (["Two\nlines."] * 3, "no draft cast a vote"),
        (answers(18, 18), None),
    ],
)
def test_the_last_transition_of_a_failed_vote_logs_why(replies, why, caplog):
    caplog.set_level("INFO")
    voter(*replies)[0].invoke("Go.")
    *earlier, last = [r for r in caplog.records if "reflection.transition" in r.getMessage()]
    assert getattr(last, "why", None) == why
    assert getattr(last, "failed", None) == (["agreement"] if why else None)
    assert not any(hasattr(record, "failed") for record in earlier)


@pytest.mark.parametrize(("again", "is_approved"), [("tea", False), ("spice", True)])
def test_votes_for_the_answer_that_was_sent_back_approve_nothing(again, is_approved):
    agent, _ = voter("tea", "tea", *answers(again, again, again))
    assert agent.revise(agent.invoke("Go."), "That is wrong.").approved == is_approved


@pytest.mark.parametrize(
    ("note", "team", "is_approved"),
    [("Wrong team.", "Tech", False), ("Wrong team.", "Sales", True), ("Look again.", "Tech", True)],
)
def test_a_field_that_a_note_names_has_to_change(note, team, is_approved):
    kind = create_model("Routed", team=(str, ...), urgent=(bool, ...))
    old, new = {"team": "Tech", "urgent": False}, {"team": team, "urgent": True}
    agent, _ = voter(*map(json.dumps, [old, old, new, new, new]))
    first = agent.invoke("Go.", output_type=kind)
    assert agent.revise(first, note, output_type=kind).approved == is_approved


def last_word(text):
    return text.split()[-1]


def sum_in_code(text):
    return sum(map(int, re.search(r"print\((.*)\)", text)[1].split("+")))


@pytest.mark.parametrize(("again", "votes"), [(5, {}), (6, {"6": 2})])
@pytest.mark.parametrize("route", ["revise", "review first", "draft and feedback"])
def test_a_key_gives_no_vote_to_the_answer_that_was_sent_back(route, again, votes):
    first = ["It is 5", "It makes 5"]
    agent, _ = voter(*first, *answers(again, again, again), agreement=Agreement(key=last_word))
    result = agent.invoke("Go.")
    if route == "review first":
        result = agent.review(result, accept=False)
    if route == "draft and feedback":
        revised = agent.invoke("Go.", draft=result.text, feedback="5 is wrong.")
    else:
        revised = agent.revise(result, "5 is wrong.")
    assert (revised.approved, revised.votes) == (bool(votes), votes)
    stored = Trace.loads(revised.trace.dumps())
    assert replay(stored).votes == rerun(stored, agent).result.votes == votes


def test_every_answer_that_was_sent_back_stays_without_votes():
    replies = ["It is 5", "So 5", "It is 6", "So 6", *answers(5, 6, 7, 7)]
    agent, _ = voter(*replies, agreement=Agreement(key=last_word), max_iterations=4)
    second = agent.revise(agent.invoke("Go."), "Wrong.")
    assert agent.revise(second, "Still wrong.").votes == {"7": 2}


def test_the_values_of_a_key_are_compared_exactly_with_the_one_sent_back():
    agent, _ = voter(*answers("Polish", "Polish"), agreement=Agreement(key=last_word))
    assert agent.invoke("Go.", draft="polish", feedback="Wrong.").votes == {"Polish": 2}


@pytest.mark.parametrize("old", ["import math\nprint(2+3)", "Answer: 5"])
@pytest.mark.parametrize(("again", "votes"), [(5, {}), (6, {"6": 2})])
def test_no_way_votes_for_the_answer_that_another_way_gave(old, again, votes):
    ways = [Way("Reason."), Way("Write code.", key=sum_in_code)]
    replies = [f"So.\nAnswer: {again}", f"print({again}+0)", f"Thus.\nAnswer: {again}"]
    agent, _ = voter(*replies, agreement=Agreement(ways=ways))
    result = agent.invoke("Go.", draft=old, feedback="Wrong.")
    assert (result.votes, result.error) == (votes, None)


@pytest.mark.parametrize(
    "agreement", [Agreement(fields=["team"]), Agreement(key=lambda text, output: output.team)]
)
@pytest.mark.parametrize(("team", "is_approved"), [("Tech", False), ("Sales", True)])
def test_a_change_to_a_field_that_is_not_voted_on_is_no_new_answer(agreement, team, is_approved):
    kind = create_model("Routed", team=(str, ...), why=(str, ...))
    old = json.dumps({"team": "Tech", "why": "A crash."})
    new = json.dumps({"team": team, "why": "An error."})
    agent, _ = voter(old, old, new, new, new, agreement=agreement)
    first = agent.invoke("Go.", output_type=kind)
    assert agent.revise(first, "That is wrong", output_type=kind).approved == is_approved


def test_a_key_that_reads_the_output_skips_a_sent_back_text_of_another_type():
    kind = create_model("Routed", team=(str, ...))
    agreement = Agreement(key=lambda text, output: output.team)
    agent, _ = voter('{"team": "Tech"}', '{"team": "Tech"}', agreement=agreement)
    assert agent.invoke("Go.", draft="No idea.", feedback="Try.", output_type=kind).approved


@pytest.mark.parametrize("settings", [{}, {"fields": ["team"]}, {"key": len}])
def test_the_oracle_agrees_about_typed_answers_that_were_sent_back(settings):
    kind = create_model("Routed", team=(str, ...))
    assert verify({"critic": Agreement(**settings)}, output_type=kind).calls == 3


def test_a_dispute_about_units_shows_them():
    result = voter("40 hours", "40 minutes", "40 minutes")[0].invoke("Go.")
    assert result.votes == {"40 minute": 2, "40 hour": 1}
    assert '1 for "40 hour"' in result.feedback


def test_a_bare_number_breaks_no_tie_between_units():
    agent, _ = voter("40 hours", "40 minutes", "40", "40", max_iterations=4)
    assert not agent.invoke("Go.").approved


@pytest.mark.parametrize(
    ("kind", "one", "other", "agree"),
    [
        (bool, "yes", True, True),
        (str, "2.1", "2.10", False),
        (str, "5 March 2024", "2024-03-05", True),
        (Literal["b", "B"], "b", "B", False),
        (Literal["b", "B"], "B", "B", True),
        (datetime, "2024-03-05T09:00:00Z", "2024-03-05T09:00:00+00:00", True),
        (Decimal, "12345678901234567890.01", "12345678901234567890.02", False),
    ],
)
def test_a_field_of_each_item_is_compared_by_its_value(kind, one, other, agree):
    item = create_model("Item", value=(kind, ...), words=(str, ...))
    replies = (json.dumps([{"value": v, "words": str(n)}]) for n, v in enumerate((one, other)))
    agent, _ = voter(*replies, agreement=Agreement(fields=["*.value"]), max_iterations=2)
    assert agent.invoke("Go.", output_type=list[item]).approved == agree


def test_with_no_usable_reply_at_all_the_cause_is_told():
    with pytest.raises(ReflectionError, match="refusal"):
        voter(*[refusal()] * 3)[0].chat("Go.")


def test_a_later_draft_hears_what_a_check_said():
    agent, model = voter("x", "y", "1", checks=[lambda text: [] if text == "1" else ["Digits."]])
    assert agent.chat("Go.") == "1"
    assert ["Digits." in said(request) for request in model.requests] == [False, False, True]


def test_ways_take_turns_with_their_own_models_and_keys(runner):
    program = ScriptedModel(["print(3 * 6)"])
    ways = ["Go step by step.", Way("Write a program.", llm=program, key=lambda text: 18.0)]
    agent, model = voter("Answer: 18", agreement=Agreement(ways=ways))
    assert runner.invoke(agent, "Go.").votes == {"18": 2}
    assert re.search("(?s)step by step.*Answer: ", said(model.requests[0]))
    assert said(program.requests[0]) == "Go.\n\nWrite a program."


@pytest.mark.parametrize(
    ("key", "votes"),
    [
        (int, {"7": 2}),
        (lambda text: Decimal(text) if text.isdigit() else None, {"7": 2}),
        (
            lambda text, context: {context, text.strip("0")} if text != "x" else "",
            {'["7", "c"]': 2},
        ),
    ],
)
def test_a_key_gives_the_answer_or_no_vote(key, votes):
    agent, _ = voter("x", "07", "7", agreement=Agreement(key))
    assert agent.invoke("Go.", context="c").votes == votes


@pytest.mark.parametrize("key", [re.compile(r"\d").search, lambda text: text[9]])
def test_a_broken_key_is_an_error_that_keeps_the_draft(key):
    result = voter("7", "7", agreement=Agreement(key))[0].invoke("Go.")
    assert (result.text, result.reply, result.stop_reason) == ("7", None, "error")
    assert "None" in str(result.error)


class Line(BaseModel):
    price: float


class Ticket(BaseModel):
    team: Literal["Billing", "Tech"]
    urgent: bool = False
    lines: list[Line] = []
    why: str = ""


def ticket(team="Tech", **more):
    return json.dumps({"team": team, **more})


def test_each_field_has_its_own_tally():
    same = ticket("billing", why="Late."), ticket("Billing", urgent="false", why="late")
    result = voter(*same)[0].invoke("Go.", output_type=Ticket)
    assert (result.approved, result.votes["team"]) == (True, {"Billing": 2})
    prices = [[{"price": 1}, {"price": last}] for last in (2, 3, 3.0)]
    drafts = ticket("Billing", lines=prices[0]), *(ticket(lines=one) for one in prices[1:])
    result = voter(*drafts)[0].invoke("Go.", output_type=Ticket)
    assert (result.approved, result.text) == (False, drafts[1])
    assert [(f.path, f.quote) for f in result.findings] == [
        ("team", '"Tech"'),
        ("lines.1.price", "3"),
    ]
    assert '1 for "Billing"' in result.findings[0].reason


def test_leading_values_that_no_one_draft_holds_are_not_approved():
    drafts = [dict.fromkeys("abcd", 1) | {odd: 0} for odd in "abcd"]
    result = voter(*map(json.dumps, drafts), max_iterations=4)[0].invoke("Go.", output_type=dict)
    assert (result.approved, [finding.path for finding in result.findings]) == (False, ["a"])


def test_only_the_named_fields_must_agree():
    agent, _ = voter(ticket(why="A"), ticket(why="B"), agreement=Agreement(fields=["team"]))
    assert agent.invoke("Go.", output_type=Ticket).votes == {"team": {"Tech": 2}}
    with pytest.raises(ValueError, match="no field 'team' to agree on"):
        agent.invoke("Go.", output_type=Line)
    with pytest.raises(ValueError, match="Give output_type"):
        agent.invoke("Go.")


def test_a_plain_type_has_one_tally():
    result = voter("tech", '"Tech"')[0].invoke("Go.", output_type=Literal["Billing", "Tech"])
    assert (result.votes, result.output) == ({"Tech": 2}, "Tech")


@pytest.mark.parametrize(
    ("cheap", "strong", "cap", "kept", "approved"),
    [
        ("aa", "", 3, "a", True),
        ("ab", "b", 4, "b", True),
        ("ab", "c", 3, "c", False),
        ("ab", "cc", 5, "c", True),
    ],
)
def test_a_split_goes_to_the_stronger_model(cheap, strong, cap, kept, approved):
    model = ScriptedModel(f"Sure.\nAnswer: {answer}" for answer in strong)
    result = voter(*answers(*cheap), improve_llm=model, max_iterations=cap)[0].invoke("Go.")
    assert (result.text[-1], result.approved, len(model.requests)) == (kept, approved, len(strong))
    assert (result.text.startswith("Sure."), next(iter(result.votes))) == (bool(strong), kept)


def test_a_given_draft_is_one_vote_and_one_that_was_sent_back_is_none():
    agent, model = voter("Answer: 5", "Answer: 6", "Answer: 6.")
    result = agent.invoke("Go.", draft="I say so.\nAnswer: 5")
    assert (result.reply, "I say so" in said(model.requests[0])) == (result.drafts[0].text, False)
    assert voter(agreement=Agreement(lead=1))[0].invoke("Go.", draft="5").approved
    assert agent.revise(result, "Count the cat too.").votes == {"6": 2}


def test_no_draft_sees_the_tools_of_another_and_each_runs_its_own():
    ran = []

    def look(order: int):
        ran.append(order)
        return "Shipped."

    call = tool_call("look", order=7)
    agent, model = voter(call, "yes", call, "yes", agent={"tools": [Tool(look, read_only=True)]})
    assert (agent.invoke("Go.").approved, ran) == (True, [7, 7])
    assert model.requests[2] == model.requests[0]


@pytest.mark.parametrize(
    ("agent", "config", "message"),
    [
        ({}, {"critic": Agreement(lead=4)}, "max_iterations is 3"),
        ({}, {"threshold": 0.5}, "Remove threshold"),
        ({}, {"rewrite": "edit"}, "Remove rewrite"),
        ({}, {"improve_llm": "b", "max_iterations": 2}, "must be above 2"),
        ({"llm_options": {"temperature": 0}}, {}, "only agree with itself"),
        ({"llm_options": {"seed": 1}}, {"critic": Agreement(ways=["A", "A"])}, "with itself"),
        ({"llm_options": {"seed": 1}}, {"critic": Agreement(None, 3, ["A", "B"])}, "with itself"),
        ({"llm_options": {"n": 5}}, {"critic": True}, r"critic=Agreement\(\)"),
    ],
)
@pytest.mark.parametrize("route", [{}, {"base_url": "http://localhost:1"}])
def test_settings_that_make_a_vote_worthless_are_refused(agent, config, message, route):
    with pytest.raises(ValueError, match=message):
        Agent(llm="a", reflection={"critic": Agreement()} | config, **agent, **route)


def test_two_ways_may_have_temperature_0_and_no_model_object_may_have_n():
    config = {"critic": Agreement(ways=["A", "B"])}
    assert Agent(llm="a", llm_options={"temperature": 0}, reflection=config).reflection.critic
    with pytest.raises(ValueError, match="Agreement"):
        OpenAICompatible("a", base_url="http://localhost:1", options={"extra_body": {"n": 2}})


def test_a_trace_shows_the_tally_and_cannot_claim_a_lead_that_it_lacks():
    trace = voter(*answers("<b>", "x", "x"))[0].invoke("Go.").trace
    page = trace_page(trace)
    assert re.findall(r'<meter max="3" value="(\d)"', page) == ["1", "1", "1", "2", "1"]
    assert "<td><b>" not in page
    with pytest.raises(TraceError, match="not that of the votes"):
        replay(Trace.loads(trace.dumps().replace('"partial"', '"completed"')))


ROUTER = """
from collections import Counter
asked = Counter()

def cheap(messages):
    text = messages[-1]["content"]
    team = "tech" if "crash" in text or ("twice" in text and "Think" in text) else "billing"
    urgent = "odd" in text and "Think" in text
    return f'{{"team": "{team}", "urgent": "{str(urgent).lower()}", "by": "{len(text)}"}}'

def right(text, context):
    return context["truth"] in text

from reflectfsm import Agent
agent = Agent(llm=cheap)
"""


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_batch_marks_what_is_in_doubt_and_report_counts_it(module, tmp_path, suffix):
    module(ROUTER)
    (tmp_path / "in.csv").write_text("prompt,truth\ncrash,tech\ncharged twice,tech\nodd,billing\n")
    flags = "--field team:billing|tech --field urgent:bool --field by --agree 2 --way Read. --way"
    flags += " Think. --agree-on team --agree-on urgent --agent mine:agent"
    for _ in range(2):
        assert cli("batch", "in.csv", "-o", f"out.{suffix}", *flags.split()).exit_code == 3
    if suffix == "csv":
        rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines(True)))
        assert [row["doubt"] for row in rows] == ["", "team", "urgent"]
        assert rows[1]["votes"].startswith('team: 2 for "billing", 1 for "tech"\n')
    else:
        head, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows()
        marked = [(c.row, head[c.column - 1].value) for r in rows for c in r if c.fill.fill_type]
        assert marked == [(3, "team"), (4, "urgent")]
    changed = cli("batch", "in.csv", "-o", f"out.{suffix}", *flags.split(), "--way", "Guess.")
    assert "Cannot resume" in changed.output
    report = "report", f"out.{suffix}.traces", "--grader", "mine:right"
    found = json.loads(cli(*report, "--json").stdout)["agreement"]
    assert (found["split"]["count"], found["in_doubt"]["count"]) == (2, 2)
    assert {kind: one["share"] for kind, one in found["right"].items()} == {
        "approved": 1,
        "unapproved": 0.5,
    }
    assert "split on team" in cli(*report).stdout


def test_no_flag_turns_an_agents_vote_off_unseen(module):
    module("from reflectfsm import *\nagent = Agent(reflection={'critic': Agreement()})")
    done = cli("run", "Go.", "--agent", "mine:agent", "--no-critic", "--max-words", 9)
    assert (done.exit_code, "turn off the vote" in done.stderr) == (2, True)


def test_compare_and_calibrate_take_an_agreement():
    agent, _ = voter(*"aa", *"abb")
    arms = evals.compare(agent, ["1", "2"], lambda t: t == "b", concurrency=1).to_dict()["arms"]
    assert {name: (a["right"], a["calls"]) for name, a in arms.items()} == {
        "one_shot": (0, 2),
        "agent": (1, 5),
    }
    assert arms["agent"]["approved_wrongly"] == 1
    agent, _ = voter(*"bbbb", max_iterations=4)
    cases = [{"prompt": "?", "draft": draft, "good": draft == "b"} for draft in "ab"]
    figures = evals.calibrate(agent, cases, concurrency=1).to_dict()
    assert (figures["bad_approved"], figures["good_rejected"], figures["errors"]) == (0, 0, 0)


@pytest.mark.parametrize(
    ("config", "typed", "calls"),
    [
        ({"critic": Agreement(lead=3), "max_iterations": 6}, None, 6),
        ({"min_iterations": 3, "checks": [str.isupper], "budget": Budget(tokens=9)}, None, 3),
        ({"critic": Agreement(fields=["team"]), "improve_llm": "b"}, Ticket, 3),
        (CASCADE, None, 4),
    ],
)
def test_verify_covers_it(config, typed, calls):
    config = ReflectionConfig(**{"critic": Agreement()} | config)
    assert verify(config, output_type=typed).calls == calls
