"""Writes a file in one move, so that a failure leaves the old one whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_write(path: StrPath, *, private: bool = False) -> Iterator[TextIO]:
    """A UTF-8 file that takes the place of `path` when the block ends well.

    Who could read the old one can read the new one, and nobody else; with `private`, its owner.
    """
    if Path(path).exists() and not Path(path).is_file():  # such as /dev/stdout: never replace it
        with _text_file(path) as file:
            yield file
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}")
    mode = 0o600 if private or target.exists() else 0o666
    try:
        with _text_file(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)) as file:
            if target.exists() and not private:
                _copy_access(target, draft)
            yield file
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        if draft.exists():
            draft.unlink()


def _copy_access(old: Path, new: Path) -> None:
    status = old.stat()
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError, AttributeError):  # only root gives a file away, and not on Windows
            os.chown(new, owner, group)
    shutil.copystat(old, new)
    if new.stat().st_gid != status.st_gid:  # another group must not inherit the old one's rights
        new.chmod(status.st_mode & 0o707)


def write_private(path: StrPath, text: str) -> None:
    with atomic_write(path, private=True) as file:
        file.write(text)


def has_content(path: StrPath) -> bool:
    return Path(path).is_file() and Path(path).stat().st_size > 0


def _text_file(file: StrPath | int) -> TextIO:
    return open(file, "w", encoding="utf-8", errors="backslashreplace", newline="")
