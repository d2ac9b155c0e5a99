"""`reflectfsm eval`."""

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
from ..._kit import AgentSettings, column, placeholders_in
from ..._runners.pacing.scheduler import Scheduler
from ..._support.encoding import decoded
from ..._support.text import printable
from ..._support.types import Json
from ...evals._cases import Case, read_cases
from ...evals._compare import Comparing
from ...evals._comparison import beaten_by, with_baseline
from ...evals._labels import accepted_cases, holds_decisions
from ..tables.rows import InputFile
from ..views import sheets
from .batch import rehearsal
from .flags import (
    EXIT_CODES,
    OTHERWISE,
    build_agent,
    loaded_agent,
    pairs,
    row_flags,
    settings_flags,
    total_budget,
    with_a_model,
    work_flags,
)
from .loading import load
from .measure import FILE, GRADER, outputs, show
from .run import sources_in

_MOST_LEFT_OUT, _MOST_REFUSED = 0.25, 0.1


def _one(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> str | None:
    """The last of two would win, and the gate would pass what the first forbids."""
    if len(given) > 1:
        raise click.BadParameter("Give it once. For several fields, name a column of JSON objects.")
    return given[0] if given else None


def _one_agent(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> str | None:
    """Take an agent as `serve` does, so that one config file is good for both commands."""
    references = [one.rpartition("=")[2] for one in given]
    if len(references) > 1:
        raise click.BadParameter(
            f"eval measures one agent at a time. Choose one, as in --agent {references[0]}."
        )
    return references[0] if references else None


def _share(written: str) -> float:
    share = float(written.removesuffix("%")) / (100 if written.endswith("%") else 1)
    if not 0 <= share <= 1:
        raise ValueError("Give a share, such as 0.9 or 90%.")
    return share


@click.command("eval")
@click.argument("cases", type=FILE)
@row_flags
@GRADER
@option(
    "--expected",
    multiple=True,
    callback=_one,
    metavar="TEMPLATE",
    help='Or the right answer, from a column: "{answer}".',
)
@option("--against", multiple=True, metavar="NAME=MODULE:NAME", help="Another agent. Repeatable.")
@option("--baseline", type=FILE, help="What --json printed earlier.")
@option("--fail-under", type=_share, metavar="SHARE", help="Of answers that must be right.")
@option("-o", "--folder", type=click.Path(file_okay=False, path_type=Path), help="Keeps the runs.")
@work_flags
@outputs
@option(
    "--agent",
    multiple=True,
    callback=_one_agent,
    metavar="[NAME=]MODULE:NAME",
    help="An Agent of yours. Other flags override it.",
)
@OTHERWISE
@settings_flags
def evaluate(cases: Path, as_json: bool, page: Path | None, **flags: Any) -> None:
    """Is the agent better than asking again, than another, or than it was?

    CASES is a .csv, .tsv, .xlsx or .jsonl file. Of a batch's output, the answers that people have
    accepted are the expected ones. The exit code is 3 if the agent is worse, or below --fail-under.
    """
    stdout = sys.stdout
    with redirect_stdout(sys.stderr), _keeping(flags["folder"], flags["dry_run"]) as folder:
        agent = build_agent(flags)
        agent = agent if flags["dry_run"] else with_a_model(agent)
        work = _comparing(agent, _cases(cases, agent, flags), folder, flags)
        earlier = _baseline(flags["baseline"], work) if flags["baseline"] else None
        if flags["dry_run"]:
            return click.echo(rehearsal(work.rehearse(), as_json), file=stdout)
        figures: Json = work.run(progress=True).to_dict() | {"expected": work.expected}
        figures = figures if earlier is None else with_baseline(figures, earlier)
        with redirect_stdout(stdout):
            show(figures, sheets.comparison(figures), as_json, page)
        if figures["stopped"] or any(case["answers"] for case in figures["left_out"]):
            sys.exit(EXIT_CODES["partial" if _failures(figures, None) else "failed"])
    sys.exit(_exit_code(figures, flags["fail_under"]))


def _comparing(agent: Agent, cases: list[Case], folder: Path | None, flags: Json) -> Comparing:
    flags["against"] = [given if "=" in given else f"{given}={given}" for given in flags["against"]]
    others = {n: loaded_agent(place) for n, place in pairs(flags, "against", "NAME=MODULE:NAME")}
    if flags["trace_dir"]:
        click.echo("Note: trace-dir is for the agent's own runs. -o FOLDER keeps these.")
    grader = load(flags["grader"]) if flags["grader"] else None
    scheduler = Scheduler(flags["concurrency"], 0, total_budget(flags), flags["max_wait"])
    return Comparing(agent, cases, grader, others, flags["expected"], folder, scheduler)


def _cases(path: Path, agent: Agent, flags: Json) -> list[Case]:
    given = {name: flags[name] for name in ("template", "draft", "id", "sheet", "encoding")}
    templates, documents = _sources(flags)
    source = InputFile(path, rules=AgentSettings(agent).rule_templates, sources=templates, **given)
    if holds_decisions(path) and not (flags["grader"] or flags["expected"]):
        cases = read_cases(accepted_cases(source), None, limit=flags["limit"])
    else:
        cases = read_cases(source, None, limit=flags["limit"])
    if documents:
        for case in cases:
            own = case.options.get("sources", {})
            if shared := own.keys() & documents.keys():
                raise ValueError(f"A file and a column are both named {min(shared)}. Rename one.")
            case.options["sources"] = documents | own
    return cases


def _sources(flags: Json) -> tuple[list[str], dict[str, str]]:
    """Return the sources that name columns, and the texts of those that are files."""
    files = [given for given in flags["sources"] if os.path.isfile(given)]
    templates = [given for given in flags["sources"] if given not in files]
    for template in templates:
        if not placeholders_in(template):
            raise ValueError(
                f"--source {template!r} is no file, and names no column. Give a file's path from "
                'the current directory, or write it like "{text}".'
            )
    return templates, sources_in(flags | {"sources": list(map(Path, files))})


def _baseline(path: Path, work: Comparing) -> dict[str, bool]:
    try:
        earlier = json.loads(decoded(path.read_bytes(), path)[0].removeprefix("\ufeff"))
        by_case, was_graded = dict(earlier["by_case"]), earlier["graded"]
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"{path} has no results by case. Make it anew with eval --json.") from None
    if not (was_graded and work.is_graded):
        raise ValueError("A baseline needs --grader or --expected, both now and when it was made.")
    if work.expected and column(earlier.get("expected") or work.expected) != column(work.expected):
        raise ValueError(f"{path} was made with --expected {earlier['expected']}. Give the same.")
    if (missing := sum(case.identity not in by_case for case in work.cases)) == len(work.cases):
        raise ValueError(f"{path} has none of these cases. Make it from the same rows and --id.")
    if missing:
        click.echo(f"Cases that the baseline lacks, and is not compared on: {missing:,}.")
    return by_case


@contextmanager
def _keeping(folder: Path | None, is_rehearsal: bool) -> Iterator[Path | None]:
    """Even without a folder, the runs of an eval that does not get to its end are kept."""
    if folder or is_rehearsal:
        yield folder
        return
    scratch = Path(tempfile.mkdtemp(prefix="reflectfsm-eval-"))
    try:
        yield scratch
    except BaseException:
        if any(scratch.iterdir()):
            click.echo(printable(f"The runs are kept. To go on from them, add: -o {scratch}"))
        else:
            scratch.rmdir()
        raise
    shutil.rmtree(scratch)


def _failures(figures: Json, least: float | None) -> list[str]:
    said = [f"The agent is worse than {name}." for name in beaten_by(figures)]
    ours = figures["arms"]["agent"]
    if ours["withheld"] and ours["withheld"] == ours["cases"] > ours["errors"]:
        said.append("The agent withheld every answer, so no user would get one.")
    if ours["cases"] and least is not None and ours["share"] < least:
        said.append(f"The agent has {ours['share']:.1%}, which is under {least:.1%}.")
    return said


def _exit_code(figures: Json, least: float | None) -> int:
    ours, left_out = figures["arms"]["agent"], len(figures["left_out"])
    if failures := _failures(figures, least):
        click.echo(printable("\n".join(failures)), err=True)
        return EXIT_CODES["partial"]
    cases, refused = left_out + ours["cases"], sum(c["is_refused"] for c in figures["left_out"])
    is_too_few = left_out > _MOST_LEFT_OUT * cases or refused > max(_MOST_REFUSED * cases, 1)
    return EXIT_CODES["failed" if is_too_few or ours["errors"] == ours["cases"] else "completed"]
