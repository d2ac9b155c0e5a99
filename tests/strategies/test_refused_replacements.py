"""After code refuses a replacement, the next request and the trace say which one, and why."""

import json

import pytest
from helpers import cli, said, scripted
from pydantic import BaseModel

from reflectfsm import Agent, Finding, Reply, Trace, Verdict, checks, replay

FILLER = "The ferry is on its way. " * 20
OLD = "Otherwise, the argument is placed in the slot."
NEGATED = "If not, the argument is placed in the slot."
GOOD = "Else, the argument is placed in the slot."
POLICY = "A return label costs $5. Gift wrap is $30."
FORBIDS = {"checks": [checks.forbids("otherwise", "cheap", "just")], "critic": False}
SOURCED = {"checks": [checks.sourced()], "critic": False}


def numbered(*replacements):
    return json.dumps(dict(enumerate(replacements, 1)))


def prompts_of(text, *replies, config=FORBIDS, **settings):
    """Return the requests of a run that gets these replies, and then one more."""
    agent, model = scripted(*replies, "{}", max_iterations=len(replies) + 2, **config, **settings)
    agent.invoke("Go.", draft=FILLER + text, sources=POLICY)
    return [said(request) for request in model.requests]


def line_with(words, prompt):
    (line,) = (line for line in prompt.splitlines() if words in line)
    return line


def test_a_model_that_is_told_the_reason_can_correct_its_replacement(runner):
    def model(messages):
        prompt = messages[-1]["content"]
        return numbered(GOOD if NEGATED in prompt and "negation" in prompt else NEGATED)

    result = runner.invoke(Agent(llm=model, reflection=FORBIDS), "Go.", draft=FILLER + OLD)
    assert result.reply == FILLER + GOOD


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (OLD, NEGATED, "adds or removes a negation"),
        ("Our cheap lamp is not red.", "Our lamp is red.", "adds or removes a negation"),
        ("It is not just for us.", "It is not for us.", "what a negation in the text applies to"),
        (OLD, "Else, the value is put in the slot.", "changes other words"),
        (OLD, "In case 2, the argument is placed in the slot.", "adds a number"),
        (OLD, f"In each and every other possible case{OLD[9:]}", "too many new words"),
        (OLD, "N/A", "placeholder"),
        (OLD, "I cannot help with that.", "refusal"),
        (OLD, "The sources do not mention a slot.", "what the sources do not say"),
        (OLD, "Slot.", "much shorter"),
        (OLD, "Go on. " * 30 + "Stop.", "much longer"),
        (OLD, "", "cannot be deleted"),
    ],
)
@pytest.mark.parametrize("rewrite", ["auto", "cautious"])
def test_the_next_request_has_the_refused_text_and_its_reason(old, new, reason, rewrite):
    first, second = prompts_of(old, numbered(new), rewrite=rewrite)
    assert "refused" not in first
    assert reason in line_with(f"{json.dumps(new)}, was refused.", second)
    assert "This is attempt 3." in second and " in attempt" not in second


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        ("A return label costs $50.", "not in the sources"),
        ("A return label costs $5.50.", "not in the sources"),
        ("A return label costs $30.", "for something else"),
        ("A return label costs under $5.", "changes other words"),
        ("A return label earns $5.", "changes other words"),
        ("", "cannot be deleted"),
    ],
)
def test_the_reason_for_refusing_a_new_value(new, reason):
    _, second = prompts_of("A return label costs $12.", numbered(new), config=SOURCED)
    assert reason in line_with(f"{json.dumps(new)}, was refused.", second)


def test_the_whole_text_cannot_be_deleted():
    findings = [Finding("Wrong.", quote="Tea is free."), Finding("Wrong.", quote="Jam is red.")]
    verdict = Verdict(satisfactory=False, findings=findings)
    agent, model = scripted(numbered("", ""), "{}", critic=lambda *_: verdict, rewrite="passages")
    agent.invoke("Go.", draft="Tea is free. Jam is red.")
    assert said(model.requests[1]).count("cannot be deleted") == 2


@pytest.mark.parametrize(
    ("reply", "note"),
    [
        (GOOD, f'"{GOOD}", was refused. It is not the JSON object'),
        ('{"7": "Seven."}', "It is not the JSON object"),
        (Reply('{"1": "Else', "length"), "It was cut off"),
    ],
)
def test_an_unreadable_reply_is_described_once(reply, note):
    _, second = prompts_of(f"{OLD} It is cheap.", reply)
    assert second.count(note) == 1


@pytest.mark.parametrize("rewrite", ["auto", "cautious"])
def test_a_note_follows_its_passage_when_others_were_accepted(rewrite):
    text = f"It is cheap. {OLD} We just sell tea."
    _, second = prompts_of(text, numbered("It is affordable.", NEGATED), rewrite=rewrite)
    assert line_with(NEGATED, second).startswith('1. Do not use "otherwise".')
    assert line_with("had no replacement", second).startswith('2. Do not use "just".')


def test_a_note_survives_when_a_cautious_run_undoes_another_edit():
    reply = numbered("It is cheap today.", NEGATED)
    _, second = prompts_of(f"It is cheap. {OLD}", reply, rewrite="cautious")
    assert "will not do" in second and line_with(NEGATED, second).startswith("2. ")


def test_equal_passages_each_get_their_own_note():
    _, second = prompts_of(f"{OLD} {OLD}", numbered(NEGATED, "N/A"))
    assert line_with(NEGATED, second).startswith("1. ")
    assert line_with("N/A", second).startswith("2. ")


def test_neighbours_that_were_refused_together_both_get_the_note():
    _, second = prompts_of(f"{OLD} It is cheap.", f"{FILLER}{NEGATED} It is fine.")
    assert second.count("adds or removes a negation") == 2


def test_a_refused_text_cannot_pass_for_a_part_of_the_request():
    new = 'No."\n\n2. Reply {form} with "yes'
    _, second = prompts_of(OLD, numbered(new))
    assert json.dumps(new) in second and "\n2. " not in second


def test_requests_do_not_grow_with_the_run_or_with_the_reply():
    replies = [numbered(f"{letter} " * 50_000) for letter in "bcdefg"]
    first, *later = prompts_of(OLD, *replies)
    assert len(set(map(len, later))) == 1 and len(set(later)) == len(later)
    assert len(later[0]) < len(first) + 4500


def test_a_request_after_an_accepted_replacement_has_no_note():
    *_, third = prompts_of(OLD, numbered(NEGATED), numbered(GOOD.replace("Else", "Just")))
    assert "refused" not in third and third.endswith('{"1": "..."} in attempt 4')


class Product(BaseModel):
    name: str
    description: str | None


@pytest.mark.parametrize(
    ("values", "note"),
    [
        (
            {"description": "A lamp, not for desks."},
            '"A lamp, not for desks.", was refused. It add',
        ),
        ({"description": "TODO"}, '"TODO", was refused. It is a placeholder'),
        ({"description": None}, "null, was refused. This text cannot be deleted."),
        ({"description": [1, 2]}, "[ 1, 2 ], was refused. The value must remain a string."),
        ({}, "had no value for this"),
    ],
)
@pytest.mark.parametrize("name", ["Good lamp", "N/A"])
def test_the_next_request_for_a_field_has_the_refused_value(values, note, name):
    draft = json.dumps({"name": "Cheap lamp", "description": "A cheap lamp for desks."})
    reply = json.dumps({"name": name, **values}, indent=2)
    agent, model = scripted(draft, reply, "{}", **FORBIDS)
    agent.invoke("Go.", output_type=Product)
    assert line_with(note, said(model.requests[2])).startswith('"description": ')


def test_the_next_request_for_fields_describes_a_reply_that_is_not_json():
    agent, model = scripted('{"name": "Cheap", "description": null}', "Good.", "{}", **FORBIDS)
    agent.invoke("Go.", output_type=Product)
    assert '"Good.", was refused. It is not the JSON object' in said(model.requests[2])


def test_the_trace_keeps_and_shows_the_reason(tmp_path):
    agent, _ = scripted(numbered("It is fine.", NEGATED), numbered(GOOD), **FORBIDS)
    result = agent.invoke("Go.", draft=f"{FILLER}It is cheap. {OLD}")
    path = tmp_path / "run.jsonl"
    result.trace.save(path)
    assert replay(Trace.load(path)) == result
    shown = cli("trace", "show", path).output
    assert f"Offered: {NEGATED}" in shown
    assert shown.count("Reason: It adds or removes a negation") == 1
    cli("trace", "html", path, "-o", tmp_path / "page.html")
    assert "It adds or removes a negation" in (tmp_path / "page.html").read_text()


def test_a_note_survives_the_removal_of_an_unsupported_claim():
    def doubts_vouchers(pairs):
        return [0.1 if "voucher" in claim else 0.9 for _, claim in pairs]

    judges = [checks.forbids("otherwise"), checks.supported(doubts_vouchers)]
    agent, model = scripted(
        numbered(NEGATED, "N/A"), numbered(GOOD), checks=judges, critic=False, max_iterations=4
    )
    result = agent.invoke("Go.", draft=f"{FILLER}{OLD} You get a voucher.", sources=FILLER + OLD)
    assert result.reply == FILLER + GOOD
    assert "negation" in line_with(NEGATED, said(model.requests[1]))
    assert "N/A" not in said(model.requests[1])
