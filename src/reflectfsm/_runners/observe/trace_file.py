"""Writes a run's trace file as the run goes, and keeps two processes from continuing one run.

`resume` takes the file's lock before it reads the file, replaces the file, and keeps the lock until
its run has ended. A run that was never resumed holds no lock. Before a tool with side effects runs,
it first writes the call's start, and then makes sure that nobody holds the lock and that the file
is still its own. So a call runs only if its start is in the file that every later `resume` reads.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from ..._machine.run import Run
from ..._machine.values import Fault
from ..._support.files import write_private
from ..._trace.lines import Writer
from ..._trace.trace import Step, Trace, as_data, file_lines
from . import log
from .watchers import Watcher

_TAKEN_OVER = "another process has resumed this run, or has changed the file"


def _lock_path(trace: Path) -> Path:
    trace = trace.resolve()
    return trace.with_name(f".{trace.name}.lock")


@contextmanager
def locked(trace: Path, timeout: float = 0) -> Iterator[None]:
    """Hold the lock of a trace file, which the system releases if this process dies.

    Raises:
        TimeoutError: Somebody else still holds it after `timeout` seconds.
    """
    from filelock import FileLock  # Few runs need it.

    path = _lock_path(trace)
    with FileLock(path, timeout=timeout, thread_local=False):
        try:
            yield
        finally:
            with suppress(OSError):  # `filelock` notices if the file that it waited for is gone.
                path.unlink()


class FileWatcher(Watcher):
    """Appends each step to the trace file, which is open only during a write."""

    def __init__(self, path: Path, holds_lock: bool = False) -> None:
        self._path = path
        self._holds_lock = holds_lock
        self._writer = Writer()
        self._problem = ""
        self._inode = 0
        self._size = 0
        self._is_folder_synced = False

    def begin(self, trace: Trace, run: Run) -> None:
        self.trace = trace
        text = "".join(file_lines(trace, self._writer))
        with self._logging_errors():
            try:
                with self._open(os.O_CREAT | os.O_EXCL) as file:
                    file.write(text.encode())
            except (FileNotFoundError, FileExistsError):
                # The folder is new, or the run is resumed. Replacing the whole file also drops
                # a last line that was only partly written.
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_private(self._path, text)
            status = self._path.stat()
            self._inode = status.st_ino
            self._size = status.st_size

    def step(self, step: Step, run: Run) -> None:
        if self._problem:  # A trace with a gap would be worse than a short one.
            return
        with self._logging_errors(), self._open(os.O_APPEND) as file:
            if run.spec.tools:
                self._require_own(file)
            self._size += file.write(self._writer.line(as_data(step)).encode())

    def commit(self, has_side_effects: bool) -> Fault | None:
        """Return why a tool call must not run, or `None` if its start is safely in the file."""
        if has_side_effects and not self._problem:
            with self._logging_errors():
                self._sync()
        if not self._problem:
            return None
        return Fault(
            "input",
            f"A tool call did not run, because its start cannot be recorded in {self._path}: "
            f"{self._problem}. Make sure that the folder is writable and has space, and that only "
            "one process works on the run.",
            "trace_not_saved",
        )

    def _sync(self) -> None:
        may_be_held = not self._holds_lock and _lock_path(self._path).exists()
        lock = locked(self._path) if may_be_held else nullcontext()
        try:
            with lock, self._open(os.O_APPEND) as file:
                self._require_own(file)
                os.fsync(file.fileno())
        except TimeoutError:
            raise OSError(errno.EBUSY, _TAKEN_OVER) from None
        if not self._is_folder_synced:  # After a power cut, the file must still have its name.
            self._is_folder_synced = True
            with suppress(OSError):  # Windows cannot open a folder.
                folder = os.open(self._path.parent, os.O_RDONLY)
                try:
                    os.fsync(folder)
                finally:
                    os.close(folder)

    def _require_own(self, file: BinaryIO) -> None:
        status = os.fstat(file.fileno())
        if (status.st_ino, status.st_size) != (self._inode, self._size):
            raise OSError(errno.EBUSY, _TAKEN_OVER)

    def _open(self, flags: int) -> BinaryIO:
        return open(os.open(self._path, os.O_WRONLY | flags, 0o600), "wb")

    @contextmanager
    def _logging_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._problem = error.strerror or type(error).__name__
            fields = {"path": str(self._path), "error": error.strerror}
            log.warning("reflection.trace_not_saved", self.trace, **fields)
