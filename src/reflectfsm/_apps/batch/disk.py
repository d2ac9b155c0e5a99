"""Turns the errors of a full disk into one message that names the cause and the fix."""

import errno
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_CAUSES = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk is full for this user, whose quota is used up",
    errno.EFBIG: "the disk is full, or a limit on the size of files is reached",
}


def full_disk_cause(error: BaseException) -> str | None:
    """Return the cause in words if the error is a write that found no room, and else `None`."""
    if isinstance(error, OSError):
        return _CAUSES.get(error.errno or 0)
    name = getattr(error, "sqlite_errorname", "")
    if name == "SQLITE_FULL":
        return _CAUSES[errno.ENOSPC]
    if name.startswith("SQLITE_IOERR") and "READ" not in name:  # SQLite hides the system's error.
        return "the disk is full or failing, or a quota or a limit on the size of files is reached"
    return None


@contextmanager
def explaining_full_disk(output: Path) -> Iterator[None]:
    """Raise a `ValueError` with advice if the disk fills up while the block writes `output`."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = full_disk_cause(error)
        if not cause:
            raise
        name = getattr(error, "filename", None) or f"{output} or its progress file"
        temporary = tempfile.tempdir or "the temporary folder"
        raise ValueError(
            f"{name} cannot be written: {cause}. Free some space in "
            f"{os.path.abspath(output.parent)} and in {temporary}, and run the same command again. "
            "It continues from the answers that were saved."
        ) from None
