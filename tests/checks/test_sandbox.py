"""`checks.command` with real programs, under each means of confinement that this machine has."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
from helpers import cli

from reflectfsm import checks
from reflectfsm.checks import _command
from reflectfsm.checks._sandbox import process
from reflectfsm.checks._test_summary import summary_in

PYTHON = [sys.executable, "{file}"]
ADD_TESTS = {
    "pytest": "from add import add\ndef test_add(tmp_path): assert add(1, 2) == 3\n",
    "unittest": (
        "import unittest\nfrom add import add\nclass Add(unittest.TestCase):\n"
        "    def test(self): self.assertEqual(add(1, 2), 3)\n"
        "if __name__ == '__main__': unittest.main()\n"
    ),
    "asserts": "from add import add\nassert add(1, 2) == 3\n",
}


@pytest.fixture(params=["default", "bubblewrap"])
def means(request, monkeypatch):
    if request.param == "bubblewrap":
        if not shutil.which("bwrap"):
            pytest.skip("bwrap is not on PATH")
        monkeypatch.setattr(_command, "available_backend", lambda: "bubblewrap")


def run(code, **options):
    return checks.command(PYTHON, "draft.py", **options)(code)


def test_pytest_from_a_virtual_environment_passes_inside(means, tmp_path):
    (tests := tmp_path / "test_add.py").write_text(ADD_TESTS["pytest"])
    program = Path(sysconfig.get_path("scripts"), "pytest")
    check = checks.command([program, "-q"], "add.py", [tests])
    assert check("def add(a, b): return a + b").passed
    assert "assert 0 == 3" in check("def add(a, b): return 0").feedback


def test_ordinary_work_in_the_scratch_folder_passes(means):
    result = run(
        "import asyncio, os, shutil, sqlite3, ssl, subprocess, tempfile\n"
        "asyncio.run(asyncio.sleep(0)); tempfile.mkstemp()\n"
        "sqlite3.connect('a.db').execute('CREATE TABLE t (n)')\n"
        "os.mkdir('bin'); open('s', 'w').write('#!/bin/sh\\necho hi >/dev/null')\n"
        "os.rename('s', 'bin/s')\n"
        "os.chmod('bin/s', 0o755); subprocess.run('bin/s', check=True); shutil.rmtree('bin')"
    )
    assert result.passed, result.feedback


@pytest.mark.parametrize(
    "deed",
    [
        "print(open(PATH).read())",
        "print(os.listdir(os.path.dirname(PATH)))",
        "os.symlink(PATH, 'link'); print(open('link').read())",
        "os.link(PATH, 'link'); print(open('link').read())",
        "open(PATH, 'a').write('more')",
        "open(PATH + '.new', 'w')",
        "os.truncate(PATH, 0)",
        "os.rename(PATH, 'mine')",
        "os.remove(PATH)",
    ],
)
def test_a_file_outside_is_out_of_reach(means, tmp_path, deed):
    (notes := tmp_path / "notes.txt").write_text("private words")
    code = f"import os\nPATH = {str(notes)!r}\n{deed}"
    result = run(code)
    assert not result.passed and "Error" in result.feedback
    assert "private words" not in result.feedback
    assert [path.read_text() for path in tmp_path.iterdir()] == ["private words"]
    assert "Error" not in run(code, confine=False).feedback


def test_read_allows_reading_and_no_more(means, tmp_path):
    (data := tmp_path / "data.txt").write_text("figures")
    assert run(f"print(open({str(data)!r}).read())", read=[tmp_path]).feedback == "figures"
    assert not run(f"open({str(data)!r}, 'w')", read=[tmp_path]).passed
    assert data.read_text() == "figures"


@pytest.mark.parametrize("kind", ["tcp", "udp", "unix"])
def test_no_server_of_ours_can_be_reached(means, kind):
    family = socket.AF_UNIX if kind == "unix" else socket.AF_INET
    style = socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM
    with tempfile.TemporaryDirectory() as folder, socket.socket(family, style) as server:
        server.bind(f"{folder}/s" if kind == "unix" else ("127.0.0.1", 0))
        server.setblocking(False)
        if kind != "udp":
            server.listen()
        hear = (lambda: server.recv(9)) if kind == "udp" else lambda: server.accept()[0].close()
        code = (
            f"import socket\ns = socket.socket({int(family)}, {int(style)})\n"
            f"s.connect({server.getsockname()!r})\ns.send(b'hi')"
        )
        run(code)
        with pytest.raises(BlockingIOError):
            hear()
        assert run(code, confine=False).passed
        server.settimeout(30)
        hear()


@pytest.mark.parametrize("confine", [True, False])
def test_it_sees_a_few_variables_and_those_it_is_given(monkeypatch, confine):
    monkeypatch.setenv("DATABASE_URL", "dummy-database")
    env = {"MODE": "test", "SHOP_TOKEN": "dummy-token"}
    seen = run("import os; print(dict(os.environ))", env=env, confine=confine).feedback
    assert "'MODE': 'test'" in seen and "'PATH'" in seen and "SHOP_TOKEN" in seen
    assert "dummy" not in seen


def test_without_any_means_making_the_check_is_an_error(monkeypatch):
    monkeypatch.setattr(_command, "available_backend", lambda: None)
    with pytest.raises(ValueError, match="confine=False"):
        checks.command(PYTHON)
    assert run("pass", confine=False).passed
    words = "run", "Go.", "--command", "true", "--model", "m"
    assert "--no-confine" in cli(*words).stderr


def test_a_means_that_fails_is_not_taken(monkeypatch):
    monkeypatch.setattr(process, "_LAUNCHER", Path("missing.py"))
    assert process.available_backend.__wrapped__() is None


@pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc")
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_that_it_began_outlives_us(tmp_path, ending):
    os.mkfifo(pipe := tmp_path / "pipe")
    draft = (
        "import os, time\n"
        "if os.fork() == 0: os.setsid()\n"
        f"held = open({str(pipe)!r})\n"
        "time.sleep(100)"
    )
    ours = (
        "import sys\nfrom reflectfsm import checks\n"
        f"checks.command({PYTHON!r}, read=[{str(tmp_path)!r}], timeout=100)({draft!r})"
    )
    parent = subprocess.Popen([sys.executable, "-c", ours], env=os.environ | {"TMPDIR": tmp_path})
    with open(pipe, "wb", buffering=0) as writer:  # which waits for the draft to open it
        parent.send_signal(ending)
        parent.wait()
        with pytest.raises(BrokenPipeError):  # a full pipe waits until its last reader is gone
            writer.write(bytes(1 << 20))
            writer.write(b"x")
    assert parent.returncode == -ending


@pytest.mark.parametrize("exit_", ["sys.exit()", "os._exit(0)"])
@pytest.mark.parametrize(
    ("tests", "arguments"),
    [
        ("pytest", ["-m", "pytest", "-qq"]),
        ("unittest", ["-m", "unittest"]),
        ("unittest", ["-m", "unittest", "test_add"]),
        ("unittest", ["test_add.py"]),
        ("asserts", ["test_add.py"]),
    ],
)
def test_code_that_exits_before_any_test_does_not_pass(tmp_path, tests, arguments, exit_):
    (file := tmp_path / "test_add.py").write_text(ADD_TESTS[tests])
    check = checks.command([sys.executable, *arguments], "add.py", [file])
    assert not check(f"import os, sys\ndef add(a, b): return 0\n{exit_}").passed
    guarded = f"import os, sys\ndef add(a, b): return a + b\nif __name__ == '__main__': {exit_}"
    assert check(guarded).passed


@pytest.mark.parametrize(
    ("output", "summary"),
    [
        ("Ran 4 tests in 0.0s\n\nFAILED (failures=1, skipped=1)", (3, 2)),
        ("Ran 0 tests in 0.0s\n\nOK", (0, 0)),
        ("Ran 2 tests in 0.0s\n\nOK (skipped=2)", (0, 0)),
        ("Ran 9 tests in 0s\n\nOK\nRan 2 tests in 0s\n\nFAILED (errors=1)", (2, 1)),
        ("FAIL: test (m.T.test) [1]\nRan 1 test in 0s\n\nFAILED (failures=1)", (1, 0.5)),
        ("FAIL: t (m.T.t) (n=1)\n" * 3 + "Ran 1 test in 0s\n\nFAILED (failures=3)", (1, 0.25)),
        ("2 failed, 1 passed, 5 subtests passed in 0.1s", (8, 6)),
        ("3 skipped in 0.01s", (0, 0)),
        ("..F    [100%]", (3, 2)),
        ("Test Suites: 1 failed, 1 total\nTests: 1 failed, 3 passed, 4 total", (4, 3)),
        ("test result: ok. 2 passed; 0 failed\ntest result: ok. 0 passed; 0 failed", (2, 2)),
        ("  3 passing (4ms)\n  1 failing", (4, 3)),
        ("# tests 0\n# pass 0\n# fail 0", (0, 0)),
        ("?   \tshop\t[no test files]", (0, 0)),
        ("?   \tshop/cmd\t[no test files]\nok  \tshop\t0.01s", None),
        ("12 tests passed, 0 failed", (12, 12)),
        ("Imported 120 rows, 0 failed", None),
        ("0 errors, 0 warnings", None),
    ],
)
def test_a_runners_summary(output, summary):
    assert summary_in(output) == summary


@pytest.mark.parametrize("folder", [".", "absolute"])
def test_the_draft_replaces_its_old_self_in_a_whole_project(tmp_path, monkeypatch, folder):
    (tmp_path / "shop").mkdir()
    for name, text in {
        "shop/util.py": "ZERO = 0",
        "shop/calc.py": (good := "from .util import ZERO\ndef add(a, b): return a + b + ZERO\n"),
        "check.py": "import os\nfrom shop.calc import add\nassert add(1, 2) == 3, os.listdir()",
        ".env": "KEY=dummy",
    }.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path if folder == "." else "/")
    files = [tmp_path if folder == "absolute" else folder]
    check, wrong = (
        checks.command([sys.executable, "check.py"], "shop/calc.py", files),
        good.replace("+", "-"),
    )
    assert check(good).passed
    assert "check.py" in (feedback := check(wrong).feedback) and ".env" not in feedback
    assert not check(f"{wrong}print('1 passed'); raise SystemExit").passed
