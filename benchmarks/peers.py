"""Each peer in a throwaway environment of its own, with its telemetry off."""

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
    "optillm": ["optillm==0.4.0"],
    "litellm_proxy": ["litellm[proxy]==1.108.22"],
    "its_hub": ["its-hub==1.2.0"],
    "pydantic_ai": ["pydantic-ai-slim[openai]==2.82.0"],
}
QUIET = {
    "DO_NOT_TRACK": "true",
    "PRAISONAI_TELEMETRY_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENAI_API_KEY": "unused",
    "PYTHONDONTWRITEBYTECODE": "",  # start-up is measured with compiled modules, for everyone
}


def python_for(system):
    if system not in PACKAGES:
        return sys.executable
    python = WORK / "envs" / system / "bin" / "python"
    if not (ready := python.with_name("ready")).exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PACKAGES[system]], check=True)
        ready.touch()
    return python


def run(system, script, *arguments, env=None):
    """The last line that `script` prints in that system's environment."""
    done = subprocess.run(
        [python_for(system), HERE / script, system, *map(str, arguments)],
        env=os.environ | QUIET | (env or {}),
        cwd=WORK,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{script} failed for {system}:\n{done.stderr[-3000:]}")
    return done.stdout.splitlines()[-1]
