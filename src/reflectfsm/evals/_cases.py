"""Cases from a list or a file, and the work on each of them."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from .._agent.agent import Agent, engine_of
from .._agent.batch import Item
from .._agent.engine import Engine
from .._agent.options import Prompt
from .._apps.tables.rows import InputFile, InputRow
from .._runners.ops import Plan
from .._runners.pacing.scheduler import Scheduler
from .._support.files import StrPath
from .._support.plain import dumps
from .._support.text import digest
from .._support.types import Json
from .._user.cells import displayed_value

Cases = Iterable[Any] | StrPath | InputFile


class Case(NamedTuple):
    name: str
    prompt: Prompt
    options: Json
    """`invoke`'s, and any label."""
    identity: str = ""
    """The same in a later measurement, even with another template."""
    twins: int = 0
    """How many before it have the same prompt."""


def read_cases(
    given: Cases,
    template: str | None,
    columns: Sequence[str] = (),
    optional: Sequence[str] = (),
    limit: int | None = None,
) -> list[Case]:
    """`columns` are what a file has beside its prompts."""
    if isinstance(given, str | os.PathLike):
        given = InputFile(Path(given), template, own=columns)
    if isinstance(given, InputFile):
        rows = islice(given.rows(), limit)
        cases = [from_row(row, given.path, given.has_ids, [*columns, *optional]) for row in rows]
    elif isinstance(given, Mapping) or not isinstance(given, Iterable) or template is not None:
        raise TypeError(
            "Give the cases as a list, or as the path of a file. template= is for a file."
        )
    else:
        cases = [_from_item(number, item) for number, item in enumerate(islice(given, limit), 1)]
    if not cases:
        raise ValueError("There are no cases. Give at least one.")
    seen: Counter[str] = Counter()
    for index, case in enumerate(cases):
        identity, prompt = f"{case.identity}-{seen[case.identity]}", dumps(case.prompt)
        cases[index] = case._replace(identity=identity, twins=seen[prompt])
        seen.update([case.identity, prompt])
    return cases


def from_row(
    row: InputRow, path: Path, has_ids: bool, columns: Sequence[str] = (), **more: str
) -> Case:
    if row.problem:
        raise ValueError(f"{path}: {row.problem} Mend or delete it: every case must count.")
    options: Json = {
        name: displayed_value(row.context, name) for name in columns if name in row.context
    }
    options |= {"context": row.context, "metadata": {"id": row.id}}
    options |= {"sources": row.sources} if row.sources else {}
    options |= {"draft": row.draft} if row.draft else {}
    identity = digest(row.id if has_ids else dumps(sorted(row.context.items())))
    return Case(f"line {row.line}", row.prompt, options | more, identity)


def _from_item(number: int, item: Item | Case) -> Case:
    if isinstance(item, Case):
        return item
    options = dict(item) if isinstance(item, Mapping) else {"prompt": item}
    prompt = options.pop("prompt", "")
    return Case(f"case {number}", prompt, options, digest(dumps([prompt, options.get("draft")])))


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


def progress_bar(total: int, is_shown: bool | None) -> "tqdm[Any]":
    """Without `is_shown`, on a terminal only."""
    hidden, interval = (
        None if is_shown is None else not is_shown,
        0.2 if sys.stderr.isatty() else 30,
    )
    return tqdm(total=total, unit="case", mininterval=interval, disable=hidden)


def work_through(
    scheduler: Scheduler, plan: Callable[[int], Plan[None]], indexes: Iterable[int], is_async: bool
) -> None:
    (scheduler.work_through_on_a_loop if is_async else scheduler.work_through)(plan, indexes)
