"""Starts a program, collects its output, and stops every process that it started."""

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
from .confinement import Backend

_KEPT_BYTES = 100_000  # This much of each end of the output is kept.
_LAUNCHER = Path(__file__).with_name("launcher.py")


@dataclass(frozen=True)
class Sandbox:
    """The limits under which a program runs, with the extra paths and variables that it gets."""

    backend: Backend | None
    """How the program is confined. With None, it is not."""
    read: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)

    def run(self, argv: Sequence[str], scratch: Path, timeout: float) -> tuple[int | None, str]:
        """Run a program in `scratch`. Return its exit code, or None on timeout, and its output."""
        env = confinement.environment(scratch, self.env, confined=self.backend is not None)
        name = str(scratch / argv[0]) if os.path.dirname(argv[0]) else argv[0]
        program = shutil.which(name, path=env["PATH"])
        if program is None:
            raise Misuse(f"{argv[0]} cannot be run: no such program was found. Give its full path.")
        words = [os.path.abspath(program), *argv[1:]]
        if sys.platform == "win32":
            return _run(words, scratch, env, timeout)
        paths = []
        if self.backend:
            paths = confinement.readable_paths(words[0], self.read)
            env["PATH"] = confinement.restrict_search_path([*paths, str(scratch)], env["PATH"])
        lifeline, lifeline_writer = os.pipe()
        settings: dict[str, object] = {"lifeline": lifeline}
        if self.backend == "landlock":
            settings |= {"readable": paths, "imports": list(map(os.path.abspath, sys.path))}
        launch = [sys.executable, "-I", "-S", str(_LAUNCHER), json.dumps(settings)]
        launch += confinement.wrapper_command(self.backend, scratch, paths)
        try:
            return _run([*launch, *words], scratch, env, timeout, lifeline)
        finally:
            os.close(lifeline)
            os.close(lifeline_writer)


@cache
def available_backend() -> Backend | None:
    """Return the first backend that can run Python on this system, or None."""
    if sys.platform == "win32":
        return None
    for backend in get_args(Backend):
        with tempfile.TemporaryDirectory() as scratch:
            probe = [sys.executable, "-S", "-c", ""]
            code, _ = Sandbox(backend).run(probe, Path(scratch).resolve(), timeout=60)
            if code == 0:
                return backend  # type: ignore[no-any-return]
    return None


def _run(
    argv: list[str], folder: Path, env: dict[str, str], timeout: float, *inherited: int
) -> tuple[int | None, str]:
    """Run a program in a new process group, and kill the whole group afterwards."""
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
    head = bytearray()
    tail = bytearray()
    pipe = process.stdout
    assert pipe is not None
    reader = spawn(lambda: _read_both_ends(pipe, head, tail))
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
    with suppress(TimeoutError):  # An unconfined child may leave the group and keep the pipe.
        reader.result(1)
    return code, (head + tail).decode(errors="replace")


def _read_both_ends(pipe: IO[bytes], head: bytearray, tail: bytearray) -> None:
    """Read a pipe until it closes, keeping only the start and the end of a long output."""
    with pipe:
        while data := pipe.read(65536):
            if len(head) < _KEPT_BYTES:
                head.extend(data)
            else:
                tail.extend(data)
                del tail[:-_KEPT_BYTES]
