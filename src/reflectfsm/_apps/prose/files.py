"""Finding prose files, and writing one back as it was saved."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..._support.encoding import decoded
from ..._support.files import atomic_write
from .document import Document, Kind

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

STDIN = Path("-")

_KINDS: dict[str, Kind] = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".mdx": "mdx",
    ".txt": "text",
}
_NOT_OURS = ("node_modules", "venv", "site-packages", "__pycache__")
_LICENCE = re.compile(r"(?i)(.*[_.-])?((un)?licen[cs]es?|copying|copyright|notices?|ofl)([_.-].*)?")
_LIST = re.compile(r"(?i)(.*requirements.*|constraints.*|pins|cmake\w+|robots|runtime|llms.*)\.txt")
_GENERATED = re.compile(
    r"(?im)^\W*(?:<!--|\{/\*|#|\[//\]).*(?:@generated|do not (?:edit|modify))"
    r"|\bthis (?:file|page) (?:is|was) (?:auto(?:matically)?[- ]?)generated"
)


def found(
    paths: Sequence[Path], excluded: Sequence[str], on_error: Callable[[OSError], None]
) -> list[Path]:
    """Each file once. What is named itself is taken, even if it is hidden or git ignores it."""

    def is_wanted(path: Path) -> bool:
        near = Path(os.path.relpath(path))
        own = [part for part in (near, *near.parents) if part.name not in ("", "..")]
        names = {name for part in own for name in (part.name, part.as_posix())}
        globs = (Path(os.path.relpath(glob)).as_posix() for glob in excluded if glob)
        return not any(fnmatch(name, glob) for glob in globs for name in names)

    def within(top: Path) -> Iterator[Path]:
        for folder, folders, files in os.walk(top, onerror=on_error):
            inner = (Path(folder, n) for n in folders if n[0] != "." and n not in _NOT_OURS)
            folders[:] = sorted(p.name for p in inner if is_wanted(p) and not is_ignored(p, top))
            prose = (Path(folder, name) for name in sorted(files))
            for path in (path for path in prose if path.suffix.lower() in _KINDS):
                if not is_ignored(path, top) and not _leads_out(path, top):
                    yield path

    is_ignored, files = _IgnoreRules(), dict[str, Path]()
    for path in paths:
        for file in filter(is_wanted, within(path) if path.is_dir() else [path]):
            files.setdefault(os.path.realpath(file), file)
    return list(files.values())


def _leads_out(path: Path, folder: Path) -> bool:
    if not (path.is_symlink() and path.exists()):
        return False
    target = path.resolve()
    return not target.is_relative_to(folder.resolve()) or target.suffix.lower() not in _KINDS


class _IgnoreRules:
    """Each `.gitignore` from a file up to its repository's top. The nearest that has a say wins."""

    def __init__(self) -> None:
        self._rules_in = cache(_gitignore_in)

    def __call__(self, path: Path, top: Path) -> bool:
        """Where `top` is ignored and was asked for all the same, only the rules within it count."""
        path, top = Path(os.path.abspath(path)), Path(os.path.abspath(top))
        for folder in path.parents:
            rules, is_above = self._rules_in(folder), not folder.is_relative_to(top)
            if is_above and rules.match_file(f"{top.relative_to(folder).as_posix()}/"):
                return False
            name = path.relative_to(folder).as_posix() + ("/" if path.is_dir() else "")
            if (is_ignored := rules.check_file(name).include) is not None:
                return is_ignored
            if (folder / ".git").exists():
                break
        return False


def _gitignore_in(folder: Path) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    files = (folder / ".git" / "info" / "exclude", folder / ".gitignore")
    texts = (file.read_text("utf-8-sig", "replace") for file in files if file.is_file())
    return GitIgnoreSpec.from_lines("\n".join(texts).splitlines())


class File:
    def __init__(self, path: Path, encoding: str | None) -> None:
        kind = "markdown" if path == STDIN else _KINDS.get(path.suffix.lower())
        if path != STDIN and not (stat.S_ISREG(path.stat().st_mode) and kind):
            raise ValueError(f"{path} is no prose. Give .md, .mdx and .txt files, or folders.")
        self.path = path
        self._data = sys.stdin.buffer.read() if path == STDIN else path.read_bytes()
        text, self.encoding = decoded(self._data, path, encoding)
        self.document = Document(text, kind or "text")

    @property
    def reason_to_skip(self) -> str:
        """A hook names each file that has changed, so these are skipped even when named."""
        path, text = self.path, self.document.text
        if _leads_out(path, path.parent) and _leads_out(path, Path()):
            return "a link to somewhere else"
        if _LICENCE.fullmatch(path.stem) or path.parent.name.lower() in ("licenses", "licences"):
            return "a licence"
        if _GENERATED.search(text[:1000]):
            return "generated"
        lines = [line for line in text.splitlines() if line.strip() and line[0] != "#"]
        is_terse = len(lines) > 2 and sum(len(line.split()) < 2 for line in lines) > 0.8 * len(
            lines
        )
        is_listed = _LIST.fullmatch(path.name) or path.parent.name == "requirements"
        return "a list" if self.document.kind == "text" and (is_listed or is_terse) else ""

    def write(self, text: str) -> None:
        """In one move, and only over the bytes that were read."""
        if self.document.text.encode(self.encoding) != self._data:
            raise ValueError(f"{self.path} cannot be written back byte for byte. Save it as UTF-8.")
        if not os.access(self.path, os.W_OK):
            raise ValueError(f"{self.path} is read-only, and is left alone.")
        with atomic_write(self.path) as file:
            file.buffer.write(text.encode(self.encoding))
            if self.path.read_bytes() != self._data:
                raise ValueError(f"{self.path} changed meanwhile, and is left alone. Run it again.")
