"""For `sourced()`, a unit, a currency and a year are part of a value."""

import subprocess
import sys

import pytest

from reflectfsm import checks


def unsourced(text, source):
    findings = checks.sourced()(text, sources=source)
    assert all(text[slice(*finding.span)] == finding.quote for finding in findings)
    return [finding.quote for finding in findings]


@pytest.mark.parametrize(
    ("source", "right", "wrong"),
    [
        ("Take 5 mg.", "5 milligrams", "5 g"),
        ("Take 5mg.", "5 MG", "5 mcg"),
        ("Take 5 \u00b5g.", "5 mcg", "5 ml"),
        ("Take 500 IU of it.", "500 IU", "500 mg"),
        ("Take 2 tablets.", "two pills", "2 grams"),
        ("Take 2 mg.", "2mg", "2 kg"),
        ("It holds 5000 mAh.", "5,000 mAh", "5000 rpm"),
        ("Within 30 days.", "a 30-day term", "$30"),
        ("Within **30** days.", "thirty (30) days", "30 weeks"),
        ("Within 30\ndays.", "30 calendar days", "30%"),
        ("Within 5 days.", "5 full days", "5 business days"),
        ("Within 5 working days.", "5 business days", "5 calendar days"),
        ("It takes 5-7 days.", "5 days", "5 hours"),
        ("We have 30 shops.", "30 stores", "30 days"),
        ("It costs $5.", "5 dollars", "\u20ac5"),
        ("It costs $5.", "USD 5", "5 EUR"),
        ("It costs $5.", "$5.00 USD", "5 cents"),
        ("It costs 5 cents.", "$0.05", "$5"),
        ("It costs US$5.", "$5", "CA$5"),
        ("It costs 5 \u20ac.", "EUR5", "\u00a35"),
        ("It costs \u20a95000.", "5000 KRW", "\u20bd5000"),
        ("It costs \u00a35.", "5 pounds", "5 lbs"),
        ("It costs $5-10.", "$10", "10 days"),
        ("It earns $3 million.", "3 million dollars", "\u20ac3 million"),
        ("It costs $5 per month.", "$5 monthly", "$5 a year"),
        ("Give 5 mg/kg.", "5 mg per kilogram", "5 mg/lb"),
        ("Drive at 60 km/h.", "60 kilometres per hour", "60 mph"),
        ("Bake at 180\u00b0C.", "180 degrees", "180 degrees Fahrenheit"),
        ("It sends 10 Mb.", "10 megabits", "10 MB"),
        ("Add 1/2 cup.", "1/2 cup", "1/2 teaspoon"),
        ("Frist: 30 Tage.", "30 days", "30 Wochen"),
        ("Sous 30 jours.", "30 Tagen", "30 mois"),
        ("\u671f\u965030\u5929\u3002", "30\u5929\u5185", "30\u5468"),
        ("It ends on March 5. We opened in 1998.", "March 5", "March 5, 1998"),
        ("It runs from March 5 to April 7, 2024.", "March 5, 2024", "March 5, 2023"),
        ("We opened in 1998.", "since 1998", "$1998"),
        ("It is due on 2024-03-05.", "in 2024", "2024 euros"),
        ("It is 10 m long.", "10 metres", "10 minutes"),
        ("It costs kr 20.", "20 kr", "$20"),
        ("Take 5 mg.", "5 mg", "5 mg/kg"),
        ("Room 12 is open.", "room 12", "12 hours"),
        ("It takes half an hour.", "half an hour", "1 hour"),
        ("It ends on March 5. We opened in 1998.", "1998", "March 5 in 1998"),
        ("Give 5 mg/kg.", "5 mg for each kilogram", "5 mg"),
        ("Give 5 mg/kg/day.", "5 mg/kg", "5 mg a day"),
        ("Give 5 mg per day per kg.", "5 mg/kg daily", "5 mg/kg/week"),
        ("It costs $5 per kg.", "$5", "$5 per litre"),
        ("Withdraw $600 per day.", "$600 in cash daily", "$600 a week"),
        ("It costs $5/mo.", "$5 a month", "$5/yr"),
        ("It costs $5 per user per month.", "$5/seat/month", "$5 per user per year"),
        ("It costs $5, billed monthly.", "$5 a month", "$5 billed annually"),
        ("Take 2 tablets a day.", "2 pills daily", "2 tablets a week"),
        ("Take it twice daily.", "two times a day", "once daily"),
        ("Water it every week.", "once a week", "once a day"),
        ("We open at 9 a.m. EST.", "9 am Eastern", "9 am PST"),
        ("We open at 09:00 (UTC+2).", "9 am", "9:00 UTC+3"),
        ("We open at 9 am.", "9 am CET", "9 pm CET"),
        ("It ships in Q1 2024. We opened in 2023.", "the first quarter of 2024", "Q1 2023"),
        ("In 2024, Q1 sales rose.", "Q1 2024", "Q2 2024"),
        ('{"price_usd": 5}', "$5", "\u20ac5"),
        ('{"netWeightKg": 5}', "5 kilograms", "5 lbs"),
        ("item,price_eur_per_kg\nTea,5", "\u20ac5", "5 kg"),
        ("It is 5m long.", "5 metres", "5 feet"),
        ("It is 5 metres long.", "5m wide", "6m"),
        ("It has 5m users.", "5 million users", "5 metres"),
        ('{"tier2Price": 5}', "tier 2", "2 days"),
        ("Reply within an hour.", "1 hour", "one week"),
    ],
)
def test_the_same_number_with_another_unit_is_another_value(source, right, wrong):
    assert unsourced(f"It is {right}.", source) == []
    assert unsourced(f"It is {wrong}.", source) == [wrong]


@pytest.mark.parametrize(
    "source",
    [
        '{"value": 30, "unit": null}',
        "item,value\nlamp,30",
        "| Item | Value |\n|---|---|\n| Lamp | 30 |",
        "value: 30\ndays: 7",
        "We have 30 in stock.",
    ],
)
@pytest.mark.parametrize("text", ["$30", "30 days", "30 mg a day", "30 lamps", "30"])
def test_a_bare_number_in_the_evidence_matches_any_unit(source, text):
    assert unsourced(text, source) == []


def test_a_word_that_is_no_known_unit_does_not_match_a_unit():
    assert unsourced("Take 5 sachets.", "Take 5 mg.") == ["5"]
    assert unsourced("Take 5 mg.", "Take 5 sachets.") == ["5 mg"]


def test_both_ends_of_a_range_have_its_unit():
    assert unsourced("It takes 5 to 7 weeks.", "It takes 5-7 days.") == ["5", "7 weeks"]


def test_importing_the_checks_does_not_load_the_names_of_units():
    code = "import sys; from reflectfsm import checks; checks.sourced(); print(list(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "babel" not in done.stdout
