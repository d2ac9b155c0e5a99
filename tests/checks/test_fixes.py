"""Fixes in a run, and the built-in fixes."""

import pytest
from helpers import scripted
from samples import FORBIDS_UTILIZE, SWAPS

from reflectfsm import fixes


def test_fixes_run_in_order_on_each_draft_for_no_call_and_no_pass(runner):
    def sign(text, context):
        return f"{text} {context}"

    agent, _ = scripted(
        "Utilize it.", fixes=[fixes.replace({"utilize": "use"}), sign], **FORBIDS_UTILIZE
    )
    result = runner.invoke(agent, "Go.", context="Bye.")
    assert (result.text, result.drafts[0].raw) == ("Use it. Bye.", "Utilize it.")
    assert (result.approved, result.iterations, result.usage.calls) == (True, 1, 1)
    supplied = runner.invoke(agent, "Go.", draft="We utilize it.", context="Bye.")
    assert (supplied.text, supplied.usage.calls) == ("We use it. Bye.", 0)


@pytest.mark.parametrize("fix", [lambda text: 1 / 0, lambda text: None, lambda text: " "])
def test_a_failing_fix_is_an_error_that_keeps_the_draft(runner, fix):
    result = runner.invoke(scripted("a", fixes=[fix])[0], "Go.")
    assert (result.stop_reason, result.text, result.approved) == ("error", "a", False)
    assert "The fix <lambda>" in str(result.error)


@pytest.mark.parametrize(
    ("fix", "text", "fixed"),
    [
        (SWAPS, "Utilize, UTILIZE, utilized.", "Use, USE, utilized."),
        (SWAPS, "In order\nto go", "To go"),
        (SWAPS, "Very good, and very.", "Good, and."),
        (SWAPS, "a, b", "b, a"),
        (fixes.replace({"x": r"\1"}), "x", r"\1"),
        (fixes.code_block(), "Here:\n```py\n  x = 1\n```\nEnjoy!", "  x = 1"),
        (fixes.code_block("python"), "```sh\npip install a b c\n```\n```py\nx\n```", "x"),
        (fixes.code_block(), 'def f():\n    """\n    ```\n    f()\n    ```\n    """', None),
        (fixes.code_block(), "x = 1\n", None),
        (fixes.json(), 'Sure!\n```json\n{"a": [1]}\n```\nDone.', '{"a": [1]}'),
        (fixes.json(), 'It is {"a": "}"}, as asked [1].', '{"a": "}"}'),
        (fixes.json(), 'Either {"a": 1} or {"a": 2}.', None),
        (fixes.json(), "No JSON.", None),
    ],
)
def test_ready_fixes(fix, text, fixed):
    assert fix(text) == (fixed or text)


TABLE = {"issue": "ticket", "bug": "error", "very": "", "please": "", "etc.": "and so on"}
TABLE |= {"US": "United States", "app": "mobile app", "query": "SQL call", "e.g.": "for example"}


@pytest.mark.parametrize(
    ("text", "fixed"),
    [
        ("It is an issue, a bug.", "It is a ticket, an error."),
        ("A bug is a very old thing.", "An error is an old thing."),
        ("It is an **issue**.", "It is a **ticket**."),
        ("It is a query. Plan A bug is here.", None),
        ("Voy a bug ahora.", None),
        ("Please, wait. Call us, please.", "Wait. Call us."),
        ("It is, very, fast (please).", None),
        ("It is very\nold.", "It is\nold."),
        (
            "Pens, etc. Then ink, etc., e.g. Quink.",
            "Pens, and so on. Then ink, and so on, for example Quink.",
        ),
        ("Tell us in the US.", "Tell us in the United States."),
        ("The app is a mobile app.", "The mobile app is a mobile app."),
        ('Use Create React App, and the "bug" label.', None),
        ("""It is one of: "bug", 'bug' | \u2018bug\u2019.""", None),
        ('{"kind": "bug"}', '{"kind": "error"}'),
        ("Read our Bug of Honour, the BUG OF HONOUR, and click **Bug and fix**.", None),
        ("It is not simply a bug.", "It is not simply an error."),
        ("[Agent]: We found the bug here.", "[Agent]: We found the error here."),
    ],
)
def test_replace_keeps_a_sentence_sound_or_leaves_it(text, fixed):
    assert fixes.replace(TABLE)(text) == (fixed or text)


@pytest.mark.parametrize(
    "text",
    [
        "See https://x.org/?q=utilize or help@utilize.example or utilize@x.org.",
        "[USE](utilize) and [USE][utilize] <a href='utilize'>USE</a>",
        "Run utilize.py, ./utilize, --utilize, my_utilize, utilize() or `we utilize it`. USE.",
        "USE:\n```\nwe utilize it\n```\n(USE) *USE* _USE_ re-utilize {utilize}",
        '{"utilize": "USE it"}',
    ],
)
def test_replace_changes_words_and_no_names(text):
    assert fixes.replace({"utilize": "use"})(text.replace("USE", "UTILIZE")) == text


def test_replace_changes_a_name_that_it_is_given():
    assert fixes.replace({"old.org": "new.org"})("https://old.org/a") == "https://new.org/a"


@pytest.mark.parametrize(
    "code",
    [
        "HELP = '''\n```\nrun me\n```\n'''\nprint(HELP)",
        'def f():\n    """Use:\n\n```python\nf()\n```\n    """',
        "/*\n```\nf()\n```\n*/\nint f();",
        "cat <<EOF\n```\nrun me\n```\nEOF\necho done",
        "int f() { return 1<<BITS; }",
        'let help = r#"\n```\nrun me\n```\n"#;',
    ],
)
def test_code_block_cuts_no_program_at_a_fence_of_its_own(code):
    assert fixes.code_block()(code) == code
    assert fixes.code_block()(f"Here's the code:\n```\n{code}\n```\nBITS is done.") == code
    assert fixes.code_block()(f'With `"""` quotes: ```text\n{code}\n```\nDone.') == code
