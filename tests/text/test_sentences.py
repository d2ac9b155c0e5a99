"""Where sentences and passages begin and end."""

import pytest

from reflectfsm._text.passages import passages_at, sentences_in


def sentences(text):
    return [text[start:end] for start, end in sentences_in(text)]


@pytest.mark.parametrize(
    "expected",
    [
        ["See sec. 4 for the terms.", "They are short."],
        ["Mme. Curie came.", "She spoke."],
        ["We use plan B.", "It works."],
        ["No.", "Refunds ended in Jan.", "It is art.", "Read Roe v. Wade, e.g. Part 2."],
        ["It works.", "Ask J.\u00a0K.\u00a0Lee about plan\u00a0B.", "It is new."],
        ["John F. Kennedy spoke.", "Dr. Li of Acme Inc. pays on Jan. 5."],
        ["Add approx. 2 lbs. of flour.", "Stir."],
        ["Er kam am 3. M\u00e4rz an.", "Dann ging er."],
        ["Zahlen Sie z. B. mit Karte.", "Es gibt z. B. PayPal, z.B. Visa und u. a. Amex.", "Gut."],
        ["Sie zahlen ggf. mit Karte bzw. PayPal.", "Das ist inkl. der Steuer.", "Danke."],
        ["Dat kan bijv. met een kaart.", "Paga p. ej. con tarjeta.", "Voir chap. deux."],
        ["We open at 9 a.m.", "Read the pdf.", "It is new.", "iPhones are sold out."],
        ["it is free.", "call us."],
        ["**It is free.**", "*It is fast.*", "Call `run()`.", "Then wait."],
        ["(It is free.", "It is fast.)", '"Stop.', 'Go home."', "He left."],
        ["Open config.Main in app.py.", "Save it."],
        ["Caf\u00e9 \U0001f600 opens at 9.", "Mme. \u00c9lise runs it.", "\u4f60\u597d\u3002"],
        ["Half \ud83d an emoji.", "Mme. \ude00 Curie has plan B.", "It works."],
    ],
)
def test_sentences_and_passages_have_the_same_boundaries(expected):
    text = " ".join(expected)
    assert sentences(text) == expected
    for start, end in sentences_in(text):
        assert passages_at(text, [(start, start + 1)]) == ((start, end),)
        assert passages_at(text, [(end - 2, end - 1)]) == ((start, end),)


def test_line_marks_are_left_out_and_a_table_row_is_one_sentence():
    text = "# Terms\n\n1. See sec. 4. It is short.\n> - Ask Mme. Roy.\n\n| Plan B. It is. | 5 |\n"
    assert sentences(text) == [
        "Terms",
        "See sec. 4.",
        "It is short.",
        "Ask Mme. Roy.",
        "Plan B. It is. | 5 |",
    ]


def test_a_wrapped_line_continues_its_sentence():
    first = "The terms that apply to a refund are in sec. 4 of the\nAgreement that you signed."
    assert sentences(f"{first} Read them.") == [first, "Read them."]
