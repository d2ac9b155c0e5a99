"""Runs scripts for the peers, which are the other libraries that the benchmarks compare with.

Each peer is installed on first use in a virtual environment of its own, in benchmarks/.work/envs.
It runs with its telemetry turned off.
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = HERE / ".work"
PACKAGES = {
    "praisonai": ["praisonaiagents==1.7.17"],
    "langgraph": ["langgraph==1.3.6", "langchain-openai"],
    "dspy": ["dspy==3.5.1"],
    "mellea": ["mellea==0.8.0"],
    "litellm_proxy": ["litellm[proxy]==1.108.22"],
    "its_hub": ["its-hub==1.2.0"],
    "pydantic_ai": ["pydantic-ai-slim[openai]==2.82.0"],
}
QUIET_ENVIRONMENT = {
    "DO_NOT_TRACK": "true",
    "PRAISONAI_TELEMETRY_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENAI_API_KEY": "unused",
    "PYTHONDONTWRITEBYTECODE": "",  # Every system's start-up is timed with cached bytecode.
}


def python_for(system):
    """Return the Python of a peer's environment, or this Python if the system is no peer."""
    if system not in PACKAGES:
        return sys.executable
    python = WORK / "envs" / system / "bin" / "python"
    installed_marker = python.with_name("ready")
    if not installed_marker.exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PACKAGES[system]], check=True)
        installed_marker.touch()
    return python


def run(system, script, *arguments, env=None):
    """Run the script in the system's environment, and return the last line that it prints."""
    done = subprocess.run(
        [python_for(system), HERE / script, system, *map(str, arguments)],
        env=os.environ | QUIET_ENVIRONMENT | (env or {}),
        cwd=WORK,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{script} failed for {system}:\n{done.stderr[-3000:]}")
    return done.stdout.splitlines()[-1]
