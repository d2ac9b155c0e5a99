"""`reflectfsm run`: one prompt, with live progress on stderr and the answer alone on stdout."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from ..._kit import prepare
from .agents import build_agent, ensure_model
from .flags import (
    EXISTING_FILE,
    agent_flags,
    encoding_flag,
    json_flag,
    otherwise_flag,
    source_files_flag,
)
from .loading import decode_text, read_sources, read_text
from .output import execute_with_progress, print_result_and_exit


@click.command()
@click.argument("prompt", required=False)
@agent_flags
@click.option(
    "--draft", type=EXISTING_FILE, help="A text file to evaluate and improve as the first draft."
)
@source_files_flag
@otherwise_flag
@encoding_flag
@click.option("--diff", is_flag=True, help="Print what changed since the first draft, as a diff.")
@json_flag("the whole result")
def run(prompt: str | None, draft: Path | None, diff: bool, as_json: bool, **flags: Any) -> None:
    """Answer one prompt.

    Without PROMPT, the prompt is read from standard input. Progress goes to stderr, and the answer
    goes to stdout.
    """
    encoding = flags["encoding"]
    if prompt == "-" or (prompt is None and not sys.stdin.isatty()):
        prompt = decode_text(sys.stdin.buffer.read(), "The input", encoding)
        prompt = prompt.replace("\r\n", "\n").strip()
    if not prompt or not prompt.strip():
        raise click.UsageError('Give a prompt: reflectfsm run "...", or on standard input.')
    with redirect_stdout(sys.stderr):  # What the user's own code prints is not part of the answer.
        agent = ensure_model(build_agent(flags))
        draft_text = read_text(draft, encoding) if draft else None
        options = {"draft": draft_text, "sources": read_sources(flags["sources"], encoding) or None}
        result = execute_with_progress(prepare(agent, prompt, options))
    print_result_and_exit(result, as_json=as_json, as_diff=diff, draft=draft_text)
