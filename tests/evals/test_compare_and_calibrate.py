"""`compare`, `calibrate`, their commands, and the report's statistics."""

import json
import random
import time
from itertools import product

import pytest
import xlsxwriter
from helpers import cli, says_good
from scipy import stats

from reflectfsm import Agent, Budget, Fallback, ModelError, Reply, Verdict, checks, evals, fixes
from reflectfsm.evals._statistics import by_chance, share
from reflectfsm.testing import approval, assessment, rejection


class Simulated:
    """It is right at one rate when asked blind, and at another after feedback."""

    def __init__(self, blind, told, seed=0):
        self.rates, self.random, self.calls = (blind, told), random.Random(seed), 0

    def complete(self, request, timeout):
        self.calls += 1
        rate = self.rates["Say good." in request.messages[-1]["content"]]
        word = "good" if self.random.random() < rate else "bad"
        return Reply(f"{word} {self.calls}", input_tokens=7, output_tokens=3, cost=0.5)


def checking(model, **config):
    return Agent(llm=model, reflection={"checks": [says_good], "critic": False, **config})


def is_good(text):
    return "good" in text


def prompts(count):
    return [f"Case {number}." for number in range(count)]


def test_the_arms_share_the_first_reply_and_each_is_charged_for_it():
    model = Simulated(0, 1)
    against = {"once": checking(model, max_iterations=1), "other": Agent(llm=Simulated(1, 1))}
    found = evals.compare(checking(model), prompts(10), is_good, against)
    arms, leads = found.to_dict()["arms"], found.to_dict()["leads"]
    assert {
        name: (arm["right"], arm["calls"], arm["tokens"], arm["cost"]) for name, arm in arms.items()
    } == {
        "one_shot": (0, 10, 100, 5),
        "resample": (0, 30, 300, 15),
        "agent": (10, 20, 200, 10),
        "once": (0, 10, 100, 5),
        "other": (10, 10, 100, 5),
    }
    assert model.calls == 10 + 20 + 10
    assert (leads["resample"]["difference"], leads["other"]["difference"]) == (1, 0)
    assert 0 < leads["resample"]["low"] < leads["resample"]["high"] == 1
    assert found.conclusion.startswith(
        "The agent is better than asking again (+100 percentage points, "
    )
    assert json.loads(json.dumps(found.to_dict())) == found.to_dict()


@pytest.mark.parametrize(
    ("rates", "words"),
    [((0.5, 0.5), "no better than asking again"), ((0.5, 0), "worse than asking again")],
)
def test_the_conclusion_is_in_plain_words(rates, words):
    assert (
        words
        in evals.compare(
            checking(Simulated(*rates)), prompts(60), is_good, concurrency=1
        ).conclusion
    )


def test_without_a_grader_approvals_are_counted_and_no_lead_is_claimed():
    figures = evals.compare(checking(Simulated(0, 1)), prompts(3)).to_dict()
    assert ([arm["right"] for arm in figures["arms"].values()], figures["leads"]) == ([0, 0, 3], {})
    assert "no lead is claimed" in figures["conclusion"]


@pytest.mark.parametrize("grader", [is_good, None])
def test_the_conclusion_begins_with_the_cause_if_every_answer_was_withheld(grader):
    withholding = evals.compare(checking(Simulated(0, 0)), prompts(3), grader)
    assert withholding.conclusion.startswith("The agent withheld every answer")
    answering = evals.compare(checking(Simulated(0, 1)), prompts(3), grader)
    assert "withheld" not in answering.conclusion


def test_a_draft_that_an_error_keeps_from_the_user_is_not_right():
    def model(messages):
        if "Case 0" in messages[-1]["content"] or "You review" in str(messages):
            raise ModelError("down")
        return "good"

    found = evals.compare(Agent(llm=model, reflection=True), prompts(3), lambda text: True)
    arms = found.to_dict()["arms"]
    assert [(arm["right"], arm["errors"]) for arm in arms.values()] == [(2, 0), (0, 2), (0, 2)]
    assert [case["case"] for case in found.to_dict()["left_out"]] == ["case 1"]


def test_no_conclusion_is_drawn_from_an_arm_that_never_worked():
    works, down = checking(Simulated(1, 1)), checking(lambda _: "")
    assert evals.compare(down, prompts(9), is_good).conclusion.startswith("Nothing is shown")
    against = evals.compare(works, prompts(9), is_good, {"old": down}).conclusion
    assert ("Nothing is shown against old" in against, "is better" in against) == (True, False)


def test_equal_fallbacks_share_the_first_reply():
    first, second = Simulated(1, 1), Simulated(1, 1)
    agent, twin = (checking(Fallback(first, second)) for _ in range(2))
    evals.compare(agent, prompts(4), is_good, {"twin": twin})
    assert first.calls == 4


def test_the_shared_reply_counts_against_each_arms_deadline():
    timeouts = []

    class Slow:
        def complete(self, request, timeout):
            time.sleep(0 if timeouts else 0.2)
            timeouts.append(timeout)
            return Reply("bad")

    evals.compare(checking(Slow(), max_iterations=2, budget=Budget(seconds=30)), ["Go."])
    _, ours, resampled = timeouts
    assert max(ours, resampled) <= 29.8


def test_the_one_shot_at_a_text_that_was_sent_back_is_its_first_rewrite(tmp_path, module):
    module("def grade(text): return 'good' in text")
    judges = {"checks": [says_good], "critic": False}
    agent = Agent(llm=Simulated(1, 1), reflection=judges, trace_dir="t")
    cases = [{"prompt": "Go.", "draft": "bad", "feedback": "Better."}] * 3
    first = evals.compare(agent, cases, is_good).to_dict()["arms"]["one_shot"]
    agent.batch(cases)
    graded = json.loads(cli("report", "t", "--grader", "mine:grade", "--json").stdout)["graded"]
    assert (first["right"], first["calls"], graded["fixed"]) == (3, 3, 0)


def test_the_report_grades_a_run_with_no_answer_as_wrong(module):
    module("def grade(text): return True")
    agent = Agent(llm=lambda messages: "good" * ("0" in str(messages)), trace_dir="t")
    agent.batch(prompts(2))
    graded = json.loads(cli("report", "t", "--grader", "mine:grade", "--json").stdout)["graded"]
    assert (graded["answers_right"], graded["runs"]) == (1, 2)


def test_a_repair_in_code_is_counted_apart_and_async_parts_work():
    async def grader(text, context):
        return context in text

    agent = checking(Simulated(0, 0), fixes=[fixes.replace({"bad": "good"})])
    figures = evals.compare(agent, [{"prompt": "Go.", "context": "good"}], grader).to_dict()
    assert (figures["fixed_in_code"], figures["arms"]["agent"]["repaired"]) == (1, 0)


def test_its_runs_stay_out_of_the_agents_traces(tmp_path):
    agent = Agent(
        llm=Simulated(0, 1), reflection={"checks": [says_good], "critic": False}, trace_dir=tmp_path
    )
    evals.compare(agent, prompts(2))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cases": []}, "no cases"),
        ({"cases": ["Go.", {"prompt": "Go.", "answer": 4}]}, "In case 2.*answer"),
        ({"against": {"agent": Agent(llm=print)}}, "another name"),
        ({"against": [1]}, "a dict from name to Agent"),
        ({"grader": lambda text, expected: True}, "may also take context"),
    ],
)
def test_a_mistake_is_named_before_any_call(arguments, message):
    model = Simulated(1, 1)
    with pytest.raises((TypeError, ValueError), match=message):
        evals.compare(checking(model), **{"cases": ["Go."]} | arguments)
    assert model.calls == 0


@pytest.mark.parametrize(("blind", "told"), [(0.3, 0.3), (0.3, 0.6)])
def test_the_interval_covers_a_known_lead_about_95_times_in_100(blind, told):
    truth = (1 - blind) * (told - blind)

    def covers(seed):
        agent = checking(Simulated(blind, told, seed), max_iterations=2)
        lead = evals.compare(agent, prompts(30), is_good, concurrency=1).to_dict()["leads"][
            "resample"
        ]
        return lead["low"] <= truth <= lead["high"]

    assert 135 <= sum(map(covers, range(150))) < 150


def test_the_statistics_are_scipys():
    for count, of in [(0, 5), (3, 7), (40, 40), (123, 1000)]:
        found, wilson = share(count, of), stats.binomtest(count, of).proportion_ci(method="wilson")
        assert (found["low"], found["high"]) == pytest.approx(tuple(wilson))
    for a, b, c, d in product([0, 3, 400], repeat=4):
        exact = stats.fisher_exact([[a, b], [c, d]], alternative="greater").pvalue
        assert by_chance(a, a + b, c, c + d) == pytest.approx(exact)


def labelled(*drafts):
    return [{"prompt": "Go.", "draft": draft, "good": "fine" in draft} for draft in drafts]


def test_calibrate_judges_each_draft_once_and_counts_each_kind_of_mistake():
    asked = []

    def critic(messages):
        asked.append(draft := messages[-1]["content"].partition("<draft>")[2])
        return "Hm." if "odd" in draft else assessment({"tone": "rude" not in draft or "Rude."})

    config = {"criteria": {"tone": "Warm."}, "checks": [checks.forbids("tea")], "min_iterations": 2}
    cases = labelled(*["fine"] * 6, "fine tea", "fine odd", *["rude"] * 5, "tea", "sly")
    figures = evals.calibrate(Agent(llm=critic, reflection=config), cases).to_dict()
    names = (
        "good",
        "bad",
        "bad_approved",
        "good_rejected",
        "unreadable",
        "better_than_chance",
        "threshold",
    )
    assert [figures[name] for name in names] == [8, 7, 1, 1, 1, True, None]
    assert [(p["kind"], p["bad_approved"], p["good_rejected"]) for p in figures["breakdown"]] == [
        ("check", 6, 1),
        ("critic", 1, 0),
        ("criterion", 1, 0),
    ]
    assert ([m["draft"] for m in figures["mistakes"]], len(asked)) == (["fine tea", "sly"], 13)


def test_each_check_is_counted_by_itself_whatever_becomes_of_the_verdict():
    config = {"checks": [lambda text: "a" not in text, lambda text: "b" not in text]}
    agent = Agent(llm=lambda _: "Hm.", reflection=config)
    parts = evals.calibrate(agent, labelled("a", "a", "b", "c")).to_dict()["breakdown"]
    assert [(p["name"], p["bad_approved"], p["rates"]["bad_approved"]["of"]) for p in parts] == [
        ("<lambda>", 2, 4),
        ("<lambda> #2", 3, 4),
    ]


def test_a_draft_in_a_workbook_is_judged_as_it_is_shown(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "cases.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["prompt", "good", "draft"])
        sheet.write_row(1, 0, ["How much?", False])
        sheet.write(1, 2, 0.15, book.add_format({"num_format": "0%"}))
    agent = Agent(llm=lambda _: approval(), reflection=True)
    [mistake] = evals.calibrate(agent, tmp_path / "cases.xlsx").to_dict()["mistakes"]
    assert mistake["draft"] == "15%"


def test_a_draft_on_trial_is_not_its_own_source():
    cases = [
        {"prompt": "It costs 5.", "draft": "Only 5!", "good": True},
        {"prompt": "It costs 5.", "draft": "Only 4!", "good": False},
        {"prompt": "Shorten.", "draft": "Only 4!", "original": "It costs 4.", "good": True},
    ]
    agent = Agent(llm=print, reflection={"checks": [checks.sourced()], "critic": False})
    assert "0 of 1 bad drafts, and rejected 0 of 2" in evals.calibrate(agent, cases).conclusion


def test_a_draft_on_trial_is_compared_with_the_original_of_its_case(tmp_path):
    asked, cases = [], tmp_path / "cases.csv"

    def critic(messages):
        asked.append(messages[-1]["content"])
        return approval()

    agent = Agent(llm=critic, reflection={"checks": [checks.changes(at_most=1)]})
    cases.write_text("Prompt,Original,Draft,Good\nFix.,a b c,a x c,yes\nFix.,a b c,x y z,no\n")
    assert "0 of 1 bad drafts, and rejected 0 of 1" in evals.calibrate(agent, cases).conclusion
    assert ["<original>\na b c\n</original>" in words for words in asked] == [True]
    assert "give each case an original" in evals.calibrate(agent, labelled("fine")).conclusion


@pytest.mark.parametrize("reply", [approval(), rejection()])
def test_a_critic_that_always_says_the_same_is_no_better_than_chance(reply):
    found = evals.calibrate(
        Agent(llm=lambda _: reply, reflection=True), labelled(*["fine"] * 19, "poor")
    )
    assert "no better than chance" in found.conclusion


def test_a_judge_that_is_right_on_few_cases_is_not_condemned():
    cases = [*labelled("fine", "fine", "good", "good"), {"prompt": "Go.", "draft": "x", "good": ""}]
    for case in cases[:4]:
        case["good"] = not case["good"]
    said = evals.calibrate(checking(print), cases).conclusion
    assert all(part in said for part in ("too few cases", "were skipped: 1"))


def test_a_threshold_is_suggested_where_it_helps_on_cases_that_it_was_not_fitted_to():
    def suggestion(gap, seed):
        noise = random.Random(seed)

        def critic(task, draft):
            return Verdict(satisfactory=True, score=0.3 * noise.random() + gap * ("fine" in draft))

        agent = Agent(llm=print, reflection={"critic": critic})
        return evals.calibrate(agent, labelled(*["fine", "poor"] * 20), concurrency=1).to_dict()

    assert 0.3 < suggestion(0.6, 0)["threshold"] < 0.6
    assert (
        "on 20 cases that it was not fitted to, it approves 0 bad drafts in place of 10, and "
        "rejects 0 good ones in place of 0." in suggestion(0.6, 0)["conclusion"]
    )
    assert sum(suggestion(0, seed)["threshold"] is not None for seed in range(40)) <= 3


MINE = """
from reflectfsm import Agent
def model(messages):
    return "<b>4</b>" if "Say" in messages[-1]["content"] else "5"
checks = [lambda text: [] if "4" in text else ["Say 4."]]
agent = Agent(llm=model, reflection={"checks": checks, "critic": False})
plain = Agent(llm=model)
def grade(text, context):
    return context.answer in text
"""


def test_the_eval_command(module, tmp_path):
    module(MINE)
    (tmp_path / "cases.csv").write_text("Sums\n\nTask;Answer\n" + "2+2;4\n" * 8)
    flags = "cases.csv", "--template", "{task}?", "--agent", "mine:agent", "--grader", "mine:grade"
    done = cli("eval", *flags, "--against", "bare=mine:plain", "--html", "page.html")
    assert (done.exit_code, "8/8" in done.stderr) == (0, True)
    assert "better than asking again" in done.stdout
    page = (tmp_path / "page.html").read_text()
    assert (page.count('class="interval"'), page.count("<details>"), "<b>4" in page) == (
        7,
        8,
        False,
    )
    assert json.loads(cli("eval", *flags, "--json").stdout)["arms"]["agent"]["right"] == 8


def test_the_calibrate_command(module, tmp_path):
    module(MINE)
    (tmp_path / "cases.csv").write_text("Prompt,Draft,Good\nGo.,4,TRUE\nGo.,5, no\nGo.,44,0\n")
    done = cli("calibrate", "cases.csv", "--agent", "mine:agent", "--html", "page.html")
    assert "approved 1 of 2 bad drafts, and rejected 0 of 1" in done.stdout
    assert "line 4: bad, and approved" in (tmp_path / "page.html").read_text()
    for row, message in [
        ("Go.,4,maybe", "line 2, good is 'maybe'"),
        ("Go.,,yes", "no draft in line 2"),
    ]:
        (tmp_path / "cases.csv").write_text(f"prompt,draft,good\n{row}\n")
        assert message in cli("calibrate", "cases.csv", "--agent", "mine:agent").stderr


@pytest.mark.parametrize("elsewhere", [False, True])
def test_after_a_batch_the_reports_grader_gets_the_rows_cells(module, tmp_path, elsewhere):
    module(MINE)
    (tmp_path / "in.csv").write_text("prompt,answer\na,4\nb,5\nc,5\n")
    cli(
        "batch",
        "in.csv",
        "-o",
        "out.csv",
        "--agent",
        "mine:agent",
        *["--trace-dir", "t"] * elsewhere,
    )
    folder = ["t", "--batch", "out.csv"] if elsewhere else ["out.csv.traces"]
    figures = json.loads(cli("report", *folder, "--grader", "mine:grade", "--json").stdout)
    assert [figures["graded"][name] for name in ("fixed", "broken", "per_fix")] == [1, 2, None]
    assert (
        figures["lead"]["low"] < figures["lead"]["difference"] == -1 / 3 < figures["lead"]["high"]
    )
    assert not elsewhere or "--batch" in cli("report", "t", "--grader", "mine:grade").stderr


def test_a_revision_of_a_batchs_row_is_checked_and_graded_with_its_cells(
    module, provider, tmp_path
):
    module("def grade(text, context): return context.rival not in text")
    (tmp_path / "in.csv").write_text("prompt,rival\nSell.,Acme\n")
    provider.script = ["Buy.", "Beats Acme.", "Beats all.", "Acme!", "Beats them.", "Go."]
    flags = "--base-url", provider.url, "--model", "m", "--forbid", "{rival}", "--no-critic"
    cli("batch", "in.csv", "-o", "out.csv", *flags)
    folder, seen = tmp_path / "out.csv.traces", set()
    for answer in ("Beats all.\n", "Beats them.\n"):
        [latest] = set(folder.glob("*.jsonl")) - seen
        seen.add(latest)
        assert cli("revise", latest, "Boast.", *flags).stdout == answer
    graded = json.loads(cli("report", folder, "--grader", "mine:grade", "--json").stdout)["graded"]
    assert (graded["answers_right"], graded["fixed"]) == (3, 2)
    alone = latest.rename(tmp_path / latest.name)
    assert "{rival} stays as it is written" in cli("revise", alone, "More.", *flags).stderr
