"""Wherever a batch runs out of space, it names the cause, and the same command goes on later."""

import subprocess
import sys

import pytest
from sheets import rows_of

resource = pytest.importorskip("resource")

AGENT = """
from reflectfsm import Agent, ReflectionConfig, checks

config = ReflectionConfig(critic=False, checks=[checks.words(at_most=9999)])
agent = Agent(llm=lambda messages: "word " * 1000, reflection=config)
"""


@pytest.mark.parametrize("output", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize("room", [0, 20_000, 120_000])
def test_a_full_disk_is_named(tmp_path, output, room):
    def batch(**options):
        command = "-B", "-m", "reflectfsm", "batch", "in.csv", "-o", output, "--agent", "shop:agent"
        return subprocess.run(
            [sys.executable, *command], cwd=tmp_path, capture_output=True, text=True, **options
        )

    (tmp_path / "shop.py").write_text(AGENT)
    (tmp_path / "in.csv").write_text("prompt\n" + "".join(f"Item {n}\n" for n in range(40)))
    done = batch(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "the disk is full" in done.stderr
    assert "Free some space" in done.stderr
    assert (batch().returncode, len(rows_of(tmp_path / output))) == (0, 40)
