"""Starts a program, keeps the two ends of its output, and ends all that it began."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, get_args

from ..._support.errors import Misuse
from ..._support.threads import spawn
from . import confinement
from .confinement import Means

_KEPT_BYTES = 100_000  # of each end of the output
_LAUNCHER = Path(__file__).with_name("launcher.py")


@dataclass(frozen=True)
class Sandbox:
    means: Means | None
    """`None` confines nothing."""
    read: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)

    def run(self, argv: Sequence[str], scratch: Path, timeout: float) -> tuple[int | None, str]:
        """The exit code, or `None` at the timeout, and the output."""
        env = confinement.environment(scratch, self.env, confined=self.means is not None)
        name = str(scratch / argv[0]) if os.path.dirname(argv[0]) else argv[0]
        if (program := shutil.which(name, path=env["PATH"])) is None:
            raise Misuse(f"{argv[0]} cannot be run: it is no program here. Give its full path.")
        words = [os.path.abspath(program), *argv[1:]]
        if sys.platform == "win32":
            return _run(words, scratch, env, timeout)
        paths = confinement.readable(words[0], self.read) if self.means else []
        if self.means:
            env["PATH"] = confinement.within([*paths, str(scratch)], env["PATH"])
        lifeline, held = os.pipe()
        settings: dict[str, object] = {"lifeline": lifeline}
        if self.means == "landlock":
            settings |= {"readable": paths, "imports": list(map(os.path.abspath, sys.path))}
        launch = [sys.executable, "-I", "-S", str(_LAUNCHER), json.dumps(settings)]
        launch += confinement.wrapper(self.means, scratch, paths)
        try:
            return _run([*launch, *words], scratch, env, timeout, lifeline)
        finally:
            os.close(lifeline)
            os.close(held)


@cache
def available_means() -> Means | None:
    """The first that can run Python here."""
    for means in get_args(Means) if sys.platform != "win32" else ():
        with tempfile.TemporaryDirectory() as scratch:
            trial = [sys.executable, "-S", "-c", ""]
            if Sandbox(means).run(trial, Path(scratch).resolve(), 60)[0] == 0:
                return means  # type: ignore[no-any-return]
    return None


def _run(
    argv: list[str], folder: Path, env: dict[str, str], timeout: float, *inherited: int
) -> tuple[int | None, str]:
    process = subprocess.Popen(
        argv,
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        start_new_session=True,
        pass_fds=inherited,
    )
    head, tail, pipe = bytearray(), bytearray(), process.stdout
    assert pipe is not None
    reading = spawn(lambda: _keep_ends(pipe, head, tail))
    try:
        code = process.wait(timeout)
    except subprocess.TimeoutExpired:
        code = None
    finally:
        with suppress(ProcessLookupError, PermissionError):
            if hasattr(os, "killpg"):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
        process.wait()
    with suppress(TimeoutError):  # unconfined, a process may leave the group, and hold the pipe
        reading.result(1)
    return code, (head + tail).decode(errors="replace")


def _keep_ends(pipe: IO[bytes], head: bytearray, tail: bytearray) -> None:
    with pipe:
        while data := pipe.read(65536):
            (head if len(head) < _KEPT_BYTES else tail).extend(data)
            del tail[:-_KEPT_BYTES]
