"""The calls with side effects that a run and its follow-ups have made, which they all consult.

A run and everything that follows it up, such as two revisions of it, are a *family*. Each has its
own trace, and any of them can be continued at any time, so no single trace knows what has been
done. Before a tool with side effects runs, the run therefore enters the call in the family's
ledger, and then reads what the others have entered. `tool_rounds.py` decides what follows.

A ledger is a hidden file beside the traces, or else is kept in the memory of this process. Most
runs are never followed up, and need no such file: the first run's own trace serves as its entries.
"""

import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar
from urllib.parse import quote

from .._machine import tool_rounds
from .._machine.events import CallEnded, Failed
from .._machine.run import CallResult, Run
from .._machine.values import Fault, ToolCall
from .._support.errors import TraceError
from .._support.files import atomic_write
from .._support.plain import dumps, restore
from .._support.types import evolve
from .._trace.recall import recall
from .._trace.trace import Step, Trace
from .observe.trace_file import locked
from .observe.watchers import Watcher

_LOCK_SECONDS = 10
_MAX_FAMILIES_WITH_RESULTS = 256


@dataclass(frozen=True)
class _Entry:
    """A call of one run. A later entry for the same call replaces it."""

    run_id: str
    result: CallResult


class _InMemory:
    """The ledger of runs without a trace file. Of old families, only the tools' names are kept."""

    _lock = threading.RLock()
    _recent: ClassVar[dict[str, list[_Entry]]] = {}
    _old: ClassVar[dict[str, list[_Entry]]] = {}

    def __init__(self, family: str) -> None:
        self._family = family

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._lock:
            yield

    def read(self, run_id: str) -> list[_Entry]:
        with self._lock:
            return [*self._old.get(self._family, ()), *self._recent.get(self._family, ())]

    def add(self, entry: _Entry) -> None:
        self._recent.setdefault(self._family, []).append(entry)
        if len(self._recent) > _MAX_FAMILIES_WITH_RESULTS:
            oldest = next(iter(self._recent))
            entries = _standing([*self._old.get(oldest, ()), *self._recent.pop(oldest)])
            self._old[oldest] = list(map(_without_texts, entries))


def _without_texts(entry: _Entry) -> _Entry:
    call = evolve(entry.result.call, arguments="{}")
    return _Entry(entry.run_id, tool_rounds.unknown_result(call))


class _InFolder:
    """The ledger of runs whose traces are in one folder."""

    def __init__(self, family: str, folder: Path) -> None:
        name = quote(family, safe="")
        self._family = family
        self._path = folder / f".{name}.calls"
        self.first_trace = folder / f"{name}.jsonl"

    @contextmanager
    def locked(self) -> Iterator[None]:
        with locked(self._path, _LOCK_SECONDS):
            yield

    def read(self, run_id: str) -> list[_Entry]:
        """Return the entries in the file, after those of the first run unless that is `run_id`."""
        entries = []
        if run_id != self._family and self.first_trace.exists():
            first = recall(Trace.load(self.first_trace))
            entries = [_Entry(self._family, result) for result in tool_rounds.side_effects(first)]
        if not self._path.exists():
            return entries
        try:
            lines = self._path.read_bytes().splitlines()
            return entries + [restore(_Entry, json.loads(line)) for line in lines]
        except (OSError, ValueError):
            raise TraceError(
                f"Cannot read {self._path}, which lists the tool calls of run {self._family} and "
                "its revisions. Restore the file. If you delete it, a call may be repeated."
            ) from None

    def add(self, entry: _Entry) -> None:
        earlier = self._path.read_text(encoding="ascii") if self._path.exists() else ""
        with atomic_write(self._path, private=True) as file:
            file.write(f"{earlier}{dumps(entry)}\n")
            file.flush()
            os.fsync(file.fileno())


def _standing(entries: Iterable[_Entry]) -> list[_Entry]:
    """Return the latest entry of each call that has succeeded, or may have."""
    latest = {(entry.run_id, entry.result.call.id): entry for entry in entries}
    return [entry for entry in latest.values() if tool_rounds.may_have_acted(entry.result)]


class Ledger(Watcher):
    """One run's access to the ledger of its family. As a watcher, it enters each call's result.

    Args:
        trace: The run's trace.
        path: The file of that trace, or `None` if it has none.
        earlier_paths: The same for the run that it follows up, whose folder may be another.
    """

    def __init__(
        self, trace: Trace, path: Path | None, earlier_paths: Iterable[Path | None] = ()
    ) -> None:
        self._run_id = trace.run_id
        self._claimed: set[str] = set()
        self._stores: list[_InMemory | _InFolder] = []
        self._written: list[_InMemory | _InFolder] = []
        own_folder = _folder_of(path)
        folders = {own_folder, *map(_folder_of, earlier_paths)}
        for folder in sorted(folders, key=str):  # Everybody takes the locks in the same order.
            store = _InFolder(trace.family, folder) if folder else _InMemory(trace.family)
            self._stores.append(store)
            if isinstance(store, _InMemory):
                # Nobody can follow up a new run without a file before it has returned its result.
                needs_entries = bool(trace.parent or trace.steps)
            elif folder and folder != own_folder:
                needs_entries = os.access(folder, os.W_OK)  # An archive may be read-only.
            else:
                needs_entries = path is not None and (
                    trace.parent is not None or path.resolve() != store.first_trace
                )
            if needs_entries:
                self._written.append(store)

    def of_others(self) -> tuple[CallResult, ...]:
        """Return the calls of the family's other runs that have succeeded, or may have."""
        entries = _standing(entry for store in self._stores for entry in store.read(self._run_id))
        return tuple(entry.result for entry in entries if entry.run_id != self._run_id)

    def claim(self, call: ToolCall) -> CallEnded | Failed | None:
        """Enter a call that is about to run, or return the event that keeps it from running."""
        try:
            with self._locked():
                # The entry comes first, because the first run reads the ledger without its lock.
                self._add(tool_rounds.unknown_result(call))
                try:
                    refusal = tool_rounds.refusal_of_repeat(call, self.of_others())
                except TraceError:
                    self._add(tool_rounds.refusal(call, ()))
                    raise
                if refusal:
                    self._add(tool_rounds.refusal(call, ()))
                else:
                    self._claimed.add(call.id)
                return refusal
        except (OSError, ValueError) as error:
            message = (
                "A tool call did not run, because it cannot be compared with the calls of related "
                f"runs. Make sure that the folder of the traces is writable and has space. {error}"
            )
            return Failed(Fault("input", message, "trace_not_saved"), begun=False)

    def step(self, step: Step, run: Run) -> None:
        if not (self._written and isinstance(step.event, CallEnded)):
            return
        for result in step.results:
            # A call that did not run here may have run in a process that took this run over.
            is_news = result.call.id in self._claimed or tool_rounds.may_have_acted(result)
            if is_news and not run.spec.rules_of(result.call.name).read_only:
                # If this fails, the call's outcome stays unknown, and it is not repeated either.
                with suppress(OSError, ValueError), self._locked():
                    self._add(result)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with ExitStack() as locks:
            for store in self._written:
                locks.enter_context(store.locked())
            yield

    def _add(self, result: CallResult) -> None:
        for store in self._written:
            store.add(_Entry(self._run_id, result))


def _folder_of(path: Path | None) -> Path | None:
    return path.resolve().parent if path else None
