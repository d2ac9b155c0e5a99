"""`command`."""

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._strategies.planning import MAX_FEEDBACK, clipped
from .._support import text as shown
from .._support.errors import Misuse
from .._support.files import StrPath
from .._support.keywords import require
from .._support.text import digest
from .._support.types import is_number
from .._user.check import Check, CheckResult
from ._sandbox.process import Sandbox, available_means
from ._test_summary import summary_in

_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_PRIVATE = shutil.ignore_patterns(".env", ".env.*", ".git", ".venv", "__pycache__")
_IMPORTED = "It was imported."
_RUNNERS = {"pytest", "py.test", "unittest"}
_NO_TEST_RAN = "No test ran to its end. The code must not exit, or run anything, as it is imported."


def command(
    argv: Sequence[StrPath],
    filename: str = "draft.txt",
    files: Sequence[StrPath] = (),
    timeout: float = 30,
    score: Callable[[str], float | None] | None = None,
    *,
    read: Sequence[StrPath] = (),
    env: Mapping[str, str] | None = None,
    confine: bool = True,
) -> Check:
    """The command exits with 0, in a scratch folder that holds the draft and copies of `files`.

    `{file}` in `argv` stands for `filename`. The output is the feedback, and `score(output)`, by
    default the share of tests that pass, ranks the draft. The program has no network, writes only
    in that folder, and reads only that, installed software and `read`, unless `confine` is false.
    It sees a few variables such as `PATH`, and `env`.
    """
    require("argv", argv, _are_paths(argv) and bool(argv), 'a list, such as ["pytest", "-q"]')
    require("filename", filename, _is_inside(filename), 'a relative name, such as "cart.py"')
    require("files", files, _are_paths(files), 'a list, such as ["test_cart.py"]')
    require("read", read, _are_paths(read), 'a list, such as ["data"]')
    require("timeout", timeout, is_number(timeout) and 0 < timeout < 1e6, "seconds above 0")
    require("score", score, score is None or callable(score), "a function of the output")
    require("confine", confine, isinstance(confine, bool), "True or False")
    if not (env is None or (isinstance(env, Mapping) and _are_texts([*env, *env.values()]))):
        raise Misuse('env must be a dict of texts, such as {"MODE": "test"}.')
    for path in (*files, *read):
        if not Path(path).exists():
            raise Misuse(
                f"command() cannot find {os.fspath(path)!r}. Give its path from {Path.cwd()}."
            )
    means = available_means() if confine else None
    if confine and means is None:
        raise Misuse(
            "command() cannot confine a program here. On Linux it needs Landlock and libseccomp, "
            "or bubblewrap. To run the model's code with your own rights, pass confine=False "
            "(--no-confine)."
        )
    sandbox = Sandbox(means, [os.path.abspath(path) for path in read], dict(env or {}))
    copies = {_place_of(file, filename): Path(file).resolve() for file in files}
    words = [os.fspath(word).replace("{file}", filename) for word in argv]
    line = shlex.join([Path(words[0]).name, *words[1:]])
    check = Check(
        _Command(words, filename, copies, timeout, score, sandbox),
        name=f"command({shown.clipped(shown.redacted(line), 80)})",
        rule=f"Give the whole content of {filename}. A program will check it.",
    )
    check.digest = digest(shlex.join([line, filename, *sorted(map(str, copies))]))
    return check


def _are_paths(items: object) -> bool:
    return isinstance(items, list | tuple) and all(isinstance(i, str | os.PathLike) for i in items)


def _are_texts(items: list[object]) -> bool:
    return all(isinstance(item, str) for item in items)


def _is_inside(path: StrPath) -> bool:
    parts = Path(path).parts
    return bool(parts) and not Path(path).anchor and ".." not in parts


def _place_of(file: StrPath, filename: str) -> Path:
    """A project's folder is the scratch folder itself, so that the draft replaces its old self."""
    if _is_inside(file):
        return Path(file)
    source = Path(file).resolve()
    is_project = source == Path.cwd().resolve() or (source / filename).is_file()
    return Path() if is_project else Path(source.name)


def _not_copied(folder: str, names: list[str]) -> set[str]:
    """Return the private names in a folder, and those that lead to no file or folder to copy.

    The latter are dangling or circular links, sockets and pipes.
    """

    def can_be_copied(path: Path) -> bool:
        if path.is_dir():
            return not (path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve()))
        return path.is_file()

    return _PRIVATE(folder, names) | {n for n in names if not can_be_copied(Path(folder, n))}


@dataclass(frozen=True)
class _Command:
    argv: list[str]
    filename: str
    copies: dict[Path, Path]
    timeout: float
    score: Callable[[str], float | None] | None
    sandbox: Sandbox

    def __call__(self, text: str) -> CheckResult:
        code, output = self._run(self.argv, text)
        if code is None:
            return self._result(False, output, f"It was stopped after {self.timeout:g} s.", 0.0)
        if code == 0 and self._tested_nothing(output, text):
            return self._result(False, output, _NO_TEST_RAN, 0.0)
        ending = "" if output else f"It exited with code {code}."
        score = self._scored(output)
        return self._result(code == 0, output, ending, float(code == 0) if score is None else score)

    def _run(self, argv: list[str], text: str) -> tuple[int | None, str]:
        with tempfile.TemporaryDirectory(prefix="reflectfsm-", ignore_cleanup_errors=True) as made:
            folder = Path(made).resolve()
            self._furnish(folder, text)
            code, output = self.sandbox.run(argv, folder, self.timeout)
        return code, _COLOURS.sub("", output).replace(f"{folder}{os.sep}", "").strip()

    def _furnish(self, folder: Path, text: str) -> None:
        for name in (*self.copies, Path(self.filename)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name, source in self.copies.items():
            if source.is_dir():
                shutil.copytree(source, folder / name, ignore=_not_copied, dirs_exist_ok=True)
            else:
                shutil.copy(source, folder / name)
        (folder / self.filename).unlink(missing_ok=True)  # a copy of that name may be read-only
        (folder / self.filename).write_bytes(text.encode(errors="replace"))

    def _result(self, passed: bool, output: str, ending: str, score: float) -> CheckResult:
        secrets = shown.secrets_in(self.sandbox.env.items())
        feedback = clipped(shown.redacted(f"{output}\n{ending}".strip(), secrets), MAX_FEEDBACK)
        return CheckResult(passed, feedback=feedback, score=score)

    def _scored(self, output: str) -> float | None:
        if self.score is None:
            tests = summary_in(output)
            return tests.passed / tests.ran if tests and tests.ran else None
        try:
            return self.score(output)
        except (ValueError, AssertionError) as error:  # which would pass for a reason
            raise Misuse(f"The score function of command() raised {error!r}.") from error

    def _tested_nothing(self, output: str, text: str) -> bool:
        """An exit code of 0 may be the draft's own, from before any test."""
        tests, words = summary_in(output), {Path(word).name for word in self.argv}
        is_uncaptured = bool(output) and bool(words & {"-s", "--capture=no"})
        if tests is None and words & _RUNNERS and not is_uncaptured:
            return True
        if tests is not None and not tests.ran:
            return True
        if not (trial := self._import_alone()):
            return False
        code, output = self._run(trial, text)
        return code == 0 and _IMPORTED not in output

    def _import_alone(self) -> list[str] | None:
        """A command that only imports the draft, if the tests do that.

        What they print may be the draft's own, and plain asserts print nothing either way.
        """
        draft, program = Path(self.filename), Path(self.argv[0]).name
        parts = [part for part in draft.with_suffix("").parts if part != "__init__"]
        name = re.escape(parts[-1] if parts else draft.stem)
        loads = re.compile(
            rf"\b(?:(?:import|from) |(?:exec|require|import|run_path)\().*\b{name}\b"
        )
        if not any(map(loads.search, self._scripts())):
            return None
        if draft.suffix in (".js", ".mjs", ".cjs") and program in ("node", "npm", "npx"):
            return [
                "node",
                "-e",
                f"import({f'./{draft}'!r}).then(() => console.log({_IMPORTED!r}))",
            ]
        if draft.suffix != ".py":
            return None
        module = ".".join(parts).removeprefix("src.")
        code = f"import sys; sys.path += ['src']; __import__({module!r}); print({_IMPORTED!r})"
        return [self.argv[0] if program.startswith("python") else sys.executable, "-c", code]

    def _scripts(self) -> Iterator[str]:
        yield from self.argv
        for source in self.copies.values():
            for file in source.rglob("*") if source.is_dir() else [source]:
                is_own = not {".venv", "node_modules"} & set(file.relative_to(source).parts)
                if is_own and file.suffix in (".py", ".js", ".mjs", ".cjs") and file.is_file():
                    yield file.read_text(errors="replace")
