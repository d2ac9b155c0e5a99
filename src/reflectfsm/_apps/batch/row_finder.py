"""Finds the input row that one of a batch's traces is about."""

import os
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from ... import Trace
from ..._kit import Context
from .schema import RUN_ID, decode_input_row

_FIND_ROW = "SELECT row FROM rows, batch WHERE batch.id = ? AND rows.rowid = ? AND position"


class RowFinder(ExitStack):
    """Looks traces up in their batch's progress file. Leaving its block closes those files.

    Args:
        output: The batch's output. By default, it is the file that a trace's folder is named after.
    """

    def __init__(self, output: Path | None = None) -> None:
        super().__init__()
        self._output = output
        self._connections: dict[Path, sqlite3.Connection] = {}

    def of(self, trace: Path) -> Context | None:
        """Return the cells of the trace's row, or `None` if it is not about a row of today's input.

        A revision is about the row of the run that it revises, if that trace is in the same folder.
        """
        visited = set()
        while not RUN_ID.match(trace.name) and trace.is_file() and trace not in visited:
            visited.add(trace)
            parent = Trace.load(trace).parent
            if parent:
                trace = trace.parent / Path(f"{parent}.jsonl").name
        progress = _progress_path(trace, self._output)
        row = self._stored_text(progress, trace) if progress else None
        return decode_input_row(row).context if row else None

    def is_superseded(self, trace: Path) -> bool:
        """Return whether the trace's batch has started over, or its row has changed since."""
        progress = _progress_path(trace, None) if trace.parent.suffix == ".traces" else None
        try:
            return progress is not None and self._stored_text(progress, trace) is None
        except ValueError:  # A batch that is running cannot be asked.
            return False

    def _stored_text(self, progress: Path, trace: Path) -> str | None:
        run_id = RUN_ID.match(trace.name)
        assert run_id is not None
        try:
            if progress not in self._connections:
                connection = sqlite3.connect(progress, timeout=0)
                self._connections[progress] = self.enter_context(closing(connection))
            cursor = self._connections[progress].execute(_FIND_ROW, (run_id[1], int(run_id[2])))
            found = cursor.fetchone()
        except sqlite3.DatabaseError as error:
            raise ValueError(
                f"{progress} cannot be read ({error}). If its batch is running, wait."
            ) from None
        return found[0] if found else None


def _progress_path(trace: Path, output: Path | None) -> Path | None:
    """Return the progress file to look in, if the trace is a batch's and that file exists."""
    name = output or os.path.abspath(trace.parent).removesuffix(".traces")
    path = Path(f"{name}.progress")
    return path if RUN_ID.match(trace.name) and path.is_file() else None
