import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from reflectfsm import Agent, ReflectionConfig, Reply
from reflectfsm._apps.cli import main
from reflectfsm.testing import ScriptedModel

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
COMMAND = [sys.executable, "-m", "reflectfsm"]


def scripted(*replies, agent=None, **config):
    """An agent that reflects, and the model that follows these replies."""
    model = ScriptedModel(replies)
    return Agent(llm=model, reflection=ReflectionConfig(**config), **agent or {}), model


def said(request):
    return "\n".join(str(message["content"]) for message in request.messages)


def says_good(text):
    return [] if "good" in text else ["Say good."]


def python(code, **options):
    command = [sys.executable, "-W", "error", "-c", code]
    return subprocess.run(command, capture_output=True, text=True, timeout=100, **options)


def cli(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def result_of(reply, prompt="Go.", tools=(), **options):
    return Agent(llm=ScriptedModel([reply]), tools=tools).batch([{"prompt": prompt, **options}])[0]


def raising(error):
    def mine(text):
        raise error

    return mine


def judge_with(check, runner):
    return runner.invoke(scripted("a", checks=[check], critic=False, max_iterations=1)[0], "Go.")


def named_model(name, *replies, cost=0.0):
    priced = [Reply(r, "stop", (), 10, 10, cost) if isinstance(r, str) else r for r in replies]
    model = ScriptedModel(priced)
    model.name = name
    return model
