"""`supported()` on its real models."""

import json

import pytest
from helpers import ROOT, scripted

from reflectfsm import checks

pytestmark = [
    pytest.mark.live,
    pytest.mark.filterwarnings("ignore:.*torch.jit.script:DeprecationWarning"),
]
SOURCES = {"returns.md": (ROOT / "examples" / "returns.md").read_text()}
BASE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"


@pytest.mark.parametrize(
    ("claim", "holds"),
    [
        ("You have thirty days from delivery to send the item back.", True),
        ("We deduct $5 from your refund for the return label.", True),
        ("You cannot return an item within 30 days of delivery.", False),
        ("A return label costs $30.", False),
        ("Every return comes with a voucher.", False),
    ],
)
def test_it_tells_a_paraphrase_from_an_invention(claim, holds):
    assert (checks.supported()(claim, sources=SOURCES) == []) == holds


@pytest.mark.parametrize(
    ("answer", "holds"),
    [
        ("Yes.", False),
        ("No.", True),
        ("Yes, a return label costs $5.", False),
        ("No, a return label costs $5.", True),
    ],
)
def test_a_yes_or_no_is_judged_with_its_question(answer, holds):
    agent, _ = scripted(answer, checks=[checks.supported()], critic=False, max_iterations=1)
    assert agent.invoke("Is the return label free?", sources=SOURCES).approved == holds


def test_an_invention_in_new_words_is_removed(runner, capfd):
    sound = "A return label costs $5 [returns.md]."
    replies = f"{sound} You also get a voucher.", json.dumps({"1": "A voucher is yours too."})
    agent, _ = scripted(*replies, checks=[checks.supported()], critic=False)
    result = runner.invoke(agent, "What does a return cost?", sources=SOURCES)
    assert (result.reply, capfd.readouterr().out) == (sound, "")
    assert result.support[0].quote.startswith("A return label costs $5")


def test_evidence_of_more_tokens_than_the_model_takes_is_read_to_its_end():
    source = f"Codes: {'7z9q' * 140} and the lamp is blue."
    assert checks.supported(BASE)("The lamp is blue.", sources=source) == []


def test_a_wording_that_turns_a_sentence_round_does_not_mean_the_same():
    judge = checks.supported().fn.judge
    assert not judge.mean_the_same("It's not just about us.", "It's not about us.")
    assert not judge.mean_the_same("We collect it for a fee.", "We collect it for free.")
    assert judge.mean_the_same("Simply open the lid.", "Open the lid.")


def test_another_language_is_an_error_and_no_pass():
    german = "Sie k\u00f6nnen den Artikel innerhalb von 30 Tagen zur\u00fcckgeben."
    agent, _ = scripted(german, checks=[checks.supported(BASE)], critic=False)
    result = agent.invoke("Wie lange?", sources=german)
    assert (result.reply, "language 'de'" in str(result.error)) == (None, True)


@pytest.mark.parametrize(
    ("config", "message"),
    [({"model_type": "bert"}, "not an entailment classifier"), ({}, "cannot be loaded")],
)
def test_a_model_that_is_no_classifier_is_refused_before_any_call(tmp_path, config, message):
    (tmp_path / "config.json").write_text(json.dumps(config))
    agent, model = scripted(checks=[checks.supported(tmp_path)], critic=False)
    with pytest.raises(ValueError, match=message):
        agent.invoke("Go.", sources=SOURCES)
    assert not model.requests
