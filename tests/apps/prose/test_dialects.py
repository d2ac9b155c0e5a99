"""`lint` and `fix` on the dialects and the folders that documentation sites have."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from helpers import cli

RULES = "--no-critic", "--forbid", "info"

# "INFO" stands in a sentence, and each "info" is syntax or a part of a name.
PAGES = {
    "mkdocs.md": """\
!!! info "More info"

    Some INFO here.

=== "The info"

    ??? info

        Deep INFO.

    ``` yaml
    info: 1
    ```

term

:   !!! info

:   Its INFO, :material-info-box: and ++ctrl+info++.

::: shop.info
    options: info

--8<-- "info.md"

--8<--
info
--8<--

See [the INFO][plugin info], [info][] and [info].{ title="an info" }[^1]

*[CLI]: an info
[^1]: More INFO.
""",
    "docusaurus.mdx": """\
import Box from 'info';
export const a = {
  info: 1,

  b: info,
};

:::info

Some INFO.

:::

<Tabs
  onClick={() => info}

  title="an info">
    <TabItem value="info">

    Indented INFO, {info} and {/* an info */}.

    </TabItem>
</Tabs>
""",
    "hugo.md": """\
{{% alert
  title="an info" %}}
Some INFO.
{{% /alert %}}

{{< tab header="toml" >}}
info = 1

an info
{{< /tab >}}

{{% tab lang="go" %}}
an info
{{% /tab %}}

After it, INFO and {{< ref "info" >}}.
""",
    "jekyll.md": """\
{% highlight ruby %}
an info

more info
{% endhighlight %}

Some INFO, {% include info %} and {{ page | info }}.
{: .info }
""",
    "myst.md": """\
(info)=
% an info

```{note}
:class: info

Some INFO, and {ref}`info`.
```

:::{math}
an info
:::

:::{tip}
More INFO.
:::
""",
    "names.md": "Some INFO: max_info, info.yaml, --info, a.info, _info_text, /info and $info.\n",
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, text="Some info.\n"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return Path(name)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", PAGES)
def test_a_dialects_prose_is_read_and_its_syntax_is_not(name, line_end):
    text = PAGES[name].replace("\n", line_end)
    page = saved(name, text)
    lines = [n for n, line in enumerate(text.split("\n"), 1) for _ in re.findall("INFO", line)]
    assert [fault["line"] for fault in json.loads(cli("lint", *RULES, "--json").stdout)] == lines
    assert cli("fix", "--write", "--replace", "info=news").exit_code == 0
    assert page.read_bytes().decode() == text.replace("INFO", "NEWS")


def test_a_heading_is_reported_and_left(provider):
    page = saved("a.md", text := "# More info\n\nSome info\n---\n\n<h2>The info</h2>\n")
    model = "--model", "m", "--base-url", provider.url
    done = cli("fix", "--write", "--replace", "info=news", *RULES, *model)
    assert (done.exit_code, done.stdout.count("forbids"), provider.bodies) == (3, 3, [])
    assert page.read_text() == text


def test_what_is_not_ours_to_change_is_skipped(tmp_path):
    subprocess.run(["git", "init", "-q", "repo"], check=True)
    saved("repo/.gitignore", "build/\n*.draft.md\n")
    saved("repo/docs/.gitignore", "!keep.draft.md\n")
    named = [
        *map(saved, ["repo/docs/LICENSE.md", "repo/docs/requirements/dev.txt"]),
        saved("repo/docs/api.md", "<!-- Generated. DO NOT EDIT. -->\nSome info.\n"),
        saved("repo/docs/words.txt", "info\ntea\njam\n"),
    ]
    others = [*map(saved, ["repo/docs/build/a.md", "repo/docs/b.draft.md", "outside.md"]), *named]
    Path("repo/docs/link.md").symlink_to(tmp_path / "outside.md")
    ours = [saved("repo/docs/a.md"), saved("repo/docs/keep.draft.md")]
    for paths in (["repo/docs"], named):
        assert cli("fix", "--write", "--replace", "info=news", *paths).exit_code == 0
    assert [path.read_text() for path in ours] == ["Some news.\n"] * 2
    assert not any("news" in path.read_text() for path in others)


def test_a_folder_with_nothing_to_read_fails():
    saved("docs/a.rst")
    done = cli("lint", "docs", *RULES)
    assert (done.exit_code, "No file was read" in done.stderr) == (1, True)


def test_lint_reads_standard_input():
    done = cli("lint", "-", *RULES, input="`info`\n\nSome info.")
    assert done.stdout == '-:3:6: forbids: Do not use "info".\n'


def test_a_files_name_cannot_begin_a_line_of_the_diff():
    page = saved("a\n::warning::b.md")
    diff = cli("fix", "--replace", "info=news").stdout_bytes
    assert b"\n::" not in diff
    subprocess.run(["git", "apply"], input=diff, check=True)
    assert page.read_text() == "Some news.\n"


def mended(provider, wording, *flags):
    def answer(body):
        passage = json.loads(re.search(r'(?m)^".*"$', body["messages"][-1]["content"])[0])
        return json.dumps({"1": wording(passage)})

    provider.respond = answer
    return cli("fix", "--write", *RULES, "--model", "m", "--base-url", provider.url, *flags)


def test_sections_that_are_sound_alone_are_checked_together(provider):
    page = saved("a.md", "# A\n\nAcme has info.\n\n# B\n\nAcme has info.\n")
    rules = "--require", "Acme", "--forbid", "Acme has info"
    assert mended(provider, lambda _: "We have news.", *rules).exit_code == 3
    assert page.read_text() == "# A\n\nWe have news.\n\n# B\n\nAcme has info.\n"


def test_new_wording_gets_the_replacements_and_old_text_not_twice(provider):
    page = saved("a.md", "Tea, not jam. Some info.\n")
    swaps = "--replace", "tea=jam", "--replace", "jam=tea"
    mended(provider, lambda _: "Some tea.", *swaps)
    assert page.read_text() == "Jam, not tea. Some jam.\n"


def test_a_sections_budget_holds(provider):
    saved("a.md")
    mended(provider, lambda _: "More info.", "--max-iterations", 8, "--budget-tokens", 1)
    assert len(provider.bodies) == 1
