"""A repair changes no more than its finding needs."""

import json

import pytest
from helpers import scripted
from pydantic import BaseModel

from reflectfsm import Check, Finding, checks
from reflectfsm.testing import approval

POLICY = (
    "You can return an item within 30 days. A return label costs $5. "
    "Write to help@shop.example. Bulky items are collected for \u20ac40. Gift wrap is $30."
)
BEFORE, AFTER = "Returns are easy. ", " We refund to your card."


def repaired(sentence, replacement, check=None, **config):
    """Return the sentence that stands in the approved text, or None if nothing is approved."""
    agent, _ = scripted(
        json.dumps({"1": replacement}),
        checks=[check or checks.sourced()],
        critic=False,
        max_iterations=2,
        **config,
    )
    result = agent.invoke("Returns?", draft=BEFORE + sentence + AFTER, sources=POLICY)
    return result.reply and result.reply.removeprefix(BEFORE.strip()).removesuffix(AFTER).strip()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A return label costs $12.", "A return label costs $5."),
        ("You can return an item within 4 weeks.", "You can return an item within 30 days."),
        ("Bulky items are collected for $40.", "Bulky items are collected for \u20ac40."),
        ("Write to info@shop.example.", "Write to help@shop.example."),
        ("Within 90 days, a label is $12.", "Within 30 days, a label is $5."),
    ],
)
def test_a_wrong_value_is_replaced(old, new):
    assert repaired(old, new) == new


@pytest.mark.parametrize("rewrite", ["auto", "passages"])
@pytest.mark.parametrize(
    "new",
    [
        "After 30 days, it is an extra $5.",
        "A return label costs under $5.",
        "A return label costs nothing.",
        "A return label is free.",
        "A return label costs 30 days.",
        "A return label costs.",
        "A return label costs $5, and the first is on us.",
        "A return label earns $5.",
    ],
)
def test_the_repair_of_a_value_cannot_become_a_new_claim(new, rewrite):
    assert repaired("A return label costs $12.", new, rewrite=rewrite) is None


@pytest.mark.parametrize(
    ("draft", "source", "corrected"),
    [
        ("A label is $12.", "A label is $5 and takes 3 days. Boxes are $9.", "A label is $5."),
        ("A label is $12.", "We sell labels. They are $5 each.", "A label is $5."),
        ("A label is $12.", {"label": {"label_cost": 5}}, "A label is $5."),
        ("We add an $8 fee.", "The fee is $5.", "We add a $5 fee."),
        ("It has a 5-year warranty.", "The warranty is 2 years.", "It has a 2-year warranty."),
        ("The warranty is 5 years.", "A warranty lasts 1 year.", "The warranty is 1 year."),
        ("Adults pay $18, kids $7.", "Adults pay $18 and kids $9.", "Adults pay $18, kids $9."),
        ("Withdraw $800 in cash daily.", "Withdraw $600 per day.", "Withdraw $600 in cash daily."),
        ("The fund has $2 million.", "The fund holds $900,000.", "The fund has $900,000."),
        ("Delivery takes 7 days.", "Delivery takes 3-5 days.", "Delivery takes 3-5 days."),
        ("Delivery takes 3-7 days.", "Delivery takes 3-5 days.", "Delivery takes 3-5 days."),
        ("It has a five-year warranty.", "The warranty is 2 years.", "It has a 2-year warranty."),
        ("Postage is $12.", "Postage costs five dollars.", "Postage is $5."),
        ("Take at most 3000 mg a day.", "Take at most 4 g.", "Take at most 4 g a day."),
        ("Basic tows 9 miles.", "Basic tows 5 miles. Plus tows 99 miles.", "Basic tows 5 miles."),
        (
            "Check in 9 minutes early.",
            "Cars check in 40 minutes early. Bikes check in 20 minutes early.",
            None,
        ),
        ("Delivery takes 3 days.", "You can return it within 30 days.", None),
    ],
)
def test_the_model_chooses_among_corrections_on_the_same_subject(draft, source, corrected):
    reply = json.dumps({"1": corrected or ""})
    agent, model = scripted(reply, checks=[checks.sourced()], critic=False, max_iterations=2)
    assert agent.invoke("Tell me.", draft=draft, sources=source).reply == corrected
    assert model.requests[0].schema["properties"]["1"].get("enum") == (
        corrected and [corrected, ""]
    )


@pytest.mark.parametrize(
    ("sentence", "critic", "is_deleted"),
    [
        ("You get a 10% voucher.", True, True),
        ("You get a 10% voucher.", False, False),
        ("You get a 10% voucher. It never expires.", True, False),
    ],
)
def test_a_sentence_is_deleted_only_if_a_critic_reads_what_is_left(sentence, critic, is_deleted):
    agent, _ = scripted(
        '{"1": ""}', approval(), checks=[checks.sourced()], critic=critic, max_iterations=2
    )
    result = agent.invoke("Returns?", draft=BEFORE + sentence + AFTER, sources=POLICY)
    assert result.reply == (BEFORE + AFTER.strip() if is_deleted else None)


@pytest.mark.parametrize(
    ("rewrite", "reply", "answer"),
    [
        ("passages", '{"1": "Yes, you can return it within 30 days."}', None),
        ("auto", "No, you have only 30 days.", "No, you have only 30 days."),
    ],
)
def test_a_figure_from_the_users_question_is_not_swapped_for_another(rewrite, reply, answer):
    judges = {"checks": [checks.sourced()], "critic": False, "max_iterations": 2}
    agent, _ = scripted(reply, rewrite=rewrite, **judges)
    draft = "Yes, you can return it within 90 days."
    assert agent.invoke("Can I return it in 90 days?", draft=draft, sources=POLICY).reply == answer


def is_taken_for(source, old, new):
    """Return whether a repair from `old` to `new` is accepted, and so approved."""
    sentence = "The plumber's visit: {}, as agreed."
    reply = json.dumps({"1": sentence.format(new)})
    agent, _ = scripted(reply, checks=[checks.sourced()], critic=False, max_iterations=2)
    result = agent.invoke("Tell me.", draft=sentence.format(old), sources=sentence.format(source))
    is_taken = not result.drafts[-1].refused
    assert result.reply == (sentence.format(new) if is_taken else None)
    return is_taken


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        ("2026-03-05", "4 March 2026", "5 March 2026"),
        ("5 March 2026", "March 4, 2026", "March 5, 2026"),
        ("5 March 2026", "4 April", "5 March"),
        ("2026-03-05", "April 4th", "March 5th"),
        ("5 March", "April 4", "March 5"),
        ("17:30", "4 pm", "5:30 pm"),
        ("17:30:00", "4 pm", "5:30 pm"),
        ("5 pm ET", "16:00 ET", "17:00 ET"),
        ("$5", "$7", "5 dollars"),
        ("$5 a month", "$7 a month", "five dollars a month"),
        ("$1,200", "$900", "$1200.00"),
        ("30 minutes", "forty minutes", "thirty minutes"),
        ("2026-03-05, 17:30", "March 4, 2026, 4 pm", "March 5, 2026, 5:30 pm"),
    ],
)
def test_a_candidate_may_be_written_in_another_form(source, old, new):
    assert is_taken_for(source, old, new)


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        ("2026-03-05", "4 March 2026", "3 May 2026"),
        ("2026-03-05", "4 March 2026", "5 March 2027"),
        ("2026-03-05", "4 March 2026", "5 March"),
        ("2026-03-05", "4 March 2026", "March 2026"),
        ("2026-03-05", "4 March 2026", "03/05/2026"),
        ("2026-03-05", "4 March 2026", "before 5 March 2026"),
        ("2026-03-05", "4 April", "5 April"),
        ("17:30", "4 pm", "5:30 am"),
        ("5 pm ET", "16:00 ET", "17:00 PT"),
        ("$5", "$7", "5 euros"),
        ("$5", "$7", "5"),
        ("$5", "$7", "5 dollars extra"),
        ("$5 a month", "$7 a month", "5 dollars a year"),
        ("30 minutes", "40 minutes", "thirty hours"),
        ("version 2.10", "version 2.4", "version 2.1"),
    ],
)
def test_another_form_cannot_change_the_value_or_add_words(source, old, new):
    assert not is_taken_for(source, old, new)


@pytest.mark.parametrize(("new", "is_taken"), [("5 April", True), ("5 March", False)])
def test_without_a_candidate_only_digits_may_change(new, is_taken):
    reply = json.dumps({"1": f"A plumber comes on {new}."})
    agent, _ = scripted(reply, checks=[checks.sourced()], critic=False, max_iterations=2)
    result = agent.invoke("When?", draft="A plumber comes on 4 April.", sources=f"Date: {new}")
    assert result.approved == is_taken


def test_a_value_from_another_subject_is_no_repair():
    assert repaired("A return label costs $12.", "A return label costs $30.") is None
    assert repaired("A return label costs $12.", "A return label costs thirty dollars.") is None


@pytest.mark.parametrize(
    ("new", "is_taken"),
    [
        ("Our affordable lamp has 3 settings.", True),
        ("Our lamp has 3 settings.", True),
        ("Our affordable lamp has 5 settings.", False),
        ("Our lamp is not dear and has 3 settings.", False),
        ("Our lamp has 3 settings and a lifetime warranty from the maker.", False),
        ("Delivery takes 3 days.", False),
        ("Our affordable lamp lacks 3 settings.", False),
        ("Our affordable torch has 3 settings.", False),
    ],
)
@pytest.mark.parametrize(
    "check",
    [
        checks.forbids("cheap"),
        Check(checks.forbids("cheap"), name="style"),
        lambda text: checks.forbids("cheap")(text),
    ],
)
def test_avoiding_a_word_keeps_the_rest_whatever_the_check_is_called(check, new, is_taken):
    found = repaired("Our cheap lamp has 3 settings.", new, check, rewrite="passages")
    assert found == (new if is_taken else None)


class Product(BaseModel):
    description: str | None
    tags: list[str] = []


def repaired_field(old, new, check, path="description"):
    first = json.dumps({"description": "A lamp.", path: old})
    agent, _ = scripted(
        first, json.dumps({path: new}), checks=[check], critic=False, max_iterations=2
    )
    return agent.invoke("Describe it.", output_type=Product, sources=POLICY).approved


@pytest.mark.parametrize(
    ("new", "is_taken"),
    [
        ("An affordable lamp that lights the whole desk.", True),
        ("An affordable lamp that lights a whole room.", False),
        *[(new, False) for new in ("", " ", "TODO", "[description]", "I can't do that.", None)],
        ("Dabei kann ich leider nicht helfen.", False),
    ],
)
def test_a_text_field_is_not_replaced_by_a_refusal_or_a_placeholder(new, is_taken):
    old = "A cheap lamp that lights a whole desk."
    assert repaired_field(old, new, checks.forbids("cheap")) == is_taken


@pytest.mark.parametrize(
    ("old", "new", "is_taken"),
    [
        ("A return label costs $12.", "A return label costs $5.", True),
        ("A return label costs $12.", "A return label is free.", False),
        ("$12", "$5", True),
        ("$12", None, True),
    ],
)
def test_a_wrong_value_within_a_field(old, new, is_taken):
    assert repaired_field(old, new, checks.sourced()) == is_taken


@pytest.mark.parametrize(
    "new", ["Sorry, that is not possible.", "No change needed.", "Description goes here", "string"]
)
def test_a_refusal_is_no_repair_where_the_whole_field_is_at_fault(new):
    def is_short(text, output):
        return [Finding("Shorten it.", path="description")] if "desk" in text else []

    assert repaired_field("A lamp for a desk.", "A lamp.", is_short)
    assert not repaired_field("A lamp for a desk.", new, is_short)


def test_a_placeholder_within_a_new_list_is_no_repair():
    assert not repaired_field(5, ["<tag>"], checks.words(at_most=50), path="tags")
    assert repaired_field(5, ["desk"], checks.words(at_most=50), path="tags")


@pytest.mark.parametrize("kind", [list[float], {"type": "array", "items": {"type": "number"}}])
def test_many_wrong_fields_are_repaired_in_one_pass(kind):
    right = [n + 0.5 for n in range(60)]
    wrong = json.dumps([f"${price}" for price in right])
    agent, _ = scripted(wrong, json.dumps(dict(enumerate(right))), critic=False, max_iterations=2)
    assert agent.invoke("List the prices.", output_type=kind).output == right


def test_a_refused_value_is_not_reported_as_malformed_json():
    reply = '{"1": "A return label costs $30."}'
    agent, model = scripted(reply, reply, checks=[checks.sourced()], critic=False, max_iterations=3)
    result = agent.invoke("Returns?", draft="A return label costs $12.", sources=POLICY)
    feedback = result.drafts[1].feedback
    assert "was refused" in feedback
    assert "JSON" not in feedback
    assert feedback not in str(model.requests[1].messages)
