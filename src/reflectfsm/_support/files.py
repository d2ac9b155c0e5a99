"""Writes files atomically, so that a failure leaves the old file intact."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_write(path: StrPath, *, private: bool = False) -> Iterator[TextIO]:
    """Yield a UTF-8 file that replaces `path` if the block ends without an error.

    The new file gets the owner and permissions of the old one. With `private`, only its owner can
    read it.
    """
    if Path(path).exists() and not Path(path).is_file():
        # A device or a pipe, such as /dev/stdout, must never be replaced.
        with _text_file(path) as file:
            yield file
        return
    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}")
    mode = 0o600 if private or target.exists() else 0o666
    try:
        with _text_file(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)) as file:
            if target.exists() and not private:
                _copy_access(target, temporary)
            yield file
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        if temporary.exists():
            temporary.unlink()


def _copy_access(old: Path, new: Path) -> None:
    status = old.stat()
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        # Only root may change a file's owner, and Windows has no `chown`.
        with suppress(OSError, AttributeError):
            os.chown(new, owner, group)
    shutil.copystat(old, new)
    if new.stat().st_gid != status.st_gid:  # Another group must not get the old group's rights.
        new.chmod(status.st_mode & 0o707)


def write_private(path: StrPath, text: str) -> None:
    """Write a file atomically, so that only its owner can read it."""
    with atomic_write(path, private=True) as file:
        file.write(text)


def has_content(path: StrPath) -> bool:
    """Return whether the path is a regular file that is not empty."""
    return Path(path).is_file() and Path(path).stat().st_size > 0


def _text_file(file: StrPath | int) -> TextIO:
    return open(file, "w", encoding="utf-8", errors="backslashreplace", newline="")
