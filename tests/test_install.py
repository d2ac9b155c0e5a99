"""The package as a user gets it: installed outside the checkout, and seen by a type checker."""

import subprocess
import sys

import pytest
from helpers import DATA, ROOT

pytestmark = pytest.mark.install


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    run(sys.executable, "-m", "venv", "env", cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_library_and_the_command_work(home, source, provider):
    programs, package = home / "env" / "bin", f"git+{ROOT.as_uri()}"
    run(programs / "pip", "uninstall", "-y", "reflectfsm", cwd=home)
    if source == "wheel":
        run(programs / "pip", "wheel", "--no-deps", ROOT, cwd=home)
        package = next(home.glob("*.whl"))
    run(programs / "pip", "install", "--no-compile", "-c", ROOT / "pins.txt", package, cwd=home)

    ask = "run", "Go.", "--model", "m", "--base-url", provider.url
    assert run(programs / "reflectfsm", *ask, cwd=home) == "An answer.\n"
    run(programs / "reflectfsm", "trace", "html", DATA / "trace-v1.jsonl", "-o", "t.html", cwd=home)
    code = "from reflectfsm.testing import verify; print(verify(True).calls)"
    assert run(programs / "python", "-c", code, cwd=home) == "6\n"
    # Without py.typed, mypy refuses to look into the package.
    mypy = sys.executable, "-m", "mypy", "--strict", "--python-executable", programs / "python"
    run(*mypy, ROOT / "tests" / "typed_use.py", cwd=home)
