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

from .._core.identity import digest
from .._core.planning import MOST_FEEDBACK, clipped
from .._core.values import Misuse, is_number
from .._support import text as shown
from .._support.files import StrPath
from .._support.keywords import require
from .._support.sandbox.process import Sandbox, available_means
from .._user.check import Check, CheckResult
from ._test_summary import summary_in

_COLOURS = re.compile(r"\x1b\[[\d;]*m")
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
    copies = {
        Path(f if _is_inside(f) else Path(f).resolve().name): Path(f).resolve() for f in files
    }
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
                shutil.copytree(source, folder / name, dirs_exist_ok=True)
            else:
                shutil.copy(source, folder / name)
        (folder / self.filename).unlink(missing_ok=True)  # a copy of that name may be read-only
        (folder / self.filename).write_bytes(text.encode(errors="replace"))

    def _result(self, passed: bool, output: str, ending: str, score: float) -> CheckResult:
        secrets = shown.secrets_in(self.sandbox.env.items())
        feedback = clipped(shown.redacted(f"{output}\n{ending}".strip(), secrets), MOST_FEEDBACK)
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
        if tests := summary_in(output):
            return not tests.ran
        if _RUNNERS & {Path(word).name for word in self.argv[:4]}:
            return True
        return self._exits_when_imported(text)

    def _exits_when_imported(self, text: str) -> bool:
        """A script of plain asserts prints nothing either way, so the import is tried alone."""
        draft = Path(self.filename)
        loads = re.compile(
            rf"\b(?:import|from) [\w., ]*\b{re.escape(draft.stem)}\b"
            rf"|\b(?:exec|run_path|spec_from_file_location)\(.*{re.escape(draft.name)}"
        )
        if draft.suffix != ".py" or not any(map(loads.search, self._scripts())):
            return False
        python = self.argv[0] if Path(self.argv[0]).name.startswith("python") else sys.executable
        trial = f"import runpy; runpy.run_path({self.filename!r}); print('It was imported.')"
        code, output = self._run([python, "-c", trial], text)
        return code == 0 and "It was imported." not in output

    def _scripts(self) -> Iterator[str]:
        yield from self.argv
        for source in self.copies.values():
            for file in source.rglob("*.py") if source.is_dir() else [source]:
                if file.suffix == ".py":
                    yield file.read_text(errors="replace")
