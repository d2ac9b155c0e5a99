"""For `sourced()`, a unit, a currency and a year are part of a value."""

import json
import subprocess
import sys

import pytest
from helpers import scripted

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
        ("Take 2 tablets.", "two tablets", "2 grams"),
        ("Take 2 mg.", "2mg", "2 kg"),
        ("It holds 5000 mAh.", "5,000 mAh", "5000 rpm"),
        ("Within 30 days.", "a 30-day term", "$30"),
        ("Within **30** days.", "thirty (30) days", "30 weeks"),
        ("Within 30\ndays.", "30 calendar days", "30%"),
        ("Within 5 days.", "5 full days", "5 business days"),
        ("Within 5 working days.", "5 business days", "5 calendar days"),
        ("It takes 5-7 days.", "5 days", "5 hours"),
        ("We have 30 shops.", "30 small shops", "30 days"),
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
        ("It costs $5 per user per month.", "$5/user/month", "$5 per user per year"),
        ("It costs $5, billed monthly.", "$5 a month", "$5 billed annually"),
        ("Take 2 tablets a day.", "2 tablets daily", "2 tablets a week"),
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


@pytest.mark.parametrize(
    ("source", "right", "wrong"),
    [
        ("30 days", "30天", "30周"),
        ("30 days", "30日", "30時間"),
        ("30 days", "30일", "30개월"),
        ("30 days", "30 дней", "30 недель"),
        ("30 days", "30 ημέρες", "30 μήνες"),
        ("30 days", "30 วัน", "30 เดือน"),
        ("30 days", "30 दिन", "30 महीने"),
        ("30 days", "30 يومًا", "30 شهرًا"),
        ("30 days", "30 ימים", "30 חודשים"),
        ("支持30天无理由退货", "30 days", "30 weeks"),
        ("3 months", "3个月", "3月"),
        ("3 weeks", "3周", "3周年"),
        ("2 years", "2年", "2年半"),
        ("5 minutes", "5分钟", "5分"),
        ("5 minutes", "5分間", "5秒"),
        ("5 mg", "5毫克", "5克"),
        ("5 mg", "5 мг", "5 мл"),
        ("5 mg", "5毫克", "5毫克每千克"),
        ("5 mg/kg", "5毫克/千克", "5毫克"),
        ("$5", "5美元", "5欧元"),
        ("$5", "5ドル", "5円"),
        ("$5", "5 долларов", "5 евро"),
        ("$5 a month", "5美元/月", "5美元/年"),
        ("每人30元", "30元/人", "30天"),
        ("3月5日", "3月5日", "5 days"),
        ("We opened in 2024.", "2024年", "2024天"),
        ("30 минут", "30 minutes", "30 миль"),
        ("30 дней", "30 днях", "30 часах"),
        ("5 hours", "5 часов", "5 години"),  # These are hours in Ukrainian, but Bulgarian years.
    ],
)
def test_a_unit_is_read_in_other_scripts(source, right, wrong):
    assert unsourced(f"{right}.", source) == []
    assert unsourced(f"{wrong}.", source) == [wrong]


@pytest.mark.parametrize(
    ("source", "right", "wrong"),
    [
        ("Take 5 tablets from the bottle.", "five small tablets", "5 bottles"),
        ("Take 5 large tablets.", "5 tablets", "5 large bottles"),
        ("Take **5** tablets and 2 bottles.", "2 bottles", "five bottles"),
        ("Take 1 tablet daily.", "one tablet", "1 bottle"),
        ("Take 1-2 tablets.", "2 tablets", "1-2 bottles"),
        ("You can order 5 tablets.", "5 tablets", "5 bottles"),
        ("It has 3 million users.", "3,000,000 users", "3 million teams"),
        ("It seats 4 adults.", "4 adults", "4 children"),
        ("It has 2 batteries.", "a 2-battery pack", "2 cables"),
        ("The Team plan costs $10 per user.", "$10 for each user", "$10 per team"),
        ("It costs $10 per user per month.", "$10 a month", "$10/month/team"),
        ("It costs $10 a user.", "$10 per active user", "$10 a team"),
        ("It costs $10 per kg.", "$10 per kilogram", "$10 per box"),
        ("It has 10 GB per user, at $10 per team.", "10 GB per user", "$10 per user"),
        ("We pack 5 tablets per box.", "5 tablets", "5 tablets per patient"),
    ],
)
def test_the_right_number_with_another_thing_is_rejected(source, right, wrong):
    assert unsourced(f"It is {right}.", source) == []
    assert unsourced(f"It is {wrong}.", source) == [wrong]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("Only 3 remain.", "We have 3 lamps."),
        ("We have 3 lamps.", "Only 3 remain."),
        ("It costs $10.", "It costs $10 per user."),
        ("Take 5 tablets.\nBottles: 5", "Take 5 bottles."),
        ("Error 404 appears.", "Error 404 means that it is gone."),
        ("Order 1042 ships today.", "Order 1042 leaves today."),
        ("It runs on Windows 10 laptops.", "It is for Windows 10 users."),
        ("In 2024 sales rose.", "The 2024 figures are up."),
        ("We have 5 bottles.", "Wir haben 5 Bonbons und das ist alles."),
    ],
)
def test_things_are_compared_only_where_both_texts_name_one_in_english(source, text):
    assert unsourced(text, source) == []


@pytest.mark.parametrize(
    ("source", "wrong", "right"),
    [
        ("Take 5 tablets.", "Please take 5 bottles today.", "Please take 5 tablets today."),
        ("You have 30 days. Thanks.", "60. Thanks.", "30. Thanks."),
    ],
)
def test_a_passage_with_such_a_fault_can_be_repaired(source, wrong, right):
    replacement = json.dumps({"1": right.removesuffix(" Thanks.")})
    agent, _ = scripted(replacement, checks=[checks.sourced()], critic=False, rewrite="passages")
    result = agent.invoke("How many?", draft=wrong, sources=source)
    assert [(draft.text, draft.approved) for draft in result.drafts] == [
        (wrong, False),
        (right, True),
    ]


def test_both_ends_of_a_range_have_its_unit():
    assert unsourced("It takes 5 to 7 weeks.", "It takes 5-7 days.") == ["5", "7 weeks"]


def test_importing_the_checks_does_not_load_the_names_of_units():
    code = "import sys; from reflectfsm import checks; checks.sourced(); print(list(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "babel" not in done.stdout
