"""`supported()`: claims, evidence, citations, one rewording, and removal, with a fake model."""

import asyncio
import csv
import json
import re
import threading
from typing import Literal

import pytest
from helpers import cli, said, scripted
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from reflectfsm import Budget, Delta, Trace, checks, fixes, replay
from reflectfsm._text.excision import without
from reflectfsm.checks._grounding import entailment
from reflectfsm.testing import approval, verify

SOURCES = {
    "returns.md": "# Returns\n\nYou can return an item\nwithin 30 days. A label costs $5.",
    "order": "Your lamp has shipped.",
}
SOUND = "You can return an item within 30 days. A label costs $5."
BAD = "You get a voucher."


def by_words(pairs):
    def words(text):
        return set(re.findall(r"\w+", text.lower())) - {"the", "is"}

    return [0.9 if words(claim) <= words(evidence) else 0.1 for evidence, claim in pairs]


def bot(*replies, check=None, agent=None, **config):
    judges = {"checks": [check or checks.supported(by_words)], "critic": False}
    return scripted(*replies, agent=agent, **judges | config)


def wording(text):
    return json.dumps({"1": text})


def pairs_for(text, sources=SOURCES):
    seen = []
    checks.supported(lambda pairs: seen.extend(pairs) or [1] * len(pairs))(text, sources=sources)
    return seen


def test_each_claim_is_linked_to_words_that_are_in_its_source(runner):
    text = f"Hello! {SOUND} Your lamp has shipped. Anything else?"
    result = runner.invoke(bot(text)[0], "Go.", sources=SOURCES)
    assert (result.approved, result.usage.calls) == (True, 1)
    assert [(link.source, link.quote, link.score) for link in result.support] == [
        ("returns.md", "You can return an item\nwithin 30 days.", 0.9),
        ("returns.md", "A label costs $5.", 0.9),
        ("order", "Your lamp has shipped.", 0.9),
    ]
    assert all(text[slice(*link.span)] == link.claim for link in result.support)
    assert json.loads(json.dumps(result.to_dict()))["support"][2]["source"] == "order"


@pytest.mark.parametrize(
    "text",
    [
        *("Hi there!", "Hello Ms. Li,", "Thanks for your patience.", "I hope this helps!"),
        *("I'm so sorry to hear that.", "Let me know if you have more questions."),
        *(
            "Would you like a label?",
            "## Returns",
            "**Next steps**\nAny questions?",
            "Returns\n=======",
        ),
        *("Here is what to do:", "Best regards,\nAcme Support", "---"),
        *("I don't know.", "I\u2019m sorry, but I can\u2019t find that in the documents."),
        *("The sources do not mention a fee.", "A fee is not mentioned in the documents."),
        *("Sources: [order]", "Source: returns.md", "Sources:\n- returns.md\n- order"),
        *("Good news!", "Happy shopping!", "Sure!", "I'd recommend contacting our support team."),
        *("Please follow these steps:", "I apologize for any inconvenience this may have caused."),
        *("Is there anything else I can help you with?", "Could you tell me your order number?"),
        *("Best,\nAlex", "Hope this helps! \U0001f60a Let me know if you need more!"),
        *("I completely understand your worry.", "I'm here if you need anything else."),
        "If you have any other questions, feel free to reach out to us.",
        *("Thanks for reaching out, Maria!", "I'm afraid I don't know.", "(Source: returns.md)"),
    ],
)
def test_what_asserts_nothing_is_no_claim(text):
    assert pairs_for(text) == []


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        ("Based on the documents, returns are **free**.", "returns are free."),
        ("Thanks for waiting, your refund is on its way.", "your refund is on its way."),
        ("Sorry we don't ship to Canada.", "Sorry we don't ship to Canada."),
        ("I'm happy to confirm returns are free.", "I'm happy to confirm returns are free."),
        ("I don't know why, but returns are free.", "returns are free."),
        ("I can't find your order, it was cancelled.", "it was cancelled."),
        ("I apologize for that and will send you a lamp.", "will send you a lamp."),
        ("We can't find your order so a new lamp has been sent.", "a new lamp has been sent."),
        ("I don't know the date, shipping is free.", "shipping is free."),
        ("No information is needed for it.", "No information is needed for it."),
        ("Shipping is free \u2014 shall I start?", "Shipping is free"),
        ("> [!NOTE]\n> Returns are free [returns.md, p. 2].", "Returns are free."),
        ("| | Pro |\n|---|---|\n| Fee | $9 |", "Fee, Pro: $9."),
        ("Es geht bis 5. M\u00e4rz gratis.", "Es geht bis 5. M\u00e4rz gratis."),
        *[
            (claim, claim)
            for claim in (
                "We do not give your information to advertisers.",
                "We can't see your password.",
                "If you need more storage we will double it.",
                "If you have any damaged items, you get a refund.",
                "Feel free to contact us by phone at any hour.",
                "It is 2*3 metres, with httpx[http2].",
            )
        ],
        (
            "Here is where we never ship:\n- To the far north",
            "Here is where we never ship: To the far north",
        ),
        ("Refunds take a year and I can't say why.", "Refunds take a year"),
        ("You do not need a copy of the document.", "You do not need a copy of the document."),
        ("Dr. Li of Acme Inc. pays on Jan. 5.", "Dr. Li of Acme Inc. pays on Jan. 5."),
        ("You can return:\n- gift cards", "You can return: gift cards"),
        ("**Returns are free**", "Returns are free"),
        ("```\nReturns are free.\n```", "Returns are free."),
        ("Run this.\n```\nA label costs $5.\n```", "Run this."),
        ("Returns are free.\n---\nThanks!", "Returns are free."),
        ("**Shipping is free**\n\nThanks!", "Shipping is free"),
        ("Returns are always free, so note this:", "Returns are always free"),
        ("Since you have 90 days, shall I start?", "you have 90 days"),
        ("I'm happy to help you get your free lamp!", "I'm happy to help you get your free lamp!"),
        ("Options:\n\n- [x] Free pickup", "Free pickup"),
        ("| Plan | Fee |\n|---|---|\n| Pro | $9. Monthly |", "Plan: Pro, Fee: $9. Monthly."),
        ("\u9000\u8d27\u514d\u8d39\u3002", "\u9000\u8d27\u514d\u8d39\u3002"),
    ],
)
def test_a_claim_does_not_hide_in_a_courtesy_or_in_markup(text, claim):
    assert [claim for _, claim in pairs_for(text)] == [claim]


@pytest.mark.parametrize(
    "text",
    [
        "Sorry for the voucher we mailed you.",
        "I'm sorry to hear that our free gift arrived late.",
        "Thanks for accepting our lifetime warranty.",
        "We understand how much you love free shipping.",
        "I'm happy to help with your approved refund.",
        "Hope this helps you enjoy free returns.",
        "Let me know when your free lamp arrives.",
        "Let me know if you want the voucher we owe you.",
        "Feel free to contact us for a full refund.",
        "Here is a summary of your approved refund.",
        "Hello Refund Approved!",
        "Best,\nRefund Approved",
        "Yes, refund issued.",
        "I don't know why we refunded you.",
        "The sources do not mention the voucher that you will get.",
        "Your free upgrade is not mentioned in the documents.",
        "Returns cost nothing, I don't know.",
        "# Your refund is approved",
        "## Free returns",
        "# We will return it",
        "# Shipped",
        "Did you know that we return it?",
        "Would you like your free label today?",
        "Here is your label:\n- Print it",
        "To claim your free lamp, follow these steps:\n- Print it",
        "```text\nYou get a voucher.\n```",
    ],
)
def test_a_claim_is_judged_in_whatever_form_it_takes(text):
    def judge(pairs):
        return [float(claim in ("A label costs $5.", "Print it")) for _, claim in pairs]

    assert checks.supported(judge)(f"A label costs $5.\n\n{text}", sources=SOURCES) != []


@pytest.mark.parametrize(
    "text",
    [
        "I'm sorry to hear that your lamp broke.",
        "I don't know whether you can return a broken lamp by post.",
        "The sources do not say how to return a lamp by post.",
        "To return a lamp by post, follow these steps:",
        "Here's how to return your lamp:",
    ],
)
def test_repeating_the_users_question_is_no_claim(text):
    asked = "My lamp broke. How do I return a broken lamp by post?"
    result = bot(f"{text}\n\n{SOUND}", max_iterations=1)[0].invoke(asked, sources=SOURCES)
    assert (result.approved, len(result.support)) == (True, 2)


@pytest.mark.parametrize(
    ("claim", "is_judged"), [("Returns are free.", False), ("Returns are not free.", True)]
)
def test_a_heading_that_repeats_a_claim_is_not_judged_again(claim, is_judged):
    claims = [claim for _, claim in pairs_for(f"# Free returns\n\n{claim}")]
    assert ("Free returns" in claims) == is_judged


@pytest.mark.parametrize(
    "block",
    ["# Free vouchers", "```\n" + "give(voucher)\n" * 90 + "```"],
    ids=["heading", "code"],
)
def test_an_unsupported_heading_or_block_of_code_is_removed_whole(block):
    agent, _ = bot(f"{block}\n\n{SOUND}", "No.")
    assert agent.invoke("Go.", sources=SOURCES).reply == SOUND


def test_flags_numbers_and_labels_are_put_into_words_for_the_judge():
    class Line(BaseModel):
        item: str
        price: float

    class Decision(BaseModel):
        is_refundable: bool
        has_warranty: bool
        in_stock: bool
        answer: bool
        action: Literal["refund", "deny"]
        status: str
        fee: str
        lines: list[Line]

    draft = {"is_refundable": True, "has_warranty": False, "in_stock": False, "answer": True}
    draft |= {"action": "deny", "status": "OK", "fee": "none"}
    draft |= {"lines": [{"item": "lamp", "price": 9.5}]}
    seen = []
    check = checks.supported(lambda pairs: seen.extend(pairs) or [0] * len(pairs))
    agent, _ = bot(json.dumps(draft), check=check, max_iterations=1)
    result = agent.invoke("May I?", sources=SOURCES, output_type=Decision)
    assert [claim for _, claim in seen] == [
        "It is refundable.",
        "It does not have warranty.",
        "It is not in stock.",
        'The answer to "May I?" is yes.',
        "The action is deny",
        "The status is OK",
        "The fee is none",
        "The lines item is lamp",
        "The lines price of lamp is 9.5",
    ]
    assert (result.findings[0].path, result.findings[0].quote) == ("is_refundable", "true")


def test_a_model_that_needs_its_own_code_is_refused_without_a_question(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    asked = []
    monkeypatch.setattr("builtins.input", lambda prompt="": asked.append(prompt) or "n")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="needs to run code of its own"):
        checks.supported(tmp_path).load()
    assert asked == []


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Yes.", "yes."),
        ("Of course!", "yes."),
        ("No problem!", "yes."),
        ("\U0001f44d", "yes."),
        ("Hi! No worries. A label costs $5.", "yes."),
        ("Good news!", "Good news!"),
        ("\U0001f389", "\U0001f389"),
        ("Happy to help!", "Happy to help!"),
        ("Unfortunately not.", "no."),
        ("No, it isn't. Lamps ship.", "no."),
        ("On Fridays", "On Fridays"),
    ],
)
def test_a_bare_answer_is_a_claim_about_its_question(text, answer):
    seen = []
    check = checks.supported(lambda pairs: seen.extend(pairs) or [1] * len(pairs))
    bot(text, check=check)[0].invoke("Hi. Is pickup free? Thanks.", sources=SOURCES)
    assert seen[0][1] == f'The answer to "Is pickup free?" is {answer}'


@pytest.mark.parametrize("asked", ["can i return it", "Can you refund my order?"])
def test_an_assent_is_a_claim_however_the_user_asks(asked):
    result = bot(f"Sure, no problem! {SOUND}", max_iterations=1)[0].invoke(asked, sources=SOURCES)
    assert [finding.quote for finding in result.findings] == ["Sure, no problem!"]


@pytest.mark.parametrize(
    ("asked", "text", "quotes"),
    [
        ("Can I return a sale item?", f"Good news! {SOUND}", ["Good news!"]),
        ("Is there a deadline?", f"Good news! {SOUND}", []),
        ("How do I return it?", f"No problem! {SOUND}", []),
        ("Can I return a sale item?", "I'm sorry, but I don't know.", []),
        ("Can I return a sale item?", "Thanks! Could you tell me your order number?", []),
        ("Thanks!", "No problem!", []),
    ],
)
def test_a_courtesy_is_judged_only_where_it_answers(asked, text, quotes):
    result = bot(text, max_iterations=1)[0].invoke(asked, sources=SOURCES)
    assert [finding.quote for finding in result.findings] == quotes


@pytest.mark.parametrize("rest", ["", "\n\n# Labels\n\nA label costs $5."])
def test_a_lead_in_to_nothing_is_a_claim(rest):
    found = checks.supported(by_words)(f"You get a voucher:{rest}", sources=SOURCES)
    assert [finding.quote for finding in found] == ["You get a voucher:"]


def test_long_evidence_is_searched_to_its_end():
    filler = "".join(f"Shelf {n} holds lamps that customers can return.\n" for n in range(6000))
    ((evidence, _),) = pairs_for("Customers can return zebras.", f"{filler}Zebras too.")
    assert "Zebras too." in evidence and len(evidence) < 1000
    record = json.dumps({f"key{n}": n for n in range(5000)} | {"colour": "teal"})
    ((evidence, _),) = pairs_for("The colour is teal.", record)
    assert '"colour": "teal"' in evidence and len(evidence) < 2500


def test_evidence_comes_with_its_heading_and_its_tables_header():
    table = "# Plans\n\n" + "Words fill this. " * 9 + "\n\n| Plan | Fee |\n|-|---|\n| Pro | $9 |"
    assert "Plan: Pro, Fee: $9." in pairs_for("Pro has a fee of $9.", table)[0][0]
    assert pairs_for("Team costs 450.", "plan,price\nTeam,450")[0][0] == "plan: Team, price: 450."
    pages = "# Rugs\n\nThey are soft. They are red. They take a week.\n\n# Lamps\n\nThey are tall."
    assert pairs_for("Rugs take a week.", pages)[0][0].startswith("Rugs:")


@pytest.mark.parametrize(
    ("source", "claim", "evidence"),
    [
        ("Gifts?\nNo.\n\nTo Chad?\nYes.\n\nTo Peru?\nNo.", "We ship to Peru.", "To Peru? No."),
        ("# Lamps\nIt folds.\n# Desks\nIt folds.", "Desks fold.", "Desks: It folds."),
        ("| | Basic | Pro |\n|-|-|-|\n| Fee | $5 | $9 |", "Pro is $5.", "Fee, Basic: $5, Pro: $9."),
        ("| Item | Basic | Pro |\n|-|-|-|\n| | 1 | 5 |", "Basic has 5.", "Basic: 1, Pro: 5."),
        ("item,basic,pro\n,1,5", "Basic has 5.", "basic: 1, pro: 5."),
        ("# A\n## Use\nTwo.\n# Desk\n## Use\nFive.", "A desk has two.", "Desk: Use: Five."),
        ("# Desk\n| a | b |\n|-|-|\n| 1 | 2 |", "A desk has 2.", "Desk: a: 1, b: 2."),
        ({"id": 1042, "status": "shipped"}, "1042 has shipped.", "id: 1042. status: shipped."),
    ],
)
def test_evidence_keeps_what_it_is_about(source, claim, evidence):
    assert evidence in pairs_for(claim, source)[0][0]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("A label costs $5 [returns.md].", None),
        ("A label costs $5.[Returns.md] Your lamp has shipped. [Source: order]", None),
        ("A label costs $5 [order, returns.md].", None),
        ('A label costs $5 [returns.md#fees][returns.md, "Fees"].', None),
        ("A label costs $5 (Source: returns.md). Your lamp has shipped [order](/orders).", None),
        ("A label costs $5 (returns.md).", None),
        ("Your lamp has shipped (see returns.md).", "do not support"),
        ("Your lamp has shipped [returns.md](returns.md).", "do not support"),
        ("A label costs $5 [order].", "do not support"),
        ("A label costs $5. [order]\nYour lamp has shipped.", "do not support"),
        ("A label costs $5 [faq.md].", "no source [faq.md]. Cite only these: [returns.md] [order]"),
        ("A label costs $5 [returns.md][3].", "no source [3]"),
        ("Hello! [faq.md]", "no source [faq.md]"),
    ],
)
def test_a_marked_claim_is_held_against_that_source_alone(text, reason):
    found = checks.supported(by_words)(text, sources=SOURCES)
    assert [reason in finding.reason for finding in found] == ([True] if reason else [])


def test_the_users_words_are_evidence_only_without_sources():
    asked = "You get a voucher, they told me."
    assert bot(BAD)[0].invoke(asked).approved
    assert not bot(BAD, max_iterations=1)[0].invoke("Hi. You get a voucher, right?").approved
    assert not bot(BAD, max_iterations=1)[0].invoke(asked, sources=SOURCES).approved
    assert bot(BAD, agent={"instructions": BAD})[0].invoke("Go.", sources=SOURCES).approved


def test_a_claim_is_reworded_with_its_nearest_evidence():
    agent, model = bot("Your lamp has shipped. A label costs $9.", wording("A label costs $5."))
    result = agent.invoke("Go.", sources=SOURCES)
    assert (result.reply, result.iterations) == ("Your lamp has shipped. A label costs $5.", 2)
    assert '[returns.md]: "A label costs $5."' in said(model.requests[1])
    assert [check.score for draft in result.drafts for check in draft.checks] == [0.1, 0.9]


@pytest.mark.parametrize(
    "reply",
    [
        wording(BAD),
        wording("A voucher is yours."),
        wording(""),
        "No.",
        wording("The sources do not mention a voucher."),
        wording("Sources don't discuss a voucher."),
        wording("A voucher is not explicitly described in the provided sources."),
    ],
)
def test_what_is_still_unsupported_is_removed_with_no_call(runner, reply, tmp_path):
    agent, _ = bot(f"{BAD} {SOUND}", reply, agent={"trace_dir": tmp_path})
    result = runner.invoke(agent, "Go.", sources=SOURCES)
    assert (result.reply, result.approved, result.usage.calls) == (SOUND, True, 2)
    assert (result.iterations, len(result.drafts[2].removed)) == (3, 1)
    (path,) = tmp_path.iterdir()
    assert replay(path).support == result.support
    assert "without what is unsupported" in cli("trace", "show", path).stdout
    lines = path.read_text().splitlines(keepends=True)
    for cut in range(4, len(lines)):  # from the rewording on, no call is needed
        path.write_text("".join(lines[:cut]))
        assert bot()[0].resume(path).reply == SOUND


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (BAD, {}),
        (f"{BAD} It is gold. A label costs $5.", {}),
        (f"{BAD} {SOUND}", {"remove": False}),
    ],
)
def test_where_it_may_not_be_removed_the_run_stops_after_one_rewording(text, options):
    check = checks.supported(by_words, **options)
    agent, _ = bot(text, wording("A voucher is yours."), check=check, max_iterations=9)
    result = agent.invoke("Go.", sources=SOURCES)
    assert (result.stop_reason, result.reply, result.usage.calls) == ("unsupported", None, 2)


def test_a_sentence_that_leans_on_a_removed_one_goes_with_it():
    agent, _ = bot(f"{SOUND} {SOUND} {BAD} It has shipped. It has shipped.", wording(BAD))
    sources = SOURCES | {"order": "It has shipped."}
    assert agent.invoke("Go.", sources=sources).reply == f"{SOUND} {SOUND}"


def test_a_removal_is_judged_like_any_draft():
    judges = [checks.supported(by_words), checks.requires("voucher")]
    agent, _ = bot(f"{BAD} {SOUND}", wording(BAD), checks=judges)
    result = agent.invoke("Go.", sources=SOURCES)
    assert (result.drafts[2].text, result.approved, result.reply) == (SOUND, False, None)


def test_a_stream_gives_only_what_is_left():
    agent, _ = bot(f"{BAD} {SOUND}", wording(BAD), approval(), critic=True)
    items = agent.stream("Go.", sources=SOURCES)
    assert "".join(item.text for item in items if isinstance(item, Delta)) == SOUND


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("One. X. Two.\n", "One. Two.\n"),
        ("One. X. X.\r\nTwo.", "One.\r\nTwo."),
        ("X.\n\nOne.\n\nX.\n\nTwo.\n\nX.", "One.\n\nTwo."),
        ("Do:\n\n1. X.\n2. One.\n3. X.\n4. Two.", "Do:\n\n1. One.\n2. Two."),
        ("One.\n\nPerks:\n- X.\n- X.\n\nTwo.", "One.\n\nTwo."),
        ("# A\n\nX.\n\n# B\n\nOne.\n\n## C\n\nPerks:\n\n* X.", "# B\n\nOne."),
        ("- Perks:\n  - X.\n- One.", "- One."),
        ("One. Do: 1. X. 2. X.\nTwo.", "One.\nTwo."),
        ("- **Post:** X. One.\n- **Tax:** X.", "- **Post:** One."),
        ("One.\n\n| a |\n|---|\n| X.\n\nTwo.", "One.\n\nTwo."),
        ('One "Two. X." End.', 'One "Two." End.'),
        ("**A**\nX.\n\n**B**\nX.\nOne. *Two. X.*", "**B**\nOne. *Two.*"),
        ("**One. X.** (X. Two.)", "**One.** (Two.)"),
        ("| a |\n|---|\n| X.\n| b |", "| a |\n|---|\n| b |"),
    ],
)
def test_a_removal_leaves_nothing_dangling(text, left):
    assert (
        without(
            text, [match.span() for match in re.finditer(r"(\*\*\w+:\*\* )?\(?X\.[*\"]*", text)]
        )
        == left
    )


PIECES = [
    "Lamps ship",
    "X",
    ". ",
    "\n",
    "\r\n",
    "\n\n",
    "- ",
    "1. ",
    "# ",
    ":",
    "|",
    "[1]",
    "```",
    " ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_in_any_text_claims_keep_apart_and_a_removal_takes_no_other(text):
    doubts = checks.supported(lambda pairs: [0] * len(pairs))(text, sources="Rugs.")
    assert all(text[slice(*one.span)] == one.quote for one in doubts)
    left = without(text, [one.span for one in doubts if "X" in one.quote])
    assert all(one.quote in left for one in doubts if "X" not in one.quote)


def test_a_field_is_a_claim_about_that_field_and_is_never_removed():
    class Order(BaseModel):
        item: str
        note: str
        count: int
        mood: Literal["calm", "angry"] | None

    draft = {"item": "rug", "note": "It has shipped. It is blue.", "count": 2, "mood": "calm"}
    source = "The item is a lamp. It has shipped. It is blue. The count is 2. The mood is calm."
    mended = bot(json.dumps(draft), '{"item": "lamp"}')[0]
    result = mended.invoke("Go.", sources=source, output_type=Order)
    assert (result.approved, result.output.item) == (True, "lamp")
    assert [(link.path, result.text[slice(*link.span)]) for link in result.support] == [
        ("item", "lamp"),
        ("note", "It has shipped."),
        ("note", "It is blue."),
        ("count", "2"),
        ("mood", "calm"),
    ]
    stuck = bot(json.dumps(draft), '{"item": "sofa"}')[0]
    assert stuck.invoke("Go.", sources=source, output_type=Order).stop_reason == "unsupported"


@pytest.mark.parametrize(
    "function",
    [lambda p: [], lambda p: [2], lambda p: [float("nan")], lambda p: None, lambda p: int("")],
)
def test_a_judge_that_gives_no_probabilities_is_an_error_and_no_pass(function):
    result = bot(BAD, check=checks.supported(function))[0].invoke("Go.", sources=SOURCES)
    assert (result.stop_reason, result.reply) == ("error", None)
    assert "The function for model=" in str(result.error)


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(entailment, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"\.\[grounding\]"):
        checks.supported()
    assert ".[grounding]" in cli("run", "Go.", "--supported").stderr


def test_the_model_loads_outside_the_deadline_and_off_the_event_loop(runner, skip_ahead):
    threads = []

    def noting(pairs):
        threads.append(threading.current_thread())
        return by_words(pairs)

    check = checks.supported(noting)
    check.load = lambda: (noting([]), skip_ahead(60))
    agent, _ = bot(SOUND, check=check, budget=Budget(seconds=30))
    assert asyncio.run(agent.ainvoke("Go.", sources=SOURCES)).approved
    assert len(threads) == 2 and threading.main_thread() not in threads


@pytest.mark.parametrize("typed", [None, dict[str, str]])
@pytest.mark.parametrize(
    "config",
    [{}, {"critic": False, "min_iterations": 2}, {"rewrite": "edit"}, {"rewrite": "cautious"}],
)
@pytest.mark.parametrize("remove", [True, False])
def test_verify_covers_removal(config, remove, typed):
    judges = [checks.supported(by_words, remove=remove), checks.words(at_most=5)]
    assert verify({"checks": judges, "max_iterations": 4, **config}, output_type=typed).passes == 4


def test_a_batch_has_a_column_of_doubtful_claims(provider, module, tmp_path):
    module(
        "from reflectfsm import checks\n"
        "check = checks.supported(lambda pairs: [float(c in e) for e, c in pairs])"
    )
    rows = [["q", "Help text"], ["One?", SOUND], ["Two?", "Rugs are red."], ["Three?", ""]]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    provider.respond = lambda body: f"{BAD} {SOUND}"
    flags = ["--template", "{q}", "--check", "mine:check", "--no-critic", "--model", "m"]
    command = ["batch", tmp_path / "in.csv", "-o", tmp_path / "out.csv", *flags]
    command += ["--base-url", provider.url]
    cli(*command, "--source", "{help text}")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        one, two, three = csv.DictReader(file)
    assert (one["text"], one["doubtful_claims"]) == (SOUND, f"Removed: {BAD}")
    assert (two["status"], two["doubtful_claims"].split("\n")[0]) == ("partial", BAD)
    assert "its source is empty" in three["error"]
    sources = [Trace.load(path).spec.sources for path in (tmp_path / "out.csv.traces").iterdir()]
    assert {"help_text": SOUND} in sources
    assert "source changed" in cli(*command, "--source", "{q}").stderr


@pytest.mark.parametrize(
    ("old", "new", "is_taken"),
    [
        ("It's not just about us.", "It's not about us.", False),
        ("It isn\u2019t just about us.", "It is not about us.", False),
        ("It's not just about us.", "It's about us.", False),
        ("It is not used just for tests.", "It is not used for tests.", False),
        ("It is not just for admins.", "It is not meant for admins.", False),
        ("It is no longer just a cache.", "It is no longer merely a cache.", True),
        ("Do not wait, just go.", "Do not wait, go.", True),
        ("It just works for us.", "It never works for us.", False),
        ("It's not just about us.", "It's not only about us.", True),
        ("It just does not work.", "It doesn't work.", True),
    ],
)
def test_avoiding_a_word_does_not_turn_a_sentence_round(old, new, is_taken):
    settings = {"rewrite": "passages", "max_iterations": 2}
    result = bot(wording(new), check=checks.forbids("just"), **settings)[0].invoke("Go.", draft=old)
    assert (result.text, result.approved) == (new if is_taken else old, is_taken)


@pytest.mark.parametrize(
    ("new", "is_taken"),
    [("Lamps ship today.", True), ("Lamps ship.", False), ("Lamps ship free today.", False)],
)
def test_fix_holds_each_wording_against_the_other(provider, module, tmp_path, new, is_taken):
    module(
        "from reflectfsm import checks\n"
        "def words(text): return set(text.strip('.').split()) - {'simply'}\n"
        "check = checks.supported(lambda pairs: [float(words(c) <= words(e)) for e, c in pairs])"
    )
    old = "Rugs are red. Lamps simply ship today.\n"
    (page := tmp_path / "a.md").write_text(old)
    provider.respond = lambda body: wording(new)
    flags = "--forbid", "simply", "--check", "mine:check", "--model", "m"
    cli("fix", page, "--write", *flags, "--base-url", provider.url)
    assert page.read_text() == (f"Rugs are red. {new}\n" if is_taken else old)


def test_no_model_is_trusted_with_a_word_that_is_dropped_after_a_negation():
    judge = checks.supported(lambda pairs: [1] * len(pairs)).fn.judge
    assert not judge.mean_the_same("It's not just about us.", "It's not about us.")
    assert judge.mean_the_same("It's not just about us.", "It's not only about us.")


def test_a_claim_that_names_a_passage_is_not_mended_by_a_remark_on_the_sources():
    remark = wording("The sources do not provide information on a voucher.")
    agent, _ = bot(f"Passage 2 gives you a voucher. {SOUND}", remark)
    assert agent.invoke("Go.", sources=SOURCES).reply == SOUND


@pytest.mark.parametrize("text", ["It is no longer just a cache.", "It does not log just errors."])
def test_no_fix_deletes_a_limit_that_is_denied(text):
    assert fixes.replace({"just": ""})(f"{text} It just works.") == f"{text} It works."


@pytest.mark.parametrize(("start", "needs_it"), [("Its", True), ("The", False)])
def test_only_a_pronoun_brings_the_sentence_before_into_the_evidence(start, needs_it):
    source = f"Brass lamps have red wire and glass shades. Zebras graze. {start} label is green."
    source += "".join(f" The wire of kind {n} is red." for n in range(10))
    ((evidence, _),) = pairs_for("Brass lamps have red wire, glass shades and a label.", source)
    assert ("Zebras" in evidence) == needs_it
