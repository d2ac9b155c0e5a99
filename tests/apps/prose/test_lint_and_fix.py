"""`lint`, `fix` and `--config`, from the command line."""

import asyncio
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, cli
from hypothesis import given
from hypothesis import strategies as st
from loopback import HANG, eventually, failure

from reflectfsm import Agent, checks
from reflectfsm._apps.prose.document import MAX_SECTION_LENGTH, Document
from reflectfsm._apps.prose.document_lint import DocumentLint
from reflectfsm._apps.prose.linter import Linter
from reflectfsm._kit import Pool
from reflectfsm._text.passages import passages_at

BANNED = "--no-critic", "--forbid", "bad"
PAGE = """\
---
title: bad
---
# One `bad`

One BAD `bad`

One [BAD](http://x.org/bad "bad") link, ![BAD `bad`](bad.png), [BAD][bad], [bad], <http://bad.org>,
www.bad.org/bad, bad@x.org, <b class="bad">BAD</b>, <code>bad</code> and {{ bad }}.

```bad
bad
```

    bad

> - BAD ``a `bad` b`` \\`BAD\\`

| BAD | `bad` |
|---|---|
| a | BAD |

<div title="bad">BAD<!-- bad --><script>bad</script></div>

<!-- reflectfsm: off -->
bad

<!-- reflectfsm: on -->
BAD <!-- reflectfsm: off forbids, replace -->bad<!-- reflectfsm: on -->
`<!-- reflectfsm: off -->` BAD

[bad]: /bad
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="a.md", encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return Path(name)


def passages_in(body):
    listed = re.findall(r'(?m)^(\d+)\. .*\n(".*")$', body["messages"][-1]["content"])
    return {number: json.loads(text) for number, text in listed}


def editor(body):
    if passages := passages_in(body):
        swaps = {
            n: p.replace("bad", "good").replace("was done", "we did") for n, p in passages.items()
        }
        return json.dumps(swaps)
    quote = "was done" if "was done" in str(body).rpartition("<draft")[2] else ""
    return json.dumps(
        {"criteria": {"active": {"reason": "Passive.", "quote": quote, "met": not quote}}}
    )


@pytest.fixture
def model(provider):
    provider.respond = editor
    return "--model", "m", "--base-url", provider.url


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_only_prose_is_judged_or_changed(line_end, mark):
    page = saved(mark + PAGE.replace("\n", line_end))
    lines = enumerate(PAGE.split("\n"), 1)
    places = [(n, found.start() + 1) for n, line in lines for found in re.finditer("BAD", line)]
    done = cli("lint", *BANNED, "--json")
    assert [(fault["line"], fault["column"]) for fault in json.loads(done.stdout)] == places
    assert done.exit_code == 3
    assert cli("fix", *BANNED, "--replace", "bad=ok", "--write").exit_code == 0
    assert page.read_bytes().decode() == mark + PAGE.replace("\n", line_end).replace("BAD", "OK")


def test_the_forms_of_a_report():
    saved("Fine.\n\n    We utilize it in order to win.\n", "a,b.txt")
    rules = "--replace", "utilize=use", "--replace", "in order to=to"
    assert (
        cli("lint", *rules).stdout.splitlines()[0]
        == 'a,b.txt:3:8: replace: Say "use", not "utilize".'
    )
    github = cli("lint", *rules, "--output-format", "github").stdout
    assert github.startswith("::error file=a%2Cb.txt,line=3,col=8,endLine=3,endColumn=15,title=")


def test_a_bad_file_is_named_and_the_others_go_on():
    for name in ("docs/a.MD", ".hidden/a.md", "docs/a.py", "docs/old.md"):
        saved("bad\n", name)
    Path("docs/gone.md").symlink_to("nowhere")
    Path("docs/torn.md").write_bytes("Grüße, schöne Tür\n".encode() + b"\xa0")
    done = cli("lint", ".", "docs", "missing.md", *BANNED, "--exclude", "old.*")
    assert (done.exit_code, done.stdout) == (1, 'docs/a.MD:1:1: forbids: Do not use "bad".\n')
    assert all(name in done.stderr for name in ("gone.md", "torn.md, line 2", "missing.md"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_the_diff_applies_and_nothing_is_written(model, encoding):
    text = "# Café crème\r\n\r\n- A bad idée, très chère. It stays.\r\n\r\nThe bad end"
    page = saved(text, "my docs/a b.md", encoding)
    done = cli("fix", Path("my docs").absolute(), *BANNED, *model)
    assert (done.exit_code, page.read_bytes()) == (0, text.encode(encoding))
    subprocess.run(["git", "apply"], input=done.stdout_bytes, check=True, capture_output=True)
    assert page.read_bytes() == text.replace("bad", "good").encode(encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_is_written_as_it_was_saved(model, encoding):
    page = saved("\ufeffA bad café.\r\nFine.\n", encoding=encoding)
    page.chmod(0o664)
    assert cli("fix", "--write", *BANNED, *model).exit_code == 0
    assert page.read_bytes() == "\ufeffA good café.\r\nFine.\n".encode(encoding)
    assert (page.stat().st_mode & 0o777, os.listdir()) == (0o664, ["a.md"])


@pytest.mark.parametrize(
    "wording",
    [
        "Run `make all` for *3* [good](a.md) minutes.",
        "Run `make` for *4* [good](a.md) minutes.",
        "Run `make` for 3 [good](a.md) minutes.",
        "Run `make` for *3* [good](b.md) minutes.",
        "Run `make` for *3* [good](a.md) minutes at http://x.org.",
        "Run `make`\n\nfor *3* [good](a.md) minutes.",
        "- Run `make` for *3* [good](a.md) minutes.",
        "Run `make` for *3* [good](a.md) \x1b minutes.",
        "Spend *3* [bad](a.md) minutes on `make`.",
        "Run `make` for *-3* [good](a.md) minutes.",
        "Run `make` for * 3 * [good](a.md) minutes.",
        "...",
        "",
    ],
)
def test_a_wording_that_is_not_approved_stays_out_alone(provider, model, wording):
    page = saved("A bad one.\n\nRun `make` for *3* [bad](a.md) minutes.\n")
    provider.script = [
        json.dumps({"1": "A very good one.", "2": wording}),
        json.dumps({"1": wording}),
    ]
    done = cli("fix", "--write", *BANNED, *model)
    assert page.read_text() == "A very good one.\n\nRun `make` for *3* [bad](a.md) minutes.\n"
    assert (done.exit_code, done.stdout) == (3, 'a.md:3:21: forbids: Do not use "bad".\n')


def test_the_critic_sees_sections_without_code_and_clean_ones_cost_no_rewrite(provider, model):
    filler = "It is fine. " * 1000
    page = saved(f"# A\n\nFine.\n\n```\nsecret\n```\n# B\n\nThen it was done. Yes.\n# C\n{filler}")
    rule = "--criterion", "active=Use the active voice."
    assert cli("lint", *rule, *model).stdout == "a.md:10:9: active: Passive.\n"
    sections, provider.bodies = len(provider.bodies), []
    assert cli("fix", "--write", *rule, *model).exit_code == 0
    assert "Then it we did. Yes." in page.read_text()
    assert list(filter(None, map(passages_in, provider.bodies))) == [{"1": "Then it was done."}]
    assert (len(provider.bodies), "secret" in str(provider.bodies)) == (sections + 2, False)
    assert max(len(str(body["messages"])) for body in provider.bodies) < MAX_SECTION_LENGTH + 1000


@pytest.mark.parametrize("verdict", ["?", failure(400), '{"criteria": {"active": {"met": false}}}'])
def test_no_wording_is_used_without_the_critics_approval(provider, model, verdict):
    page = saved("It was done.\n")
    provider.script = [editor({"messages": [{"content": "was done"}]}), '{"1": "We did it."}']
    provider.respond = lambda body: verdict
    done = cli("fix", "--write", "--criterion", "active=Be active.", "--max-iterations", 2, *model)
    assert (page.read_text(), done.stdout) == ("It was done.\n", "a.md:1:4: active: Passive.\n")


def test_a_spent_budget_is_no_clean_bill(model):
    saved("# A\nFine.\n# B\nFine too.\n")
    done = cli("lint", "--criterion", "active=.", *model, "--total-tokens", 1, "--concurrency", 1)
    assert (done.exit_code, done.stdout.split(": ")[:2]) == (3, ["a.md:3:1", "unjudged"])


def test_later_rounds_go_to_the_stronger_model(provider, model):
    saved("A bad one.\n")
    provider.script = ['{"1": "One bad one."}']
    assert cli("fix", *BANNED, *model, "--improve-model", "s").exit_code == 0
    assert [body["model"] for body in provider.bodies] == ["m", "s"]
    assert "One bad one." in str(provider.bodies[1])


def test_a_check_of_a_rewritten_section_gets_the_original_file(provider, model):
    page = saved("A bad one.\n")
    saved(
        "def keeps_the_start(text, original):\n    return text[:2] == original[:2] == 'A '\n",
        "original_check.py",
    )
    provider.script = ['{"1": "A good one."}']
    done = cli("fix", "--write", *BANNED, "--check", "original_check.py:keeps_the_start", *model)
    assert (done.exit_code, page.read_text()) == (0, "A good one.\n")


def test_a_file_that_changed_meanwhile_is_left_alone(provider, model):
    page = saved("A bad one.\n")
    provider.respond = lambda body: (page.write_text("Theirs.\n"), editor(body))[1]
    done = cli("fix", "--write", *BANNED, *model)
    assert (done.exit_code, page.read_text(), os.listdir()) == (1, "Theirs.\n", ["a.md"])
    assert "changed while it was being fixed" in done.stderr


@pytest.mark.parametrize(("end", "code"), [(HANG, 130), (failure(401), 1)])
def test_an_end_in_mid_file_keeps_what_was_approved(provider, model, end, code):
    page = saved("A bad one. A bad two.\n")
    provider.script = ['{"1": "A good one."}', end]
    with subprocess.Popen([*COMMAND, "fix", "--write", *BANNED, *model]) as child:
        assert eventually(lambda: len(provider.bodies) == 2, 60)
        if end is HANG:
            child.send_signal(signal.SIGINT)
    assert (child.returncode, page.read_text()) == (code, "A good one. A bad two.\n")


PIECES = st.sampled_from(
    [
        *("bad", "A bad one.", "Fine words.", " ", " ", "\n", "\n\n", "\r\n", "\r", "\t", "é", "7"),
        *("# ", "- ", "> ", "1. ", "    ", "```", "`", "*", "|", "|-|-|", "---", "\\", "\ufffc"),
        *(
            "[",
            "](u)",
            "]",
            "![",
            "[a]: /u",
            "<b>",
            "<!--",
            "-->",
            "<pre>",
            "http://x.org/",
            "\x00",
        ),
    ]
)
MARKDOWN = st.lists(PIECES, max_size=40).map("".join)


@given(MARKDOWN, st.data())
def test_any_markdown_and_any_replies(text, data):
    text, asked = f"{text} bad{data.draw(MARKDOWN)}", []

    async def model(messages):
        asked.append(passages := passages_in({"messages": messages}))
        mended = {n: st.just(p.replace("bad", "good")) for n, p in passages.items()}
        wordings = {
            n: good | st.tuples(good, MARKDOWN).map("".join) | MARKDOWN
            for n, good in mended.items()
        }
        return data.draw(st.fixed_dictionaries(wordings).map(json.dumps) | MARKDOWN)

    config = {"checks": [checks.forbids("bad")], "critic": False, "max_iterations": 2}
    agent, document = Agent(llm=model, reflection=config), Document(text, "markdown")
    linted, fixed = (
        DocumentLint(Linter(agent, Pool(1, 2), lambda: agent), "a", document, "utf-8") for _ in "ab"
    )
    asyncio.run(linted.lint())
    asyncio.run(fixed.fix())
    places = [fault.span for fault in linted._findings]
    spans = [
        (start + first, start + last)
        for start, end in document.sections
        for first, last in passages_at(
            text[start:end], [(a - start, b - start) for a, b in places if start <= a < end]
        )
    ]
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    outside = (re.escape(text[a:b]) for a, b in zip(edges[::2], edges[1::2], strict=True))
    assert re.fullmatch(".*".join(outside), fixed.document.text, re.DOTALL)
    assert fixed.document.preserves(document)


def test_config_serves_every_command_and_the_line_wins(provider):
    saved("A bad and poor one, to utilize.\n")
    lines = 'forbid = "bad"', "no_critic = true", "write = true", f'Base-URL = "{provider.url}"'
    saved("\n".join([*lines, 'model = "m"', "[replace]", 'utilize = "use"']), "s.toml", "utf-8-sig")
    assert cli("lint", "--config", "s.toml").stdout.count("\n") == 2
    assert '"bad"' not in cli("lint", "--config", "s.toml", "--forbid", "poor").stdout
    assert cli("run", "Go.", "--config", "s.toml").stdout == "An answer.\n"
    assert all(
        "--config" in cli(*c.split(), "-h").stdout for c in ("trace show", "report", "worker")
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("max-wrds = 3", "Did you mean 'max-words'?"),
        ("max-words = 2.5", "not a valid integer"),
        ("model = ['a']", "model takes one value"),
        ("forbid = [", "cannot be read as TOML"),
    ],
)
def test_a_wrong_config_names_the_cause(line, message):
    done = cli("lint", "--config", saved(line, "s.toml"))
    assert (done.exit_code, message in done.stderr) == (2, True)


@pytest.mark.parametrize("tail", ["\r\n", "\r\n\r\n"])
def test_run_keeps_a_drafts_line_ends(provider, model, tail):
    provider.script = ["  Good.\nYes."]
    done = cli("run", "Edit.", "--draft", saved(f"  Good.\r\nYes.{tail}"), *BANNED, *model)
    assert done.stdout_bytes == f"  Good.\r\nYes.{tail}".encode()
    done = cli("run", "Edit.", "--draft", saved(f"Bad.\r\nNo.{tail}"), *BANNED, *model)
    assert done.stdout_bytes.lstrip() == f"Good.\r\nYes.{tail}".encode()


@pytest.mark.parametrize(
    "text",
    [
        "We log\n\nIn here.",
        "One line\nbad\nnext line.",
        "It is **bad**, [bad](u).",
        "> see [a](\n> bad) and <a\n> href='bad'>",
        "| a | b |\n|-|-|\n| ` | `bad` |",
        "<details><pre>\na\n\nbad(1)\n</pre></details>",
        "<div>\n`bad` [a](bad)\n</div>",
        "See $a + bad$, [[bad]], /etc/bad/x and docs/bad.md.",
    ],
)
def test_a_replacement_breaks_no_markup(text):
    page, pins = saved(text), saved("bad==1", "requirements.txt")
    cli("fix", "--write", "--replace", "log in=login", "--replace", "bad=", "--max-iterations", 1)
    assert (page.read_text(), pins.read_text()) == (text, "bad==1")


@pytest.mark.parametrize("glob", ["vendor", "./docs/vendor/", "docs/vendor/*"])
def test_a_file_in_an_excluded_folder_is_left_out_when_named(glob):
    Path("docs").mkdir()
    assert (
        cli(
            "lint", saved("bad", "docs/vendor/a.md").absolute(), *BANNED, "--exclude", glob
        ).exit_code
        == 0
    )


def test_a_quote_finds_its_place_through_markup(provider, model):
    saved("Well, it **was** [all](a.md)\ndone.")
    provider.script = [
        '{"criteria": {"a": {"reason": "No.", "quote": "it was all done", "met": false}}}'
    ]
    assert cli("lint", "--criterion", "a=Be active.", *model).stdout == "a.md:1:7: a: No.\n"


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
@pytest.mark.parametrize(
    "maths", [r"\( a bad b \)", "\\[\na bad b\n\\]", r"\begin{align*} a bad b \end{align*}"]
)
def test_latex_is_left_alone(name, maths):
    page = saved(f"A bad sum is {maths} here.\n", name)
    assert cli("fix", "--replace", "bad=short", "--write").exit_code == 0
    assert page.read_text() == f"A short sum is {maths} here.\n"
