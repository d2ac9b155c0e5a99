"""Declares the flags that several commands share. `agents` builds an agent from their values."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
from click import option

from ... import Budget
from ..._kit import MAX_WAIT, POLICIES

Command = TypeVar("Command", bound=Callable[..., Any])
Flags = dict[str, Any]
"""The values of a command's flags, by their Python names, as in `flags["max_words"]`."""

FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_PATH = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
SECONDS = click.FloatRange(0, 1e8)
_POSITIVE = click.FloatRange(0, 1e8, min_open=True)


class NumberOption(click.Option):
    """An option whose `--help` leaves out its range, which is obvious or merely a safety limit."""

    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        """Return what `--help` shows in brackets after the option's description."""
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)
        return extra


def combine(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Return one decorator that adds all of these flags. `--help` lists them in this order."""

    def add_flags(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return add_flags


def _count(name: str, description: str, minimum: int = 0) -> Callable[[Command], Command]:
    return option(
        name, cls=NumberOption, type=click.IntRange(minimum), metavar="N", help=description
    )


def _amount(name: str, unit: str, description: str) -> Callable[[Command], Command]:
    return option(name, cls=NumberOption, type=_POSITIVE, metavar=unit, help=description)


def _switch(name: str, description: str) -> Callable[[Command], Command]:
    return option(name, is_flag=True, help=description)


def _repeatable(name: str, metavar: str, description: str) -> Callable[[Command], Command]:
    return option(name, multiple=True, metavar=metavar, help=f"{description} Repeatable.")


def concurrency_flag(items: str) -> Callable[[Command], Command]:
    """Return the `--concurrency` flag. `items` says what is counted, as in "rows"."""
    return option(
        "--concurrency",
        cls=NumberOption,
        type=click.IntRange(1, 1000),
        default=8,
        show_default=True,
        metavar="N",
        help=f"How many {items} to work on at a time, up to 1,000.",
    )


def json_flag(subject: str) -> Callable[[Command], Command]:
    """Return the `--json` flag. `subject` says what is printed, as in "the summary"."""
    return option("--json", "as_json", is_flag=True, help=f"Print {subject} as JSON.")


encoding_flag = option(
    "--encoding", metavar="NAME", help="The encoding of the input. By default it is detected."
)
sheet_flag = option("--sheet", metavar="NAME", help="The sheet to read, if a workbook has several.")
source_columns_flag = option(
    "--source",
    "sources",
    multiple=True,
    metavar="TEMPLATE",
    help='The text that the answer must be based on, such as "{Body}" for that column. Repeatable.',
)
source_files_flag = option(
    "--source",
    "sources",
    multiple=True,
    type=EXISTING_FILE,
    help="A text file that the answer must be based on. Repeatable.",
)
otherwise_flag = option(
    "--otherwise", help="The reply to give instead of an answer that is not approved."
)
batch_output_flag = option(
    "--batch",
    type=FILE,
    metavar="OUTPUT",
    help="The output file of the batch that wrote TRACE, so that your functions get the row as "
    "their context. By default it is looked for next to the trace's folder.",
)
grader_flag = option(
    "--grader",
    metavar="MODULE:FUNCTION",
    help="Your function that says whether an answer is correct.",
)

AGENT_HELP = (
    "Your own Agent, such as shop:agent or shop.py:agent. Flags add checks and fixes to the "
    "agent's own, and replace its other settings."
)

_model_flags = combine(
    option(
        "--model",
        help="The model, such as anthropic/claude-haiku-4-5 or local/<Hugging Face id>. With "
        "--base-url, use the name that the server knows.",
    ),
    option("--base-url", metavar="URL", help="The URL of an OpenAI-compatible API."),
    _repeatable("--fallback-model", "TEXT", "A model to call if the models before it fail."),
    option("--improve-model", help="A stronger model that writes the later drafts."),
    _count("--escalate-after", "Switch to --improve-model after this many drafts.  [default: 1]"),
    option("--instructions", help="The system prompt."),
)
_critic_flags = combine(
    option(
        "--criteria",
        help="What makes an answer good, in one text that the model and the critic both see.",
    ),
    _repeatable(
        "--criterion",
        "NAME=TEXT",
        'One requirement that gets its own verdict from the critic, such as tone="Be warm."',
    ),
    _count(
        "--min-iterations",
        "The minimum number of passes, which are evaluations of a draft.  [default: 1]",
    ),
    _count("--max-iterations", "The maximum number of passes.  [default: 3]"),
    option("--critic-model", help="The model that judges the drafts.  [default: --model]"),
    _switch("--no-critic", "Ask no critic, and judge the drafts by the checks alone."),
    _count(
        "--agree",
        "Ask no critic, and let independent drafts vote. An answer is approved once it has N "
        "more votes than any other answer.",
        minimum=1,
    ),
    _repeatable(
        "--way",
        "TEXT",
        'With --agree: an instruction to add to the prompt, such as "Work backwards." If you give '
        "several, the drafts take turns using them.",
    ),
    _repeatable("--agree-on", "FIELD", "With --agree: compare only this field of the answers."),
    option(
        "--threshold",
        type=float,
        help="The lowest score from the critic, from 0 to 1, at which a draft is approved.",
    ),
)
_check_flags = combine(
    _count("--min-words", "Check that the answer has at least N words."),
    _count("--max-words", "Check that the answer has at most N words."),
    _count("--min-chars", "Check that the answer has at least N characters."),
    _count("--max-chars", "Check that the answer has at most N characters."),
    _repeatable("--require", "TERM", "Check that the answer contains this term."),
    _repeatable("--forbid", "TERM", "Check that the answer does not contain this term."),
    _repeatable("--forbid-pattern", "REGEX", "Check that nothing in the answer matches REGEX."),
    _repeatable("--pattern", "REGEX", "Check that some part of the answer matches REGEX."),
    _repeatable(
        "--field",
        "NAME:TYPE",
        "Ask for JSON with this field. TYPE is str, int, float, bool or choices such as "
        "red|green, followed by ? if the field may be empty.",
    ),
    _switch("--valid-json", "Check that the answer is valid JSON."),
    _switch("--sourced", "Check that the answer invents no number, date, identifier or link."),
    _switch("--supported", "Check that the sources support each claim, using a local model."),
    option(
        "--supported-by",
        metavar="MODEL",
        help="Check that the sources support each claim, using this chat model.",
    ),
    option(
        "--entailment-model",
        metavar="ID",
        help="With --supported: the local model to use, as a Hugging Face id or a folder.",
    ),
    option(
        "--max-changes",
        metavar="N|N%",
        help="Check that the answer changes at most N words, or N% of the words, of --draft.",
    ),
    option(
        "--command",
        help="Check that this command exits with 0. It runs without a shell, in a temporary "
        "folder that holds the draft.",
    ),
    option(
        "--filename",
        metavar="NAME",
        help="With --command: the name of the draft's file, which replaces {file} in the "
        "command.  [default: draft.txt]",
    ),
    _repeatable("--file", "PATH", "With --command: a file to copy next to the draft."),
    _repeatable("--read", "PATH", "With --command: another path that the command may read."),
    _repeatable("--env", "NAME=TEXT", "With --command: an environment variable to set."),
    _switch(
        "--no-confine",
        "With --command: use no sandbox, so that the command has your permissions and the network.",
    ),
    _repeatable("--check", "MODULE:FUNCTION", "Check the answer with your own function."),
)
_fix_flags = combine(
    _switch("--code-block", "Fix each draft by keeping only the code in its code block."),
    _switch("--extract-json", "Fix each draft by keeping only its JSON."),
    _repeatable("--replace", "OLD=NEW", "Fix each draft by replacing whole words."),
    _repeatable("--fix", "MODULE:FUNCTION", "Fix each draft with your own function."),
    option(
        "--rewrite",
        type=click.Choice(POLICIES),
        help="How the model improves a draft. `fields` corrects only the faulty JSON values. "
        "`passages` rewrites only the faulty sentences. `edit` revises the whole draft. `fresh` "
        "starts again with the feedback, and `resample` starts again without it. `cautious` keeps "
        "only the edits that no judge objects to. `auto` chooses for each draft.  [default: auto]",
    ),
)
_limit_flags = combine(
    _count("--budget-tokens", "The token budget for one run, such as one row of a batch."),
    _amount("--budget-cost", "USD", "The budget for one run, in US dollars."),
    _amount("--budget-seconds", "S", "The time limit for one run, in seconds."),
    _amount(
        "--timeout",
        "S",
        "The time limit for one attempt at a model call, in seconds.  [default: 120]",
    ),
    _count(
        "--max-retries",
        "How many times to retry a model call after a temporary error.  [default: 2]",
    ),
)

settings_flags = combine(
    _model_flags,
    _critic_flags,
    _check_flags,
    _fix_flags,
    _limit_flags,
    option("--trace-dir", type=FOLDER, help="Save the trace of each run in this folder."),
)
"""The flags that set up an agent, for a command that declares its own `--agent`."""

agent_flags = combine(option("--agent", metavar="MODULE:VARIABLE", help=AGENT_HELP), settings_flags)
"""All the flags that `build_agent` reads."""


def row_flags(source_flag: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Return the flags that say how to read the rows of a file, with the command's `--source`."""
    return combine(
        option("--template", help='The prompt, with columns in braces: "Translate {Title}".'),
        option(
            "--draft",
            metavar="TEMPLATE",
            help='The text to use as the first draft, such as "{Title}" for that column.',
        ),
        source_flag,
        option(
            "--id", metavar="TEMPLATE", help='The id of each row, such as "{SKU}" for that column.'
        ),
        sheet_flag,
        encoding_flag,
    )


total_budget_flags = combine(
    _count("--total-tokens", "Start no more runs once this many tokens are spent.", minimum=1),
    _amount("--total-cost", "USD", "Start no more runs once this amount is spent."),
    _amount("--total-seconds", "S", "The time limit for all runs together, in seconds."),
)
"""The flags that `total_budget` reads."""

many_runs_flags = combine(
    _switch("--dry-run", "Only show the first prompts and the maximum number of model calls."),
    _count("--limit", "Use only the first N rows.", minimum=1),
    concurrency_flag("rows"),
    option(
        "--max-wait",
        cls=NumberOption,
        type=SECONDS,
        default=MAX_WAIT,
        show_default=True,
        metavar="S",
        help="How many seconds to wait for a model that has stopped answering.",
    ),
    total_budget_flags,
)
"""The flags of a command that makes a run for each row."""


def total_budget(flags: Flags) -> Budget:
    """Return the budget for all of a command's runs together."""
    return Budget(
        tokens=flags["total_tokens"], cost=flags["total_cost"], seconds=flags["total_seconds"]
    )


def parse_pairs(values: Sequence[str], flag: str, form: str) -> list[tuple[str, str]]:
    """Split each value of a flag at its first equals sign.

    Args:
        values: The flag's values.
        flag: The flag's name, for the error message.
        form: The expected form, such as "NAME=TEXT", for the error message.
    """
    pairs = []
    for value in values:
        name, equals, text = value.partition("=")
        if not (name.strip() and equals):
            raise ValueError(f"{flag} takes {form}, not {value!r}.")
        pairs.append((name.strip(), text.strip()))
    return pairs
