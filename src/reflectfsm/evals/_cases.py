"""Reads the cases of a measurement from a list or a file, and validates them before any call."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from .. import Agent
from .._apps.tables.rows import InputFile, InputRow
from .._kit import Item, Prompt, displayed_value, prepare
from .._support.files import StrPath
from .._support.plain import dumps
from .._support.text import digest
from .._support.types import Json

Cases = Iterable[Any] | StrPath | InputFile


class Case(NamedTuple):
    """One task on which an agent is measured."""

    name: str
    """What messages call it, such as "line 7"."""
    prompt: Prompt
    options: Json
    """The options for `Agent.invoke`, and any label or expected answer."""
    identity: str = ""
    """A key that is the same in a later measurement, even with another template."""
    repeat: int = 0
    """How many earlier cases have the same prompt."""
    id: str = ""
    """The id that the user gave it, if any."""

    @property
    def label(self) -> str:
        """Return what the results call the case: its id, or else its name."""
        return self.id or self.name


def read_cases(
    given: Cases,
    template: str | None,
    columns: Sequence[str] = (),
    optional: Sequence[str] = (),
    limit: int | None = None,
) -> list[Case]:
    """Return the cases, of which there must be at least one.

    Args:
        given: A list of prompts or dicts, or a file.
        template: For the path of a file, how to make a prompt from a row.
        columns: The columns of a file that become options of each case.
        optional: More such columns, which get no warning when they are empty.
        limit: The largest number of cases to read.
    """
    if isinstance(given, str | os.PathLike):
        given = InputFile(Path(given), template, extra_columns=columns)
    if isinstance(given, InputFile):
        cases = [
            case_from_row(row, given, given.has_ids, [*columns, *optional])
            for row in islice(given.rows(), limit)
        ]
    elif isinstance(given, Mapping) or not isinstance(given, Iterable) or template is not None:
        raise TypeError(
            "Give the cases as a list, or as the path of a file. template= is for a file."
        )
    else:
        cases = [_case_from_item(n, item) for n, item in enumerate(islice(given, limit), 1)]
    if not cases:
        raise ValueError("There are no cases. Give at least one.")
    return _number_repeats(cases)


def _number_repeats(cases: list[Case]) -> list[Case]:
    """Return the cases with distinct identities, and with the repeats of each prompt counted."""
    identities: Counter[str] = Counter()
    prompts: Counter[str] = Counter()
    numbered = []
    for case in cases:
        prompt = dumps(case.prompt)
        identity = f"{case.identity}-{identities[case.identity]}"
        numbered.append(case._replace(identity=identity, repeat=prompts[prompt]))
        identities[case.identity] += 1
        prompts[prompt] += 1
    return numbered


def case_from_row(
    row: InputRow, file: InputFile, has_ids: bool, columns: Sequence[str] = (), **more_options: str
) -> Case:
    """Return the case for a row of the file. A row with a problem is an error."""
    if row.problem:
        raise ValueError(f"{file.path}: {row.problem} Fix or delete it: every case must count.")
    context = row.context
    options: Json = {name: displayed_value(context, name) for name in columns if name in context}
    options |= {"context": context, "metadata": {"id": row.id}}
    if row.sources:
        options["sources"] = row.sources
    if row.draft:
        options["draft"] = row.draft
    identity = digest(row.id if has_ids else dumps(sorted(context.items())))
    given_id = row.id if file.id_columns <= context.keys() else ""
    return Case(f"line {row.line}", row.prompt, options | more_options, identity, id=given_id)


def _case_from_item(number: int, item: Item | Case) -> Case:
    if isinstance(item, Case):
        return item
    options = dict(item) if isinstance(item, Mapping) else {"prompt": item}
    prompt = options.pop("prompt", "")
    identity = digest(dumps([prompt, options.get("draft")]))
    metadata = options.get("metadata")
    given_id = metadata.get("id") if isinstance(metadata, Mapping) else None
    return Case(
        f"case {number}", prompt, options, identity, id="" if given_id is None else str(given_id)
    )


def require_reflection(agent: object, caller: str) -> None:
    """Raise unless this is an agent that reflects. `caller` names the function in the message."""
    if not isinstance(agent, Agent):
        raise TypeError(f"{caller} takes an Agent, not {agent!r:.80}.")
    if agent.reflection is None:
        raise ValueError(f"{caller} needs an agent that reflects. Give it reflection=.")


def validate_cases(agent: Agent, cases: Iterable[Case]) -> None:
    """Raise if the agent cannot start some case, so that a mistake in the last wastes no calls."""
    for case in cases:
        try:
            prepare(agent, case.prompt, case.options)
        except (TypeError, ValueError) as error:
            raise type(error)(f"In {case.name}: {error}") from None


def progress_bar(total: int, is_shown: bool | None) -> "tqdm[Any]":
    """Return a progress bar over cases. If `is_shown` is `None`, it appears only on a terminal."""
    is_hidden = None if is_shown is None else not is_shown
    seconds_between_updates = 0.2 if sys.stderr.isatty() else 30
    return tqdm(total=total, unit="case", mininterval=seconds_between_updates, disable=is_hidden)
