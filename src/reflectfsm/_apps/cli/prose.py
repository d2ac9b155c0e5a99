"""`reflectfsm lint` and `reflectfsm fix`."""

import asyncio
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import click
from click import option
from tqdm import tqdm

from ..._kit import AgentSettings, Pool
from ..._support.errors import ReflectionError
from ..._support.types import Json
from ..._text.diffs import unified_diff
from ..prose import files
from ..prose.files import ProseFile
from ..prose.review import Review, Reviewer
from ..views import faults as views
from ..views.timeline import one_line
from .flags import (
    CONCURRENCY,
    ENCODING,
    EXIT_CODES,
    F,
    agent_flags,
    build_agent,
    total_budget,
    total_flags,
    with_a_model,
)
from .settings import outranks


def _prose_flags(command: F) -> F:
    formats = click.Choice(["concise", "github", "json"])
    for flag in (
        agent_flags,
        total_flags,
        ENCODING,
        option("--concurrency", **CONCURRENCY, help="Files, and calls, at a time."),
        option("--exclude", multiple=True, metavar="GLOB", help="Names or paths. Repeatable."),
        option("--json", "as_json", is_flag=True, help="The same as --output-format json."),
        option("--output-format", "--format", type=formats, default="concise", help="Of faults."),
        click.argument(
            "paths", nargs=-1, type=click.Path(readable=False, allow_dash=True, path_type=Path)
        ),
    ):
        command = flag(command)
    return command


@click.command()
@_prose_flags
def lint(**flags: Any) -> None:
    """Find faults in the prose of .md, .mdx and .txt files, of folders, or of - for stdin."""
    _Tally(flags, mends=False, writes=False).run()


@click.command()
@option("--write", is_flag=True, help="Change the files. Without it, a diff is printed.")
@_prose_flags
def fix(write: bool, **flags: Any) -> None:
    """Mend the sentences that `lint` finds at fault, and change no other byte."""
    _Tally(flags, mends=True, writes=write).run()


@dataclass
class _Tally:
    flags: dict[str, Any]
    mends: bool
    writes: bool
    faults: dict[Path, list[Json]] = field(default_factory=dict)
    diffs: dict[Path, tuple[str, str]] = field(default_factory=dict)
    troubles: dict[str, None] = field(default_factory=dict)

    def run(self) -> None:
        given = self.flags["paths"] or [Path()]
        if self.mends and files.STDIN in given:
            raise click.UsageError("fix takes files. For standard input, use lint -.")
        paths = files.find_files(given, self.flags["exclude"], self._trouble)
        with redirect_stdout(sys.stderr):
            agent = build_agent(self.flags, needs_judge=False)
            budget = total_budget(self.flags)
            pool = Pool(self.flags["concurrency"], AgentSettings(agent).max_retries, budget)
            try:
                reviewer = Reviewer(agent, pool, lambda: with_a_model(agent))
            except ValueError as error:
                raise click.UsageError(str(error)) from None
            if not (reviewer.has_critic or self.flags["no_critic"]):
                click.echo("No critic is asked, since there is no --criterion.")
            with tqdm(paths, unit="file", disable=None, leave=False) as bar:
                asyncio.run(pool.for_each(partial(self._review, reviewer), bar))
        if not (self.faults or self.troubles) and any(path.is_dir() for path in given):
            self._trouble("No file was read. Give .md, .mdx or .txt files that are not excluded.")
        self._show(paths)
        count, usage = sum(map(len, self.faults.values())), pool.usage
        said = [
            f"Files: {len(self.faults):,}",
            f"faults{' left' if self.mends else ''}: {count:,}.",
        ]
        if self.mends:
            said.insert(1, f"{len(self.diffs):,} {'changed' if self.writes else 'would change'}")
        click.echo(", ".join(said) + (f" {usage}." if usage.calls else ""), err=True)
        sys.exit(EXIT_CODES["failed" if self.troubles else "partial" if count else "completed"])

    async def _review(self, reviewer: Reviewer, path: Path) -> None:
        try:
            file = ProseFile(path, self.flags["encoding"])
            if why := file.reason_to_skip():
                return tqdm.write(one_line(f"Skipped {path}: it is {why}."), file=sys.stderr)
            review = Review(reviewer, str(path), file.document, file.encoding)
            try:
                await (review.fix() if self.mends else review.lint())
            except ReflectionError as error:
                review.troubles.append(f"{path}: {error}")
            finally:
                self._keep(file, review)
        except (OSError, ValueError) as error:
            self._trouble(error)

    def _keep(self, file: ProseFile, review: Review) -> None:
        old, new = file.document.text, review.document.text
        self.faults[file.path] = list(review.listed(as_mended=False))
        for trouble in review.troubles:
            self._trouble(trouble)
        if new != old:
            if self.writes:
                file.write(new)
                self.faults[file.path] = list(review.listed(as_mended=True))
            self.diffs[file.path] = unified_diff(old, new, _for_git(file.path)), file.encoding

    def _trouble(self, error: object) -> None:
        said = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) else str(error)
        if said not in self.troubles:
            self.troubles[said] = None
            tqdm.write(one_line(f"Error: {said}"), file=sys.stderr)

    def _show(self, paths: Sequence[Path]) -> None:
        faults = [fault for path in paths for fault in self.faults.get(path, ())]
        shows_diff = self.mends and not self.writes
        is_json = self.flags["as_json"] and not outranks("output_format", "as_json")
        form = "json" if is_json else self.flags["output_format"]
        if form == "json":
            click.echo(json.dumps(faults, indent=2))
            return
        for diff, encoding in self._ordered(paths) if shows_diff else ():
            click.echo(
                views.coloured(diff) if sys.stdout.isatty() else _saved(diff, encoding), nl=False
            )
        if faults:
            click.echo("\n".join(map(getattr(views, form), faults)), err=shows_diff)

    def _ordered(self, paths: Sequence[Path]) -> Iterator[tuple[str, str]]:
        return (self.diffs[path] for path in paths if path in self.diffs)


def _saved(diff: str, encoding: str) -> bytes:
    """Its lines in the file's own bytes, or it would not apply. git takes UTF-16 for no text."""
    first, second, lines = diff.split("\n", 2)
    head = f"{first}\n{second}\n".encode(errors="surrogateescape")
    return head + lines.encode("utf-8" if encoding.startswith("utf") else encoding)


def _for_git(path: Path) -> str:
    with suppress(ValueError):
        path = path.resolve().relative_to(Path.cwd().resolve())
    return path.as_posix().lstrip("/")
