"""`reflectfsm eval`. The comparison itself is in `evals`."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import click
from click import option

from ... import Agent
from ..._kit import AgentSettings, Pool, column, placeholders_in
from ..._support.text import printable
from ..._support.types import Json
from ...evals._cases import Case, read_cases
from ...evals._compare import PreparedComparison
from ...evals._comparison import beaten_by, with_baseline, withheld_every_answer
from ...evals._labels import accepted_cases, holds_decisions
from ...evals._wrong_approvals import with_max_wrong
from ..tables.rows import InputFile
from ..views import measurements
from .agents import build_agent, ensure_model, load_agent
from .dry_run import describe_dry_run
from .flags import (
    AGENT_HELP,
    EXISTING_FILE,
    FOLDER,
    Flags,
    grader_flag,
    many_runs_flags,
    otherwise_flag,
    parse_pairs,
    row_flags,
    settings_flags,
    total_budget,
)
from .loading import load_object, read_sources, read_text
from .output import EXIT_CODES, figures_flags, print_figures

# If larger shares of the cases are missing, the remaining ones do not support a conclusion.
_MAX_SHARE_LEFT_OUT = 0.25
_MAX_SHARE_REFUSED = 0.1
# No sample can show a rate of 0, and even this limit takes three million cases.
_MIN_WRONG_LIMIT = 1e-6


def _single_expected(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> str | None:
    """Refuse a second `--expected`. It would replace the first, which then could never fail."""
    if len(values) > 1:
        raise click.BadParameter("Give it once. For several fields, name a column of JSON objects.")
    return values[0] if values else None


def _single_agent(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> str | None:
    """Accept `--agent` in the form that `serve` does, so that one config file suits both."""
    references = [value.rpartition("=")[2] for value in values]
    if len(references) > 1:
        raise click.BadParameter(
            f"eval measures one agent at a time. Choose one, as in --agent {references[0]}."
        )
    return references[0] if references else None


def _parse_share(text: str) -> float:
    share = float(text.removesuffix("%"))
    if text.endswith("%"):
        share /= 100
    if not 0 <= share <= 1:
        raise ValueError("Give a share, such as 0.9 or 90%.")
    return share


def _parse_wrong_limit(text: str) -> float:
    """Return the limit of `--max-wrong`. A bare 1 is refused, since it would pass any agent."""
    advice = "Give a share above 0% and below 100%, such as 5% or 0.05."
    try:
        limit = _parse_share(text.strip())
    except ValueError:
        raise ValueError(f"{text!r} is not a share. {advice}") from None
    if limit == 1:
        raise ValueError(f"{text!r} means all answers, so any agent would pass. {advice}")
    if limit < _MIN_WRONG_LIMIT:
        raise ValueError(f"No set of cases can show a rate as low as {text!r}. {advice}")
    return limit


_source_flag = option(
    "--source",
    "sources",
    multiple=True,
    metavar="FILE|TEMPLATE",
    help="The text that the answer must be based on. Give a file for all cases, such as "
    'policy.txt, or a column, such as "{Body}". Repeatable.',
)


@click.command("eval")
@click.argument("cases", type=EXISTING_FILE)
@row_flags(_source_flag)
@grader_flag
@option(
    "--expected",
    multiple=True,
    callback=_single_expected,
    metavar="TEMPLATE",
    help='The correct answer, such as "{Answer}" for that column. To grade several fields of a '
    "typed output, name a column of JSON objects. An alternative to --grader.",
)
@option(
    "--against",
    multiple=True,
    metavar="NAME=MODULE:VARIABLE",
    help="Another agent to compare with, such as old=shop:agent. NAME labels its results. "
    "Repeatable.",
)
@option("--baseline", type=EXISTING_FILE, help="The output of an earlier --json, to compare with.")
@option(
    "--fail-under",
    type=_parse_share,
    metavar="SHARE",
    help="The share of the answers that must be correct, such as 0.9 or 90%.",
)
@option(
    "--max-wrong",
    type=_parse_wrong_limit,
    metavar="SHARE",
    help="The largest share of approved answers that may be wrong, such as 5% or 0.05. "
    "There must be enough cases to show this with 95% confidence.",
)
@option("-o", "--folder", type=FOLDER, help="Keep the runs in this folder, and resume from it.")
@many_runs_flags
@figures_flags
@option(
    "--agent",
    multiple=True,
    callback=_single_agent,
    metavar="[NAME=]MODULE:VARIABLE",
    help=AGENT_HELP,
)
@otherwise_flag
@settings_flags
def evaluate(cases: Path, as_json: bool, page: Path | None, **flags: Any) -> None:
    """Measure how well an agent answers a set of cases.

    The agent is compared with its first draft, with simply asking again, and with any --against
    agent or --baseline. CASES is a .csv, .tsv, .xlsx or .jsonl file. If it is a batch's output, the
    answers that people have accepted are the expected ones.

    The exit code is 3 if the agent is worse than an --against agent or the --baseline. It is also 3
    if the agent does not meet --fail-under or --max-wrong.
    """
    stdout = sys.stdout
    with redirect_stdout(sys.stderr), _runs_folder(flags["folder"], flags["dry_run"]) as folder:
        agent = build_agent(flags)
        if not flags["dry_run"]:
            agent = ensure_model(agent)
        work = _prepare_comparison(agent, _read_cases(cases, agent, flags), folder, flags)
        if flags["max_wrong"] is not None and not work.is_graded:
            raise click.UsageError(
                "--max-wrong needs to know which answers are wrong. Give --grader or --expected."
            )
        baseline = _read_baseline(flags["baseline"], work) if flags["baseline"] else None
        if flags["dry_run"]:
            click.echo(describe_dry_run(work.rehearse(), as_json), file=stdout)
            return
        figures: Json = work.run(progress=True).to_dict() | {"expected": work.expected}
        if baseline is not None:
            figures = with_baseline(figures, baseline)
        if flags["max_wrong"] is not None:
            figures = with_max_wrong(figures, flags["max_wrong"])
        with redirect_stdout(stdout):
            print_figures(figures, measurements.comparison(figures), as_json, page)
        is_unfinished = figures["stopped"] or any(case["answers"] for case in figures["left_out"])
        if is_unfinished:  # Exiting inside this block keeps the runs, so that they can be resumed.
            _exit_on_failures(_failures(figures, None))
            sys.exit(EXIT_CODES["failed"])
    _exit_on_failures(_failures(figures, flags["fail_under"]))
    sys.exit(EXIT_CODES["completed" if _has_enough_results(figures) else "failed"])


def _prepare_comparison(
    agent: Agent, cases: list[Case], folder: Path | None, flags: Flags
) -> PreparedComparison:
    # An agent without a name is named after its reference.
    against = [value if "=" in value else f"{value}={value}" for value in flags["against"]]
    others = {
        name: load_agent(reference)
        for name, reference in parse_pairs(against, "--against", "NAME=MODULE:VARIABLE")
    }
    if flags["trace_dir"]:
        click.echo("Note: trace-dir does not apply to eval. To keep its runs, give -o FOLDER.")
    grader = load_object(flags["grader"]) if flags["grader"] else None
    pool = Pool(flags["concurrency"], 0, total_budget(flags), flags["max_wait"])
    return PreparedComparison(agent, cases, grader, others, flags["expected"], folder, pool)


def _read_cases(path: Path, agent: Agent, flags: Flags) -> list[Case]:
    """Return the cases in the file, each with the `--source` files among its sources."""
    source_templates, source_texts = _split_sources(flags)
    rows = InputFile(
        path,
        flags["template"],
        rules=AgentSettings(agent).rule_templates,
        draft=flags["draft"],
        sources=source_templates,
        id=flags["id"],
        sheet=flags["sheet"],
        encoding=flags["encoding"],
    )
    if holds_decisions(path) and not (flags["grader"] or flags["expected"]):
        cases = read_cases(accepted_cases(rows), None, limit=flags["limit"])
    else:
        cases = read_cases(rows, None, limit=flags["limit"])
    if source_texts:
        for case in cases:
            case_sources = case.options.get("sources", {})
            clashes = case_sources.keys() & source_texts.keys()
            if clashes:
                raise ValueError(f"A file and a column are both named {min(clashes)}. Rename one.")
            case.options["sources"] = source_texts | case_sources
    return cases


def _split_sources(flags: Flags) -> tuple[list[str], dict[str, str]]:
    """Return the sources that name columns, and the texts of those that are files."""
    templates = []
    files = []
    for value in flags["sources"]:
        if os.path.isfile(value):
            files.append(Path(value))
        elif placeholders_in(value):
            templates.append(value)
        else:
            raise ValueError(
                f"--source {value!r} is not a file, and names no column. Give a file's path from "
                'the current directory, or write it like "{text}".'
            )
    return templates, read_sources(files, flags["encoding"])


def _read_baseline(path: Path, work: PreparedComparison) -> dict[str, bool]:
    """Return whether each case was answered correctly in an earlier eval that is comparable."""
    try:
        baseline = json.loads(read_text(path))
        by_case = dict(baseline["by_case"])
        was_graded = baseline["graded"]
    except (ValueError, LookupError, TypeError):
        raise ValueError(
            f"{path} has no results by case. Make it again with eval --json."
        ) from None
    if not (was_graded and work.is_graded):
        raise ValueError("A baseline needs --grader or --expected, both now and when it was made.")
    earlier_expected = baseline.get("expected")
    if work.expected and earlier_expected and column(earlier_expected) != column(work.expected):
        raise ValueError(f"{path} was made with --expected {earlier_expected}. Give the same.")
    missing = sum(case.identity not in by_case for case in work.cases)
    if missing == len(work.cases):
        raise ValueError(f"{path} has none of these cases. Make it from the same rows and --id.")
    if missing:
        click.echo(f"Cases that are not in the baseline, and so are not compared: {missing:,}.")
    return by_case


@contextmanager
def _runs_folder(folder: Path | None, is_dry_run: bool) -> Iterator[Path | None]:
    """Yield the folder for the runs. A temporary one is deleted only if the eval finishes."""
    if folder or is_dry_run:
        yield folder
        return
    temporary = Path(tempfile.mkdtemp(prefix="reflectfsm-eval-"))
    try:
        yield temporary
    except BaseException:
        if any(temporary.iterdir()):
            click.echo(printable(f"The runs are kept. To resume from them, add: -o {temporary}"))
        else:
            temporary.rmdir()
        raise
    shutil.rmtree(temporary)


def _exit_on_failures(failures: list[str]) -> None:
    if failures:
        click.echo(printable("\n".join(failures)), err=True)
        sys.exit(EXIT_CODES["partial"])


def _failures(figures: Json, min_share: float | None) -> list[str]:
    """Return a sentence for each reason why the agent fails the eval."""
    failures = [f"The agent is worse than {name}." for name in beaten_by(figures)]
    agent = figures["arms"]["agent"]
    if withheld_every_answer(figures):
        failures.append("The agent withheld every answer, so no user would get one.")
    if agent["cases"] and min_share is not None and agent["share"] < min_share:
        failures.append(f"The agent scores {agent['share']:.1%}, which is under {min_share:.1%}.")
    if "max_wrong" in figures and not figures["max_wrong"]["passed"]:
        failures.append(figures["max_wrong"]["message"])
    return failures


def _has_enough_results(figures: Json) -> bool:
    """Return whether enough of the cases were answered for the figures to mean something."""
    agent = figures["arms"]["agent"]
    if agent["errors"] == agent["cases"]:
        return False
    left_out = len(figures["left_out"])
    refused: int = sum(case["is_refused"] for case in figures["left_out"])
    total: int = left_out + agent["cases"]
    return left_out <= _MAX_SHARE_LEFT_OUT * total and refused <= max(_MAX_SHARE_REFUSED * total, 1)
