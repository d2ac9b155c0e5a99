"""The package as a user gets it: installed outside the checkout, and seen by a type checker."""

import json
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


def test_the_pre_commit_hook(tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "hooks"))
    monkeypatch.setenv("PIP_CONSTRAINT", str(ROOT / "pins.txt"))
    monkeypatch.setenv("PIP_NO_COMPILE", "0")  # pip reads this one upside down
    (project := tmp_path / "project").mkdir()
    hook = {"id": "reflectfsm-lint", "args": ["--no-critic", "--forbid", "leverage"]}
    head = run("git", "rev-parse", "HEAD", cwd=ROOT).strip()
    config = {"repos": [{"repo": ROOT.as_uri(), "rev": head, "hooks": [hook]}]}
    (project / ".pre-commit-config.yaml").write_text(json.dumps(config))
    (project / "a.md").write_text("We leverage it.\n")
    run("git", "init", cwd=project)
    run("git", "add", ".", cwd=project)
    command = [sys.executable, "-m", "pre_commit", "run", "--all-files"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert (done.returncode, "a.md:1:4: forbids" in done.stdout) == (1, True), done.stdout
    (project / "a.md").write_text("We use it.\n")
    assert "Passed" in run(*command, cwd=project)
