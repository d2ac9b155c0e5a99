"""Large sources are skimmed without losing a fact, and are parsed only once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflectfsm import checks
from reflectfsm._support.caching import computed_once
from reflectfsm._text.edits import Edits
from reflectfsm.checks._grounding import facts, markup, skimming, spelled
from reflectfsm.checks._grounding.facts import number_roles

PHRASES = (
    *("lamp", "the green shop sells it", "x" * 70, "-", ">", "Option 2:", "1.", "last 4 digits"),
    *("minus 5", "-$3.2bn", "March", "5 ao\u00fbt", "a.com", "x@y.org", "/help", "(555) 123-4567"),
    *("deadbeef-dead-beef-dead-deadbeefdead", "two hundred and five", "zero point five", "half"),
    *("a dozen", "within a business day", "twice a week", "12:00 noon", "un logement neuf"),
    *("vingt et un", "dos coma cinco", "einundzwanzig"),
)
GAPS = (" ", " ", "", "\n", "\n  ", "   ", ", ", "\t")
PIECES = st.tuples(st.sampled_from(PHRASES), st.sampled_from(GAPS)).map("".join)
TEXTS = st.lists(PIECES, max_size=12).map("".join)


@pytest.fixture(scope="module")
def languages():
    """Load each language's tables, which would count against Hypothesis's deadline."""
    for language in spelled.LANGUAGES:
        list(facts.facts_in("5 kg", language))


@pytest.mark.usefixtures("languages")
@given(TEXTS, st.sampled_from(spelled.LANGUAGES))
def test_skimming_finds_what_reading_everything_does(text, language):
    everything = facts._pattern(language).finditer(text)
    assert [m.span() for m in facts._matches(text, language)] == [m.span() for m in everything]
    edits = Edits(spelled._edits_in(text, (0, len(text)), language))
    assert spelled.in_digits(text, language).all == edits.all


def test_words_keep_their_places_across_chunks(monkeypatch):
    monkeypatch.setattr(skimming, "_CHUNK_LENGTH", 4)
    text = "a 12 bcdefg  345 6 h 78"
    spans = skimming.Skimmer(str.isdigit).spans(text)
    assert [text[start:end] for start, end in spans] == ["12", "345", "6", "78"]


@pytest.mark.parametrize(("rest", "holds"), [("", False), ("a b c", True), ("a b c d", False)])
def test_a_text_keeps_its_own_limit_up_to_the_last_word(rest, holds):
    number = facts._pattern("en").search(f"Here it is in 3 words: {rest}")
    assert number_roles.describes_own_text(number) == holds


def calls_to(monkeypatch, module, name):
    texts = []
    function = getattr(module, name)

    def recording(text, *rest):
        texts.append(text)
        return function(text, *rest)

    monkeypatch.setattr(module, name, recording)
    return texts


def test_many_files_are_parsed_once_for_all_calls(monkeypatch):
    parsed = calls_to(monkeypatch, facts, "facts_in")
    rendered = calls_to(monkeypatch, markup, "_has_html")
    sources = {f"{n}.html": f"<p>Crate {n} holds {n + 500} quinces.</p>" for n in range(200)}
    check = checks.sourced()
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda _: check("It holds 507 quinces.", sources=sources), range(8))
        assert list(results) == [[]] * 8
    assert sum("quinces" in text for text in parsed) == 200
    assert len(rendered) == 200


def test_a_thread_waits_only_for_its_own_argument():
    started = threading.Event()
    may_finish = threading.Event()
    calls = []

    @computed_once(maxsize=4)
    def shout(word):
        calls.append(word)
        if word == "slow":
            started.set()
            assert may_finish.wait(60)
        return word.upper()

    with ThreadPoolExecutor(3) as pool:
        slow = [pool.submit(shout, "slow") for _ in range(3)]
        assert started.wait(60)
        assert shout("fast") == "FAST"
        may_finish.set()
        assert [future.result() for future in slow] == ["SLOW"] * 3
    assert calls == ["slow", "fast"]


def test_a_failure_is_not_cached():
    divisors = [2, 0]
    divide = computed_once(maxsize=4)(lambda number: number / divisors.pop())
    with pytest.raises(ZeroDivisionError):
        divide(6)
    assert divide(6) == 3
