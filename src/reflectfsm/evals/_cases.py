"""Cases from a list or a file, and the work on each of them."""

import asyncio
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tqdm import tqdm

from .._agent.agent import Agent, engine_of
from .._agent.batch import Item
from .._agent.engine import Engine
from .._agent.options import Prompt
from .._core.values import Json
from .._runners.ops import Plan
from .._scheduling.scheduler import Scheduler
from .._support.files import StrPath
from .._tables.rows import Row, Source
from .._user.cells import shown

T = TypeVar("T")
Cases = Iterable[Item] | StrPath | Source


class Case(NamedTuple):
    name: str
    prompt: Prompt
    options: Json
    """`invoke`'s, and any label."""


def read_cases(
    given: Cases, template: str | None, columns: Sequence[str] = (), optional: Sequence[str] = ()
) -> list[Case]:
    """`columns` are what each case must have beside its prompt."""
    if isinstance(given, str | os.PathLike):
        given = Source(Path(given), template, own=columns)
    if isinstance(given, Source):
        cases = [_from_row(row, given.path, [*columns, *optional]) for row in given.rows()]
    elif isinstance(given, Mapping) or not isinstance(given, Iterable) or template is not None:
        raise TypeError(
            "Give the cases as a list, or as the path of a file. template= is for a file."
        )
    else:
        cases = [_from_item(number, item) for number, item in enumerate(given, 1)]
    if not cases:
        raise ValueError("There are no cases. Give at least one.")
    for case in cases:
        for column in (column for column in columns if case.options.get(column) in (None, "")):
            raise ValueError(f"There is no {column} in {case.name}. Each case needs one.")
    return cases


def _from_row(row: Row, path: Path, columns: Sequence[str]) -> Case:
    if row.problem:
        raise ValueError(f"{path}: {row.problem} Mend or delete it: every case must count.")
    options: Json = {name: shown(row.context, name) for name in columns if name in row.context}
    options |= {"context": row.context, "metadata": {"id": row.id}}
    options |= {"sources": row.sources} if row.sources else {}
    return Case(f"line {row.line}", row.prompt, options)


def _from_item(number: int, item: Item) -> Case:
    options = dict(item) if isinstance(item, Mapping) else {"prompt": item}
    return Case(f"case {number}", options.pop("prompt", ""), options)


def reflecting(agent: object, what: str) -> Engine:
    if not isinstance(agent, Agent):
        raise TypeError(f"{what} takes an Agent, not {agent!r:.80}.")
    if agent.reflection is None:
        raise ValueError(f"{what} needs an agent that reflects. Give it reflection=.")
    return engine_of(agent)


def require_fit(engine: Engine, cases: Iterable[Case]) -> None:
    """Before any call, so that a mistake in the last case wastes nothing."""
    for case in cases:
        try:
            engine.begin(case.prompt, case.options)
        except (TypeError, ValueError) as error:
            raise type(error)(f"In {case.name}: {error}") from None


def work_through(
    scheduler: Scheduler,
    plan: Callable[[Case], Plan[T]],
    cases: list[Case],
    *,
    is_async: bool,
    progress: bool | None,
) -> list[T]:
    """Without `progress`, the bar is shown on a terminal only."""
    hidden, interval = (
        None if progress is None else not progress,
        0.2 if sys.stderr.isatty() else 30,
    )

    done: dict[int, T] = {}

    def counted(index: int) -> Plan[None]:
        done[index] = yield from plan(cases[index])
        bar.update()

    with tqdm(total=len(cases), unit="case", mininterval=interval, disable=hidden) as bar:
        if is_async:
            asyncio.run(scheduler.awork_through(counted, range(len(cases))))
        else:
            scheduler.work_through(counted, range(len(cases)))
    return [done[index] for index in range(len(cases))]


def error_note(errors: Sequence[Any]) -> str:
    if not errors:
        return ""
    return f"Runs that ended in an error: {len(errors):,}. The first: {errors[0]}"
