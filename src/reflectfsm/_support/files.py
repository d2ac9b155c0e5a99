"""Writes a file in one move, so that a failure leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TextIO

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: StrPath, *, mode: int = 0o666) -> Iterator[TextIO]:
    """A UTF-8 file that takes the place of `path` when the block ends well."""
    if Path(path).exists() and not Path(path).is_file():  # such as /dev/stdout: never replace it
        with text_file(path) as file:
            yield file
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        with text_file(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)) as file:
            yield file
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        if draft.exists():
            draft.unlink()


def write_private(path: StrPath, text: str) -> None:
    with replacing(path, mode=0o600) as file:
        file.write(text)


def text_file(file: StrPath | int, mode: Literal["w", "a"] = "w") -> TextIO:
    return open(file, mode, encoding="utf-8", errors="backslashreplace", newline="")
