"""`reflectfsm lint` and `reflectfsm fix`, which run `_apps.prose` and print its results."""

import asyncio
import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import click
from click import option
from tqdm import tqdm

from ... import ReflectionError, Usage
from ..._kit import AgentSettings, Pool, refuse_pauses
from ..._support.types import Json
from ..._text.diffs import unified_diff
from ..prose.document_lint import DocumentLint
from ..prose.files import STDIN, ProseFile, find_files
from ..prose.linter import Linter
from ..views import faults as views
from ..views.timeline import one_line
from .agents import build_agent, ensure_model
from .config_file import overrides
from .flags import (
    Flags,
    agent_flags,
    combine,
    concurrency_flag,
    encoding_flag,
    total_budget,
    total_budget_flags,
)
from .output import EXIT_CODES

_prose_flags = combine(
    click.argument(
        "paths", nargs=-1, type=click.Path(readable=False, allow_dash=True, path_type=Path)
    ),
    option(
        "--output-format",
        "--format",
        type=click.Choice(["concise", "github", "json"]),
        default="concise",
        help="How to print the faults.  [default: concise]",
    ),
    option("--json", "as_json", is_flag=True, help="The same as --output-format json."),
    option(
        "--exclude",
        multiple=True,
        metavar="GLOB",
        help="Skip the files and folders whose name or path matches. Repeatable.",
    ),
    concurrency_flag("files and model calls"),
    encoding_flag,
    total_budget_flags,
    agent_flags,
)


@click.command()
@_prose_flags
def lint(**flags: Any) -> None:
    """Find faults in the prose of text files.

    PATHS are .md, .mdx and .txt files, folders, or - for standard input. The default is the current
    folder. Code, links and markup are ignored. The exit code is 3 if there are faults.
    """
    _ProseCommand(flags, fixes=False, writes=False).run_and_exit()


@click.command()
@option("--write", is_flag=True, help="Change the files. Without this flag, a diff is printed.")
@_prose_flags
def fix(write: bool, **flags: Any) -> None:
    """Fix the sentences in which `lint` finds faults.

    PATHS are .md, .mdx and .txt files, or folders. The default is the current folder. Everything
    else in a file stays exactly as it is. The exit code is 3 if some faults could not be fixed.

    Here --supported and --supported-by check that each rewritten sentence keeps its meaning, and
    --max-changes limits how many of each file's words may change.
    """
    _ProseCommand(flags, fixes=True, writes=write).run_and_exit()


class _Diff(NamedTuple):
    """The changes to a file, and that file's encoding."""

    text: str
    encoding: str

    def to_bytes(self) -> bytes:
        """Return the diff with its lines in the file's encoding, without which it would not apply.

        A diff of a UTF-16 file is UTF-8 nonetheless, because git treats UTF-16 as binary.
        """
        old_name, new_name, lines = self.text.split("\n", 2)
        header = f"{old_name}\n{new_name}\n".encode(errors="surrogateescape")
        return header + lines.encode("utf-8" if self.encoding.startswith("utf") else self.encoding)


class _ProseCommand:
    """One call of `lint` or `fix`, which collects the findings, diffs and errors of all files."""

    def __init__(self, flags: Flags, *, fixes: bool, writes: bool) -> None:
        self._flags = flags
        self._fixes = fixes
        self._writes = writes
        self._findings: dict[Path, list[Json]] = {}
        self._diffs: dict[Path, _Diff] = {}
        self._errors: set[str] = set()

    def run_and_exit(self) -> NoReturn:
        named_paths = self._flags["paths"] or [Path()]
        if self._fixes and STDIN in named_paths:
            raise click.UsageError("fix takes files. For standard input, use lint -.")
        paths = find_files(named_paths, self._flags["exclude"], self._report_error)
        with redirect_stdout(sys.stderr):
            usage = self._process_files(paths)
        if not (self._findings or self._errors) and any(path.is_dir() for path in named_paths):
            self._report_error(
                "No file was read. Give .md, .mdx or .txt files that are not excluded."
            )
        self._print_results(paths)
        self._print_summary(usage)
        if self._errors:
            sys.exit(EXIT_CODES["failed"])
        sys.exit(EXIT_CODES["partial" if any(self._findings.values()) else "completed"])

    def _process_files(self, paths: Sequence[Path]) -> Usage:
        """Lint or fix the files, and return what that has cost."""
        flags = self._flags
        agent = build_agent(flags, needs_judge=False)
        refuse_pauses(agent, "This command")
        pool = Pool(flags["concurrency"], AgentSettings(agent).max_retries, total_budget(flags))
        try:
            linter = Linter(agent, pool, lambda: ensure_model(agent))
        except ValueError as error:
            raise click.UsageError(str(error)) from None
        if not (linter.has_critic or flags["no_critic"]):
            click.echo("No critic is asked, since there is no --criterion.")
        with tqdm(paths, unit="file", disable=None, leave=False) as progress:
            asyncio.run(pool.for_each(partial(self._process_file, linter), progress))
        return pool.usage

    async def _process_file(self, linter: Linter, path: Path) -> None:
        try:
            file = ProseFile(path, self._flags["encoding"])
            reason = file.reason_to_skip()
            if reason:
                tqdm.write(one_line(f"Skipped {path}: it is {reason}."), file=sys.stderr)
                return
            work = DocumentLint(linter, str(path), file.document, file.encoding)
            try:
                if self._fixes:
                    await work.fix()
                else:
                    await work.lint()
            except ReflectionError as error:
                work.errors.append(f"{path}: {error}")
            finally:
                self._save_results(file, work)
        except (OSError, ValueError) as error:
            self._report_error(error)

    def _save_results(self, file: ProseFile, work: DocumentLint) -> None:
        """Record the file's findings and its diff, and write the file if that was asked for."""
        # If writing fails, the findings must refer to the text that is still in the file.
        self._findings[file.path] = list(work.findings(in_fixed_text=False))
        for error in work.errors:
            self._report_error(error)
        old = file.document.text
        new = work.document.text
        if new == old:
            return
        if self._writes:
            file.write(new)
            self._findings[file.path] = list(work.findings(in_fixed_text=True))
        diff = unified_diff(old, new, _path_for_git(file.path))
        self._diffs[file.path] = _Diff(diff, file.encoding)

    def _report_error(self, error: Exception | str) -> None:
        """Print an error, unless the same one has been printed before."""
        if isinstance(error, OSError):
            message = f"{error.filename}: {error.strerror}."
        else:
            message = str(error)
        if message not in self._errors:
            self._errors.add(message)
            tqdm.write(one_line(f"Error: {message}"), file=sys.stderr)

    def _print_results(self, paths: Sequence[Path]) -> None:
        """Print the diffs and the findings, in the order of the paths."""
        findings = [finding for path in paths for finding in self._findings.get(path, ())]
        output_format = self._flags["output_format"]
        if self._flags["as_json"] and not overrides("output_format", "as_json"):
            output_format = "json"
        if output_format == "json":
            click.echo(json.dumps(findings, indent=2))
            return
        prints_diffs = self._fixes and not self._writes
        if prints_diffs:
            for path in paths:
                if path in self._diffs:
                    _print_diff(self._diffs[path])
        if findings:
            format_finding = views.github if output_format == "github" else views.concise
            click.echo("\n".join(map(format_finding, findings)), err=prints_diffs)

    def _print_summary(self, usage: Usage) -> None:
        fault_count = sum(len(findings) for findings in self._findings.values())
        summary = f"Files: {len(self._findings):,}, "
        if self._fixes:
            verb = "changed" if self._writes else "would change"
            summary += f"{len(self._diffs):,} {verb}, faults left: {fault_count:,}."
        else:
            summary += f"faults: {fault_count:,}."
        if usage.calls:
            summary += f" {usage}."
        click.echo(summary, err=True)


def _print_diff(diff: _Diff) -> None:
    click.echo(views.coloured(diff.text) if sys.stdout.isatty() else diff.to_bytes(), nl=False)


def _path_for_git(path: Path) -> str:
    """Return the path as a diff names it: relative to the current directory, if it is inside."""
    with suppress(ValueError):
        path = path.resolve().relative_to(Path.cwd().resolve())
    return path.as_posix().lstrip("/")
