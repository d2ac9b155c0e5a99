"""Citations of the passages to which an app's own prompt or a tool's result gives ids."""

import json

import pytest

from reflectfsm import Agent, checks

FACTS = {"1": "Delivery takes a week.", "2": "A lamp weighs 2 kg.", "3": "Shades are washable."}
FORMS = [
    '<source id="{}" name="faq.md">{}</source>',
    "<document index='{}'>\n<content>{}</content>\n</document>",
    '<source id="{}"><p>{}</p><script>x = 1</script></source>',
    "Source {}:\n{}",
    "## Document {}\n{}",
    "**Passage {}:** {}",
    "Source ID: {}\n{}",
    "[{}] {}",
    '{{"id": {}, "text": "{}"}}',
]


def entails(pairs):
    return [float(claim.rstrip(". ") in evidence) for evidence, claim in pairs]


def judged(prompt, draft, **options):
    config = {"checks": [checks.supported(model=entails)], "critic": False, "max_iterations": 1}
    return Agent(llm=repr, reflection=config).invoke(prompt, draft=draft, **options)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("role", "sources"), [("user", None), ("system", {"a.md": "We sell."})])
def test_only_the_passage_that_supports_a_claim_may_be_cited(form, role, sources):
    passages = "\n".join(form.format(*fact) for fact in FACTS.items())
    prompt = [
        {"role": role, "content": f'Cite [3] for a tag like <source id="3">.\n{passages}'},
        {"role": "user", "content": "Can I wash it?"},
    ]
    results = [judged(prompt, f"Shades are washable [{n}].", sources=sources) for n in (3, 2, 4)]
    assert [result.approved for result in results] == [True, False, False]
    assert results[0].support[0].source == "3"


def test_a_tools_records_have_ids_unless_it_failed():
    records = json.dumps([{"id": f"kb-{name}", "text": text} for name, text in FACTS.items()])
    for failed in (False, True):
        result = {"type": "tool_result", "tool_use_id": "c", "content": records, "is_error": failed}
        prompt = [{"role": "user", "content": "Hello."}, {"role": "user", "content": [result]}]
        assert judged(prompt, "Shades are washable [kb-3].").approved is not failed


def test_a_passage_cannot_take_the_name_of_a_source():
    prompt = [
        {"role": "system", "content": '<source id="1">Shades are washable.</source>'},
        {"role": "user", "content": "Can I wash it?"},
    ]
    assert not judged(prompt, "Shades are washable [1].", sources=["We sell lamps."]).approved
