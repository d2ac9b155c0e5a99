"""Finds prose files, reads them, and writes them back in their own encoding."""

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
from .document import Document, Syntax

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

STDIN = Path("-")

_SYNTAX_BY_SUFFIX: dict[str, Syntax] = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".mdx": "mdx",
    ".txt": "text",
}
_THIRD_PARTY_FOLDERS = ("node_modules", "venv", "site-packages", "__pycache__")
# The name of a licence without its suffix, such as `LICENSE`, `COPYING` or `third-party-notices`.
_LICENCE_NAME = re.compile(
    r"(?i)(.*[_.-])?((un)?licen[cs]es?|copying|copyright|notices?|ofl)([_.-].*)?"
)
# A .txt file that a program reads, such as `requirements.txt` or `robots.txt`.
_LIST_NAME = re.compile(
    r"(?i)(.*requirements.*|constraints.*|pins|cmake\w+|robots|runtime|llms.*)\.txt"
)
# A comment such as `<!-- DO NOT EDIT -->`, or a sentence such as "This file was generated".
_GENERATED_NOTICE = re.compile(
    r"(?im)^\W*(?:<!--|\{/\*|#|\[//\]).*(?:@generated|do not (?:edit|modify))"
    r"|\bthis (?:file|page) (?:is|was) (?:auto(?:matically)?[- ]?)generated"
)


def find_files(
    paths: Sequence[Path], excluded: Sequence[str], on_error: Callable[[OSError], None]
) -> list[Path]:
    """Return each prose file once.

    Args:
        paths: Files, and folders to search. A path that is named here is used even if it is hidden
            or git ignores it.
        excluded: Glob patterns for the names or paths to leave out.
        on_error: Called for each folder that cannot be read.
    """
    globs = [Path(os.path.relpath(glob)).as_posix() for glob in excluded if glob]
    gitignore = _GitIgnore()

    def search(top: Path) -> Iterator[Path]:
        for folder, subfolders, names in os.walk(top, onerror=on_error):
            # os.walk enters only the subfolders that remain in this list.
            subfolders[:] = sorted(
                name for name in subfolders if should_enter(Path(folder, name), top)
            )
            for name in sorted(names):
                path = Path(folder, name)
                is_prose = path.suffix.lower() in _SYNTAX_BY_SUFFIX
                if is_prose and not gitignore.ignores(path, top) and not _links_outside(path, top):
                    yield path

    def should_enter(folder: Path, top: Path) -> bool:
        if folder.name.startswith(".") or folder.name in _THIRD_PARTY_FOLDERS:
            return False
        return not _is_excluded(folder, globs) and not gitignore.ignores(folder, top)

    by_real_path: dict[str, Path] = {}
    for path in paths:
        candidates = search(path) if path.is_dir() else [path]
        for file in candidates:
            if not _is_excluded(file, globs):
                by_real_path.setdefault(os.path.realpath(file), file)
    return list(by_real_path.values())


def _is_excluded(path: Path, globs: Sequence[str]) -> bool:
    """Return whether a glob matches the name or relative path of this path or of a parent."""
    relative = Path(os.path.relpath(path))
    names: set[str] = set()
    for part in (relative, *relative.parents):
        if part.name not in ("", ".."):
            names.update((part.name, part.as_posix()))
    return any(fnmatch(name, glob) for glob in globs for name in names)


def _links_outside(path: Path, folder: Path) -> bool:
    """Return whether the path is a symbolic link to anything but a prose file in the folder."""
    if not (path.is_symlink() and path.exists()):
        return False
    target = path.resolve()
    is_prose = target.suffix.lower() in _SYNTAX_BY_SUFFIX
    return not (is_prose and target.is_relative_to(folder.resolve()))


class _GitIgnore:
    """The `.gitignore` files from a path up to the top of its repository, each read once."""

    def __init__(self) -> None:
        self._rules_in = cache(_read_gitignore)

    def ignores(self, path: Path, top: Path) -> bool:
        """Return whether git ignores the path. The nearest matching rule decides.

        `top` is the folder that the user named. If git ignores that folder itself, only the rules
        within it apply.
        """
        path = Path(os.path.abspath(path))
        top = Path(os.path.abspath(top))
        for folder in path.parents:
            rules = self._rules_in(folder)
            is_above_top = not folder.is_relative_to(top)
            if is_above_top and rules.match_file(f"{top.relative_to(folder).as_posix()}/"):
                return False
            name = path.relative_to(folder).as_posix()
            if path.is_dir():
                name += "/"
            is_ignored = rules.check_file(name).include
            if is_ignored is not None:
                return is_ignored
            if (folder / ".git").exists():
                break
        return False


def _read_gitignore(folder: Path) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    files = (folder / ".git" / "info" / "exclude", folder / ".gitignore")
    texts = (file.read_text("utf-8-sig", "replace") for file in files if file.is_file())
    return GitIgnoreSpec.from_lines("\n".join(texts).splitlines())


class ProseFile:
    """A file that has been read and parsed.

    Args:
        path: The file, or `STDIN`.
        encoding: Its encoding, or `None` to detect it.
    """

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        syntax: Syntax
        if path == STDIN:
            syntax = "markdown"
            self._data = sys.stdin.buffer.read()
        elif stat.S_ISREG(path.stat().st_mode) and path.suffix.lower() in _SYNTAX_BY_SUFFIX:
            syntax = _SYNTAX_BY_SUFFIX[path.suffix.lower()]
            self._data = path.read_bytes()
        else:
            raise ValueError(
                f"{path} is not a prose file. Give .md, .mdx and .txt files, or folders."
            )
        text, self.encoding = decoded(self._data, path, encoding)
        self.document = Document(text, syntax)

    def reason_to_skip(self) -> str | None:
        """Return what the file is if it should be skipped, such as "a licence".

        A pre-commit hook names every changed file, so these files are skipped even when named.
        """
        path = self.path
        if _links_outside(path, path.parent) and _links_outside(path, Path()):
            return "a link to somewhere else"
        if _LICENCE_NAME.fullmatch(path.stem) or path.parent.name.lower() in (
            "licenses",
            "licences",
        ):
            return "a licence"
        if _GENERATED_NOTICE.search(self.document.text[:1000]):
            return "generated"
        if self.document.syntax == "text" and self._is_list():
            return "a list"
        return None

    def _is_list(self) -> bool:
        """Return whether the file is named like a list, or has one word on most of its lines."""
        if _LIST_NAME.fullmatch(self.path.name) or self.path.parent.name == "requirements":
            return True
        lines = [
            line
            for line in self.document.text.splitlines()
            if line.strip() and not line.startswith("#")
        ]
        one_word_lines = [line for line in lines if len(line.split()) < 2]
        return len(lines) > 2 and len(one_word_lines) > 0.8 * len(lines)

    def write(self, text: str) -> None:
        """Replace the file's content atomically, unless it has changed since it was read."""
        if self.document.text.encode(self.encoding) != self._data:
            raise ValueError(f"{self.path} cannot be written back byte for byte. Save it as UTF-8.")
        if not os.access(self.path, os.W_OK):
            raise ValueError(f"{self.path} is read-only, so it was not changed.")
        with atomic_write(self.path) as file:
            file.buffer.write(text.encode(self.encoding))
            if self.path.read_bytes() != self._data:
                raise ValueError(
                    f"{self.path} changed while it was being fixed, so it was not overwritten. "
                    "Run the command again."
                )
