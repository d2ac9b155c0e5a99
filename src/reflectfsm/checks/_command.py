"""`command`."""

import atexit
import os
import re
import shlex
import shutil
import signal
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .._core.planning import MOST_FEEDBACK, clipped
from .._core.values import Misuse, is_number
from .._support import text as shown
from .._support.files import StrPath
from .._support.keywords import require
from .._support.threads import spawn
from .._user.check import Check, CheckResult

_KEPT_BYTES = 100_000  # of each end of the output
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_running: set["subprocess.Popen[bytes]"] = set()


def command(
    argv: Sequence[StrPath],
    filename: str = "draft.txt",
    files: Sequence[StrPath] = (),
    timeout: float = 30,
    score: Callable[[str], float | None] | None = None,
) -> Check:
    """The command exits with 0, in a scratch folder that holds the draft and copies of `files`.

    `{file}` in `argv` stands for `filename`. The output is the feedback, and `score(output)`, by
    default the share of tests that pass, ranks the draft. This is no sandbox: what the model wrote
    runs with your rights.
    """
    require("argv", argv, _are_paths(argv) and bool(argv), 'a list, such as ["pytest", "-q"]')
    require("filename", filename, _is_inside(filename), 'a relative name, such as "cart.py"')
    require("files", files, _are_paths(files), 'a list, such as ["test_cart.py"]')
    require("timeout", timeout, is_number(timeout) and 0 < timeout < 1e6, "seconds above 0")
    require("score", score, score is None or callable(score), "a function of the output")
    for missing in (file for file in files if not Path(file).exists()):
        raise Misuse(
            f"command() cannot find {os.fspath(missing)!r}. Give its path from {Path.cwd()}."
        )
    copies = {
        Path(f if _is_inside(f) else Path(f).resolve().name): Path(f).resolve() for f in files
    }
    words = [os.fspath(word).replace("{file}", filename) for word in argv]
    name = shown.clipped(shown.redacted(shlex.join([Path(words[0]).name, *words[1:]])), 80)
    rule = f"Give the whole content of {filename}. A program will check it."
    check = _Command(words, filename, copies, timeout, score or _share_of_tests)
    return Check(check, name=f"command({name})", rule=rule)


def _are_paths(items: object) -> bool:
    return isinstance(items, list | tuple) and all(isinstance(i, str | os.PathLike) for i in items)


def _is_inside(path: StrPath) -> bool:
    parts = Path(path).parts
    return bool(parts) and not Path(path).anchor and ".." not in parts


@dataclass(frozen=True)
class _Command:
    argv: list[str]
    filename: str
    copies: dict[Path, Path]
    timeout: float
    score: Callable[[str], float | None]

    def __call__(self, text: str) -> CheckResult:
        with tempfile.TemporaryDirectory(prefix="reflectfsm-", ignore_cleanup_errors=True) as made:
            folder = Path(made).resolve()
            self._furnish(folder, text)
            code, output = _run(self.argv, folder, self.timeout)
        output = _COLOURS.sub("", output).replace(f"{folder}{os.sep}", "").strip()
        score = None if code is None else self._scored(output)
        ending = f"It exited with code {code}." if code is not None and not output else ""
        ending = f"It was stopped after {self.timeout:g} s." if code is None else ending
        feedback = clipped(shown.redacted(f"{output}\n{ending}".strip()), MOST_FEEDBACK)
        return CheckResult(
            code == 0, feedback=feedback, score=float(code == 0) if score is None else score
        )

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

    def _scored(self, output: str) -> float | None:
        try:
            return self.score(output)
        except (ValueError, AssertionError) as error:  # which would pass for a reason
            raise Misuse(f"The score function of command() raised {error!r}.") from error


def _run(argv: list[str], folder: Path, timeout: float) -> tuple[int | None, str]:
    """The exit code, or `None` at the timeout, and the output. Nothing that it began lives on."""
    env = {name: value for name, value in os.environ.items() if not shown.names_a_secret(name)}
    env["PATH"] = os.pathsep.join([env.get("PATH", os.defpath), sysconfig.get_path("scripts")])
    try:
        process = subprocess.Popen(
            argv,
            cwd=folder,
            env=env | {"PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
    except (FileNotFoundError, PermissionError) as error:
        raise Misuse(f"{argv[0]} cannot be run ({error.strerror}). Give its full path.") from None
    _running.add(process)
    head, tail, pipe = bytearray(), bytearray(), process.stdout
    assert pipe is not None
    reading = spawn(lambda: _keep_ends(pipe, head, tail))
    try:
        code = process.wait(timeout)
    except subprocess.TimeoutExpired:
        code = None
    finally:
        _end(process)
    with suppress(TimeoutError):  # a process that left the group may hold the pipe for ever
        reading.result(1)
    return code, (head + tail).decode(errors="replace")


def _keep_ends(pipe: IO[bytes], head: bytearray, tail: bytearray) -> None:
    with pipe:
        while data := pipe.read(65536):
            (head if len(head) < _KEPT_BYTES else tail).extend(data)
            del tail[:-_KEPT_BYTES]


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
    process.wait()
    _running.discard(process)


@atexit.register
def _end_all() -> None:
    """A deadline may have walked away from the thread that would do it."""
    for process in list(_running):
        _end(process)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.clear)


def _share_of_tests(output: str) -> float | None:
    """From the summary of unittest, or of pytest and the runners that word theirs alike."""
    if ran := re.search(r"^Ran (\d+) tests? in .*\s+(?:OK|FAILED)(.*)", output, re.MULTILINE):
        failed = sum(map(int, re.findall(r"(?:\(|, )(?:failures|errors)=(\d+)", ran[2])))
        return max(1 - failed / max(int(ran[1]), 1), 0)
    for line in reversed(output.splitlines()):
        if counts := re.findall(r"\b(\d{1,9}) (passed|failed|error)", line):
            passed = sum(int(count) for count, kind in counts if kind == "passed")
            return passed / max(sum(int(count) for count, _ in counts), 1)
    return None
