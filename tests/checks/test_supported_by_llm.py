"""`supported(llm=)`: a chat model judges each sentence, and code looks up what it quotes."""

import csv
import json
import shutil

import pytest
from helpers import ROOT, cli, named_model, python, said
from pydantic import BaseModel, create_model
from serving import served

from reflectfsm import Agent, Agreement, Budget, Check, Trace, checks, replay
from reflectfsm.checks._grounding.questions import SUPPORT_PROMPT
from reflectfsm.testing import ScriptedModel, approval, claims, error, rerun, truncation

SOURCES = {
    "returns": "You can return an item within 130 days.\nThe \u201clabel\u201d costs $5, by post.",
    "shipping": "Shipping takes three working days.\nExpress",
    "japanese": "\u9001\u6599\u306f\u7121\u6599\u3067\u3059\u3002\u6ce8\u6587",
    "order": '{"total": 42, "city": "Paris"}',
}
RETURNS = "You can return an item within 130 days"
SHIPPING = "Shipping takes three working days"
DRAFT = "You have 130 days. Shipping takes three days. Gifts are wrapped."


def agent_for(model, check=None, agent=None, **config):
    config = {"checks": [check or checks.supported(llm=True)], "critic": False} | config
    return Agent(llm=model, reflection=config, **agent or {})


def judged(draft, *replies, **options):
    agent = agent_for(ScriptedModel(replies), max_iterations=1)
    return agent.invoke("Can I return it?", sources=SOURCES, draft=draft, **options)


def reply_with(quote):
    return json.dumps({"1": {"quote": quote, "verdict": "supported"}})


@pytest.mark.parametrize(
    "quote",
    [
        RETURNS,
        "YOU can  return\nan item.",
        'The "label" costs $5',
        f"'{RETURNS}'",
        f"{RETURNS} ... {SHIPPING}",
        "You can return [\u2026] 130 days",
        [RETURNS, SHIPPING],
        "130 days",
        "Express",
        "\u9001\u6599\u306f\u7121\u6599",
    ],
)
def test_a_quote_that_is_in_the_evidence_counts(quote):
    assert judged("You have 130 days.", reply_with(quote)).approved


@pytest.mark.parametrize(
    "quote",
    [
        "",
        " ... ",
        None,
        [],
        ".",
        "the",
        "an item",
        "You ... can ... return ... an ... item",
        "30 days.\nThe label costs",
        "You can return an item within 90 days",
        [RETURNS, "Returns are always free"],
        "You have 130 days.",
        "Can I return it?",
    ],
)
def test_a_trivial_or_invented_quote_does_not_count(quote):
    result = judged("You have 130 days.", reply_with(quote))
    assert [link.supported for link in result.support] == [False]
    assert not result.approved


def test_a_quote_must_be_in_the_source_that_is_cited():
    assert judged("You have 130 days. [returns]", claims(RETURNS)).approved
    wrong = judged("You have 130 days [shipping].", claims(RETURNS))
    assert "cites the wrong source. The nearest words are in [returns]" in wrong.feedback
    for verdict in (RETURNS, None):
        assert "no source [faq]" in judged("You have 130 days [faq].", claims(verdict)).feedback


def test_support_has_the_source_s_own_words_and_leaves_out_what_is_no_claim():
    result = judged("Hello! A label is $5.", claims(None, "the 'LABEL' costs $5"))
    [link] = result.support
    assert (link.claim, link.span, link.source) == ("A label is $5.", (7, 21), "returns")
    assert link.quote == "The \u201clabel\u201d costs $5"


def test_a_reply_that_leaves_out_a_sentence_is_asked_for_again():
    draft = "You have 130 days. Shipping takes three days."
    model = ScriptedModel([draft], checks=[claims(RETURNS), claims(RETURNS, SHIPPING)])
    result = agent_for(model).invoke("How long?", sources=SOURCES)
    assert (result.approved, result.reply) == (True, draft)
    assert 'it had no entry for "2"' in said(model.requests[2])


@pytest.mark.parametrize(
    ("quote", "problem"),
    [("You can return items", "no quote that is in"), ("", "no quote"), ("an item", "too few")],
)
def test_the_feedback_says_when_only_the_judges_quote_failed(quote, problem):
    feedback = judged("You have 130 days.", reply_with(quote)).feedback
    assert problem in feedback and "in the sources' own words" in feedback
    assert "do not support" not in feedback


@pytest.mark.parametrize(
    ("quote", "approved"),
    [
        ("Start in the returns portal today", True),
        ("Start in the [returns portal](/r_(new)) today", True),
        ("Start in the [returns portal](/other) today", False),
    ],
)
def test_a_quote_may_have_only_the_visible_text_of_a_link(quote, approved):
    agent = agent_for(ScriptedModel([reply_with(quote)]), max_iterations=1)
    source = "Start in the [returns portal](/r_(new)) today."
    assert agent.invoke("How?", sources=source, draft="Use the portal.").approved == approved


LISTS = """The kit includes:
- A **steel** frame.
- [Two wheels](/wheels)
  * Bolts, size 1
  - 500 washers

1. -5 degrees is the limit
2. Delivery costs $5.50
3. No, refunds are given"""


@pytest.mark.parametrize(
    ("quote", "approved"),
    [
        ("The kit includes: a steel frame, two wheels, bolts, size 1, 500 washers.", True),
        ("The kit includes a steel frame; two wheels", True),
        ("-5 degrees is the limit. Delivery costs $5.50", True),
        ("a steel frame, three wheels", False),
        ("a steel frame, not two wheels", False),
        ("a steel frame, bolts", False),
        ("two wheels, a steel frame", False),
        ("Bolts, size 1,500 washers", False),
        ("Bolts, size 1, -500 washers", False),
        ("Bolts, size 1 -500 washers", False),
        ("500 washers, 5 degrees is the limit", False),
        ("5 degrees is the limit, delivery costs $5.50", False),
        ("is the limit, delivery costs $5", False),
        ("is the limit, delivery costs $550", False),
        ("Delivery costs $5.50, no refunds are given", False),
    ],
)
def test_a_list_may_be_quoted_on_one_line_if_no_word_or_figure_changes(quote, approved):
    agent = agent_for(ScriptedModel([reply_with(quote)]), max_iterations=1)
    assert agent.invoke("What?", sources=LISTS, draft="It is a kit.").approved == approved


@pytest.mark.parametrize("verdict", ["partially supported", "Partly_supported", "not supported"])
def test_less_than_full_support_is_no_support(verdict):
    result = judged("You have 130 days.", json.dumps({"1": {"quote": RETURNS, "verdict": verdict}}))
    assert [link.supported for link in result.support] == [False]


def with_hotline_removed(draft):
    """Return the reply when the judge rejects each sentence about a hotline, even if reworded."""

    def model(messages):
        if messages[0]["content"] != SUPPORT_PROMPT:
            return "{}"
        listed = messages[-1]["content"].partition("<sentences>\n")[2].splitlines()[:-1]
        return claims(*(False if "hotline" in line else RETURNS for line in listed))

    return agent_for(model).invoke("How?", sources=SOURCES, draft=draft).reply


KEPT = "One. Two. Three.\n\n"


@pytest.mark.parametrize(
    ("draft", "left"),
    [
        ("## Yes\n- A\n\n## No hotline\n- B\n\n## End\nC.", "## Yes\n- A\n\n## End\nC."),
        ("## Yes\nA.\n## No hotline\n```\n# x\n```\n### Sub\nB.", "## Yes\nA."),
        ("- Yes:\n  - A\n- No hotline:\n  - B\n- End", "- Yes:\n  - A\n- End"),
        ("1. A\n2. The hotline\n   - B\n3. C", "1. A\n2. C"),
        ("Yes:\n- A\n\nNo hotline:\n\n- B\n\nEnd.", "Yes:\n- A\n\nEnd."),
        ("Yes:\n- A\n\nIt is so. No hotline:\n- B", "Yes:\n- A\n\nIt is so."),
        ("| hotline |\n|---|\n| B |\n\nEnd.", "End."),
        ("You get:\n- A hotline\n\n## End\nC.", "## End\nC."),
        ("It is so. You get:\n- A hotline\n\nEnd.", "It is so.\n\nEnd."),
        ("Do: 1. Pack it. 2. Use the hotline. 3. Pay.", "Do: 1. Pack it. 2. Pay."),
        ("It is so. No hotline for: 1. Rugs. 2. Mats.\nFour. Five.", "It is so.\nFour. Five."),
        ("Do: 1. Pack it. 2. Use the hotline.", "Do: 1. Pack it."),
        ("The fee is: 2. Use the hotline.", "The fee is: 2."),
    ],
)
def test_a_removal_takes_what_belongs_to_the_claim_and_leaves_no_empty_part(draft, left):
    assert with_hotline_removed(KEPT + draft) == KEPT + left


def test_an_answer_is_withheld_if_most_of_it_is_under_an_unsupported_heading():
    assert with_hotline_removed("## Yes\n- A\n\n## No hotline\n- B\n- C") is None


def test_every_sentence_goes_to_the_model():
    draft = "# Returns\nThanks! Vielen Dank. Why not?\n- 9:00 Open\n\n"
    draft += "\U0001f44d\n\n```\na = 1.\nb = 2\n```"
    [call] = judged(draft, claims(*[None] * 7)).trace.calls
    listed = said(call.request).partition("<sentences>\n")[2].splitlines()[:-1]
    assert [json.loads(line[3:]).strip() for line in listed] == [
        "Returns",
        "Thanks!",
        "Vielen Dank.",
        "Why not?",
        "9:00 Open",
        "\U0001f44d",
        "```\na = 1.\nb = 2\n```",
    ]


def test_every_field_goes_to_the_model_and_a_wrong_one_is_repaired():
    class Order(BaseModel):
        total: int
        city: str
        paid: bool

    model = ScriptedModel(
        ['{"total": 42, "city": "Rome", "paid": true}', '{"city": "Paris"}'],
        checks=[claims('"total": 42', False, None), claims('"total": 42', "Paris", None)],
    )
    result = agent_for(model).invoke("Extract it.", sources=SOURCES, output_type=Order)
    assert '1. "total: 42"\n2. "city: Rome"\n3. "paid: true"' in said(model.requests[1])
    assert result.output == Order(total=42, city="Paris", paid=True)
    assert [link.path for link in result.support] == ["total", "city"]


@pytest.mark.parametrize(
    "reply",
    [
        "It is fine.",
        "{}",
        "[]",
        '{"1": "supported"}',
        '{"1": {"verdict": "mostly"}}',
        '{"1": {"verdict": "supported", "quote": 5}}',
        claims(None, None),
        f"{claims(None)} is what the draft wants, but it is wrong.",
        truncation(claims(None)),
    ],
)
def test_an_unreadable_reply_is_an_unreadable_verdict(reply):
    result = judged("You have 130 days.", reply)
    assert (result.stop_reason, result.approved) == ("parse_error", False)
    assert "The check's reply was unreadable" in result.feedback


def test_the_question_is_asked_again_and_only_that_model_is_told_why():
    fenced = f"<think>So.</think>```json\n{claims(RETURNS)}\n```"
    model = ScriptedModel(["You have 130 days."], checks=["Fine.", fenced], verdicts=[approval()])
    result = agent_for(model, critic=True).invoke("How long?", sources=SOURCES)
    assert result.trace.states == ["Draft", "Evaluate", "ParseError", "Evaluate", "Done"]
    assert ["was unreadable" in said(request) for request in model.requests] == [0, 0, 1, 0]


def test_a_claim_is_repaired_once_and_then_removed(runner):
    failing = claims(RETURNS, SHIPPING, False)
    model = ScriptedModel(
        [DRAFT, '{"1": "Gifts are always wrapped."}'],
        checks=[error(kind="server"), failing, failing, claims(RETURNS, SHIPPING)],
    )
    result = runner.invoke(agent_for(model), "How long?", sources=SOURCES)
    assert (result.approved, result.text) == (True, "You have 130 days. Shipping takes three days.")
    calls = [(call.role, call.attempts) for call in result.trace.calls]
    assert calls == [("drafter", 1), ("check", 2), ("drafter", 1), ("check", 1), ("check", 1)]
    assert result.usage.calls == 5


def test_the_call_counts_toward_the_budget():
    model = named_model("judge", claims(False))
    agent = agent_for(model, budget=Budget(tokens=20))
    result = agent.invoke("How long?", sources=SOURCES, draft="A year.")
    assert (result.stop_reason, result.usage.tokens) == ("budget", 20)


def test_llm_is_the_critic_s_model_or_any_other():
    for own in (False, True):
        judge = named_model("judge", claims("Paris"))
        check = Check(checks.supported(llm=judge if own else True), gate=True)
        agent = agent_for(named_model("writer", '["Paris"]'), check, llm=None if own else judge)
        result = agent.invoke("Where?", sources=SOURCES, output_type=list[str])
        assert [call.model for call in result.trace.calls] == ["writer", "judge"]
        assert result.approved


def test_a_run_resumes_from_any_step_without_repeating_a_call(tmp_path):
    lines = ["You have 130 days.", "Fine.", claims(RETURNS), approval()]
    whole = agent_for(ScriptedModel(lines), critic=True).invoke("How long?", sources=SOURCES)
    stored = whole.trace.dumps().splitlines(keepends=True)
    for count in range(1, len(stored)):
        path = tmp_path / f"{count}.jsonl"
        path.write_text("".join(stored[:count]))
        made = len(Trace.load(path).calls)
        model = ScriptedModel(lines[made:])
        assert agent_for(model, critic=True).resume(path).support == whole.support
        assert model.requests == [call.request for call in whole.trace.calls[made:]]


def test_a_recorded_run_can_be_replayed_and_shown(tmp_path):
    first = judged("You have 130 days.", claims(RETURNS))
    assert rerun(first.trace, agent_for(ScriptedModel([]))).result.approved
    first.trace.save(tmp_path / "run.jsonl")
    shown = cli("trace", "show", tmp_path / "run.jsonl").output
    assert "Ask a model about draft 1, for supported()" in shown
    cli("trace", "html", tmp_path / "run.jsonl", "-o", tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text(encoding="utf-8")
    assert SUPPORT_PROMPT[:40] in page
    assert "Supported, score 1.00. From [returns]" in page


def test_each_voter_is_checked(runner):
    def model(messages):
        is_check = messages[0]["content"] == SUPPORT_PROMPT
        return claims(RETURNS) if is_check else "Answer: 130 days"

    result = runner.invoke(agent_for(model, critic=Agreement()), "How long?", sources=SOURCES)
    assert (result.approved, result.usage.calls) == (True, 4)


def test_a_review_asks_no_model():
    model = ScriptedModel([claims(False)])
    agent = agent_for(model, max_iterations=1)
    result = agent.invoke("How long?", sources=SOURCES, draft="A year.")
    assert agent.review(result, accept=True, text="Two years.").approved
    assert len(model.requests) == 1


def test_mistakes_are_explained():
    for options in ({"model": "nli"}, {"threshold": 0.9}, {"languages": ["de"]}):
        with pytest.raises(ValueError, match="Keep one of the two judges"):
            checks.supported(llm=True, **options)
    with pytest.raises(TypeError, match="takes a name such as"):
        checks.supported(llm=False)
    with pytest.raises(ValueError, match="cannot be called directly"):
        checks.supported(llm=True)("A text.", sources="A source.")


def test_it_needs_no_extra():
    code = """if True:
        import sys
        sys.modules.update(torch=None, transformers=None)
        from reflectfsm import Agent, checks, testing
        config = {"checks": [checks.supported(llm=True)], "critic": False}
        model = testing.ScriptedModel(["It is free.", testing.claims("Shipping is free")])
        print(Agent(llm=model, reflection=config).invoke("Q", sources="Shipping is free.").approved)
    """
    assert python(code).stdout == "True\n"


def test_the_docs_show_the_real_prompt():
    docs = (ROOT / "docs" / "sources.md").read_text(encoding="utf-8")
    assert " ".join(SUPPORT_PROMPT.split()) in " ".join(docs.split())


@pytest.fixture
def command(provider, tmp_path, monkeypatch):
    """Runs a command whose model `judge` finds everything supported, apart from gifts."""

    def respond(body):
        if body["model"] != "judge":
            return "You have 130 days."
        return claims(False if "ifts" in body["messages"][-1]["content"] else RETURNS)

    provider.respond = respond
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(f"question,page,expected\nHow long?,{RETURNS},130 days\n")
    models = ["--model", "writer", "--base-url", provider.url, "--no-critic"]
    return lambda *words, judge="judge": cli(*words, *models, "--supported-by", judge)


def test_a_batch_rechecks_its_rows_with_the_recorded_replies(command, provider, tmp_path):
    def status(*flags, **options):
        batch = ["batch", "in.csv", "-o", "out.csv", "--template", "{question}"]
        ran = command(*batch, "--source", "{page}", *flags, **options)
        with open("out.csv", encoding="utf-8-sig") as file:
            return next(csv.DictReader(file))["status"], ran.exit_code

    assert status() == status() == ("completed", 0)
    assert status("--max-words", "2") == ("partial", 3)
    assert status("--max-words", "50") == ("completed", 0)
    shutil.rmtree(tmp_path / "out.csv.traces")
    assert status("--max-words", "50") == ("completed", 0)
    assert status("--max-words", "50", judge="another") == ("partial", 3)
    assert [body["model"] for body in provider.bodies] == ["writer", "judge"]


def test_an_eval_pays_for_each_question_once(command, provider):
    flags = ["eval", "in.csv", "--template", "{question}", "--source", "{page}", "-o", "runs"]
    assert command(*flags).exit_code == 0
    models = [body["model"] for body in provider.bodies]
    assert "judge" in models
    assert command(*flags).exit_code == 0
    assert len(provider.bodies) == len(models)


def test_the_server_withholds_what_is_not_supported():
    model = ScriptedModel(["130 days.", claims(RETURNS), "A year.", claims(False)])
    agent = agent_for(model, max_iterations=1, otherwise="I don't know.")
    with served(agent, sources=SOURCES) as client:
        answers = [client.ask().json()["choices"][0]["message"]["content"] for _ in range(2)]
    assert answers == ["130 days.", "I don't know."]


def test_fix_has_the_model_compare_each_new_sentence_with_the_old(command, provider, tmp_path):
    for verdict, text in ((False, "It is very good.\n"), ("", "It is good.\n")):
        (tmp_path / "page.md").write_text("It is very good.\n")
        provider.respond = lambda body, verdict=verdict: (
            claims(verdict) if body["model"] == "judge" else '{"1": "It is good."}'
        )
        command("fix", "page.md", "--forbid", "very", "--write")
        assert (tmp_path / "page.md").read_text() == text
    asked = provider.bodies[-1]["messages"][-1]["content"]
    assert '{"old": "It is very good.", "new": "It is good."}' in asked


TWO_CLAIMS = "You have 130 days. Shipping takes two days."
SECOND_THOUGHTS = (
    *(TWO_CLAIMS, claims(RETURNS, SHIPPING)),
    *(f"Hello. {TWO_CLAIMS}", claims(None, RETURNS, False)),
)


def asked_twice(*replies, output_type=None, **config):
    agent = agent_for(ScriptedModel(replies), min_iterations=2, **config)
    result = agent.invoke("Go.", sources=SOURCES, output_type=output_type)
    assert replay(Trace.loads(result.trace.dumps()), output_type).drafts == result.drafts
    return result


def test_a_later_finding_withdraws_the_approval_of_a_draft_with_the_same_claim():
    result = asked_twice(*SECOND_THOUGHTS, max_iterations=2)
    assert (result.approved, result.reply, result.drafts[1].withdraws) == (False, None, (1,))
    first = result.drafts[0]
    assert [link.claim for link in first.doubts] == ["Shipping takes two days."]
    assert [finding.span for finding in first.findings] == [(19, 43)]


def test_a_claim_that_withdrew_an_approval_still_gets_its_repair():
    repair = json.dumps({"1": "Shipping takes three working days."})
    result = asked_twice(*SECOND_THOUGHTS, repair, claims(None, RETURNS, SHIPPING))
    assert result.approved and result.reply.endswith("three working days.")


def test_the_approval_is_withdrawn_even_if_the_pass_does_not_end():
    def broken(text):
        return {TWO_CLAIMS: True}[text]

    result = asked_twice(*SECOND_THOUGHTS, checks=[checks.supported(llm=True), broken])
    assert (result.stop_reason, result.approved, result.reply) == ("error", False, None)


def test_a_finding_about_new_words_leaves_the_approval():
    later = f"{TWO_CLAIMS} Gifts are wrapped.", claims(RETURNS, SHIPPING, False)
    result = asked_twice(*SECOND_THOUGHTS[:2], *later)
    assert (result.approved, result.reply) == (True, TWO_CLAIMS)


@pytest.mark.parametrize(("later", "approved"), [((42, 7), False), ((130, 130), True)])
def test_the_value_of_a_field_withdraws_only_in_that_field(later, approved):
    kind = create_model("Terms", total=(int, ...), days=(int, ...))
    first = '{"total": 42, "days": 130}', claims('"total": 42', RETURNS)
    second = json.dumps({"total": later[0], "days": later[1]}), claims(False, RETURNS)
    assert asked_twice(*first, *second, output_type=kind, max_iterations=2).approved == approved


@pytest.mark.parametrize(
    ("correction", "stop_reason"), [("It is not supported.", "parse_error"), ("", "approved")]
)
def test_an_unknown_field_might_take_a_verdict_back(correction, stop_reason):
    entry = {"quote": RETURNS, "verdict": "supported", "correction": correction}
    assert judged("You have 130 days.", json.dumps({"1": entry})).stop_reason == stop_reason
