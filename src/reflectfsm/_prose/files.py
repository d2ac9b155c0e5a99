"""Finding prose files, and writing one back as it was saved."""

import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from .._support.encoding import decoded
from .._support.files import replacing
from .document import Document

_SUFFIXES = (".md", ".markdown", ".txt")
_LISTS = re.compile(r"(?i)(.*requirements.*|constraints.*|pins|cmakelists|robots)\.txt")
_NOT_OURS = ("node_modules", "venv", "site-packages", "__pycache__")


def found(
    paths: Sequence[Path], excluded: Sequence[str], on_error: Callable[[OSError], None]
) -> list[Path]:
    """Each file once. What is named itself is taken, even if it is hidden."""

    def is_wanted(path: Path) -> bool:
        near = Path(os.path.relpath(path))
        own = [part for part in (near, *near.parents) if part.name not in ("", "..")]
        names = {name for part in own for name in (part.name, part.as_posix())}
        globs = (Path(os.path.relpath(glob)).as_posix() for glob in excluded if glob)
        return not any(fnmatch(name, glob) for glob in globs for name in names)

    def within(top: Path) -> Iterator[Path]:
        for folder, folders, files in os.walk(top, onerror=on_error):
            own = (name for name in folders if name[0] != "." and name not in _NOT_OURS)
            folders[:] = sorted(name for name in own if is_wanted(Path(folder, name)))
            prose = (
                name
                for name in files
                if name.lower().endswith(_SUFFIXES) and not _LISTS.match(name)
            )
            yield from (Path(folder, name) for name in sorted(prose))

    files: dict[str, Path] = {}
    for path in paths:
        for file in filter(is_wanted, within(path) if path.is_dir() else [path]):
            files.setdefault(os.path.realpath(file), file)
    return list(files.values())


class File:
    def __init__(self, path: Path, encoding: str | None) -> None:
        if not stat.S_ISREG(path.stat().st_mode) or path.suffix.lower() not in _SUFFIXES:
            raise ValueError(f"{path} is no prose. Give .md and .txt files, or folders.")
        self.path, self._data = path, path.read_bytes()
        text, self.encoding = decoded(self._data, path, encoding)
        self.document = Document(text, is_markdown=path.suffix.lower() != ".txt")

    def write(self, text: str) -> None:
        """In one move, and only over the bytes that were read."""
        if self.document.text.encode(self.encoding) != self._data:
            raise ValueError(f"{self.path} cannot be written back byte for byte. Save it as UTF-8.")
        if not os.access(self.path, os.W_OK):
            raise ValueError(f"{self.path} is read-only, and is left alone.")
        with replacing(self.path) as file:
            file.buffer.write(text.encode(self.encoding))
            if self.path.read_bytes() != self._data:
                raise ValueError(f"{self.path} changed meanwhile, and is left alone. Run it again.")
