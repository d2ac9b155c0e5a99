"""From a batch's trace back to its row."""

import os
import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ..._trace.trace import Trace
from ..._user.cells import Context
from .progress import RUN_ID, loaded


class RowFinder(ExitStack):
    """Finds the row that a batch's trace is about, in the ledger of that batch."""

    def __init__(self, output: Path | None = None) -> None:
        super().__init__()
        self._output = output
        self._ledgers: dict[Path, sqlite3.Connection] = {}

    def of(self, trace: Path) -> Context | None:
        """A revision is about the row of the run that it revises, if that trace is beside it."""
        seen = set()
        while not RUN_ID.match(trace.name) and trace.is_file() and trace not in seen:
            seen.add(trace)
            if parent := Trace.load(trace).parent:
                trace = trace.parent / Path(f"{parent}.jsonl").name
        found = self._row(trace, self._output)
        return loaded(found[0]).context if found else None

    def is_superseded(self, trace: Path) -> bool:
        """It is of an abandoned go at the batch beside it, or of a row that has since changed."""
        with suppress(ValueError):  # a batch that is running cannot be asked
            return trace.parent.suffix == ".traces" and self._row(trace, None) == ()
        return False

    def _row(self, trace: Path, output: Path | None) -> tuple[str] | tuple[()] | None:
        beside = output or os.path.abspath(trace.parent).removesuffix(".traces")
        path = Path(f"{beside}.progress")
        if not ((named := RUN_ID.match(trace.name)) and path.is_file()):
            return None
        query = "SELECT row FROM rows, batch WHERE batch.id = ? AND rows.rowid = ? AND position"
        try:
            if path not in self._ledgers:
                self._ledgers[path] = self.enter_context(closing(sqlite3.connect(path, timeout=0)))
            return self._ledgers[path].execute(query, (named[1], int(named[2]))).fetchone() or ()
        except sqlite3.DatabaseError as error:
            raise ValueError(
                f"{path} cannot be read ({error}). If its batch is running, wait."
            ) from None
