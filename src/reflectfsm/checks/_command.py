"""The check `command`."""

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
from ._sandbox.process import Sandbox, available_backend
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
    """Return a check that runs a command on the draft, and passes if it exits with 0.

    The command runs in a temporary scratch folder that holds the draft and copies of `files`. Its
    output is the feedback. A test command that ran no tests does not pass.

    Args:
        argv: The program and its arguments. `{file}` stands for `filename`.
        filename: The relative path at which the draft is saved in the scratch folder.
        files: Files and folders to copy there, such as the tests.
        timeout: The seconds after which the command is stopped and the draft fails.
        score: A function that takes the output and returns a score for ranking drafts, or None.
            By default the score is the share of tests that pass.
        read: Other paths that the confined program may read.
        env: Environment variables for the program. Otherwise it sees only a few, such as `PATH`.
        confine: Whether to confine the program. It then has no network, writes only in the
            scratch folder, and reads only that, installed software and `read`.

    Raises:
        ValueError: If an argument is invalid, a path does not exist, or this system cannot
            confine a program.
    """
    require("argv", argv, _are_paths(argv) and bool(argv), 'a list, such as ["pytest", "-q"]')
    require("filename", filename, _stays_inside(filename), 'a relative name, such as "cart.py"')
    require("files", files, _are_paths(files), 'a list, such as ["test_cart.py"]')
    require("read", read, _are_paths(read), 'a list, such as ["data"]')
    require("timeout", timeout, is_number(timeout) and 0 < timeout < 1e6, "seconds above 0")
    require("score", score, score is None or callable(score), "a function of the output")
    require("confine", confine, isinstance(confine, bool), "True or False")
    if not (env is None or (isinstance(env, Mapping) and _are_strings([*env, *env.values()]))):
        raise Misuse('env must be a dict of strings, such as {"MODE": "test"}.')
    for path in (*files, *read):
        if not Path(path).exists():
            raise Misuse(
                f"command() cannot find {os.fspath(path)!r}. Relative paths start at {Path.cwd()}."
            )
    backend = available_backend() if confine else None
    if confine and backend is None:
        raise Misuse(
            "command() cannot confine a program here. On Linux it needs Landlock and libseccomp, "
            "or bubblewrap. To run the model's code with your own rights, pass confine=False "
            "(--no-confine)."
        )
    sandbox = Sandbox(backend, [os.path.abspath(path) for path in read], dict(env or {}))
    copies = {_destination_of(file, filename): Path(file).resolve() for file in files}
    words = [os.fspath(word).replace("{file}", filename) for word in argv]
    command_line = shlex.join([Path(words[0]).name, *words[1:]])
    check = Check(
        _Command(words, filename, copies, timeout, score, sandbox),
        name=f"command({shown.clipped(shown.redacted(command_line), 80)})",
        rule=f"Give the whole content of {filename}. A program will check it.",
    )
    check.digest = digest(shlex.join([command_line, filename, *sorted(map(str, copies))]))
    return check


def _are_paths(items: object) -> bool:
    return isinstance(items, list | tuple) and all(isinstance(i, str | os.PathLike) for i in items)


def _are_strings(items: list[object]) -> bool:
    return all(isinstance(item, str) for item in items)


def _stays_inside(path: StrPath) -> bool:
    """Return whether a path is relative and cannot leave the folder that it starts from."""
    parts = Path(path).parts
    return bool(parts) and not Path(path).anchor and ".." not in parts


def _destination_of(file: StrPath, filename: str) -> Path:
    """Return where a file or folder is copied to, relative to the scratch folder.

    A project's folder becomes the scratch folder itself, so that the draft replaces the project's
    file of that name.
    """
    if _stays_inside(file):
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
    """The function behind `command`."""

    argv: list[str]
    filename: str
    copies: dict[Path, Path]
    """The file or folder to copy to each path in the scratch folder."""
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
        score = self._score(output)
        if score is None:
            score = 1.0 if code == 0 else 0.0
        return self._result(code == 0, output, ending, score)

    def _run(self, argv: list[str], text: str) -> tuple[int | None, str]:
        """Run a command in a new scratch folder. Return its exit code and its cleaned output."""
        with tempfile.TemporaryDirectory(
            prefix="reflectfsm-", ignore_cleanup_errors=True
        ) as temporary:
            folder = Path(temporary).resolve()
            self._copy_files(folder, text)
            code, output = self.sandbox.run(argv, folder, self.timeout)
        return code, _COLOURS.sub("", output).replace(f"{folder}{os.sep}", "").strip()

    def _copy_files(self, folder: Path, text: str) -> None:
        """Put the user's files and the draft into the scratch folder."""
        for name in (*self.copies, Path(self.filename)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name, source in self.copies.items():
            if source.is_dir():
                shutil.copytree(source, folder / name, ignore=_not_copied, dirs_exist_ok=True)
            else:
                shutil.copy(source, folder / name)
        (folder / self.filename).unlink(missing_ok=True)  # A copy of that name may be read-only.
        (folder / self.filename).write_bytes(text.encode(errors="replace"))

    def _result(self, passed: bool, output: str, ending: str, score: float) -> CheckResult:
        secrets = shown.secrets_in(self.sandbox.env.items())
        feedback = clipped(shown.redacted(f"{output}\n{ending}".strip(), secrets), MAX_FEEDBACK)
        return CheckResult(passed, feedback=feedback, score=score)

    def _score(self, output: str) -> float | None:
        if self.score is None:
            tests = summary_in(output)
            return tests.passed / tests.ran if tests and tests.ran else None
        try:
            return self.score(output)
        except (ValueError, AssertionError) as error:  # These would be taken for feedback.
            raise Misuse(f"The score function of command() raised {error!r}.") from error

    def _tested_nothing(self, output: str, text: str) -> bool:
        """Return whether an exit code of 0 came from the draft itself, before any test ran."""
        tests = summary_in(output)
        words = {Path(word).name for word in self.argv}
        is_uncaptured = bool(output) and bool(words & {"-s", "--capture=no"})
        if tests is None and words & _RUNNERS and not is_uncaptured:
            return True
        if tests is not None and not tests.ran:
            return True
        import_command = self._import_command()
        if not import_command:
            return False
        code, output = self._run(import_command, text)
        return code == 0 and _IMPORTED not in output

    def _import_command(self) -> list[str] | None:
        """Return a command that only imports the draft, or None if the tests do not import it.

        The tests' output cannot show that they ran: the draft may have printed it, and plain
        asserts print nothing either way.
        """
        draft = Path(self.filename)
        program = Path(self.argv[0]).name
        parts = [part for part in draft.with_suffix("").parts if part != "__init__"]
        name = re.escape(parts[-1] if parts else draft.stem)
        # This matches "import cart", "from cart import" or "require('./cart')".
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
        """Yield the command's arguments and the user's scripts, which may import the draft."""
        yield from self.argv
        for source in self.copies.values():
            files = source.rglob("*") if source.is_dir() else [source]
            for file in files:
                is_own = not {".venv", "node_modules"} & set(file.relative_to(source).parts)
                if is_own and file.suffix in (".py", ".js", ".mjs", ".cjs") and file.is_file():
                    yield file.read_text(errors="replace")
