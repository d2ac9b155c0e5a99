"""Follows a page of the manual from top to bottom, as a reader would.

A block's language says what is done with it:

- `python` runs, in one namespace for the whole page.
- `sh` runs one command at a time. A server keeps running until the end of the page.
- `console` is the same, but each command starts with `$ ` and is followed by its output.
- `text` is the output of the `python` or `sh` block before it. `json` is a part of that output.
- `toml`, `csv` and `markdown` are saved under the file name in the paragraph before them.
- `diff` is applied to the Python file that the paragraph before it names.

In an output, `...` stands for any text within a line. On a line of its own, it stands for any
number of lines. In a command, `RUN_ID` stands for the id of a run in `traces/`.
"""

import io
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from helpers import ROOT, cli
from loopback import eventually
from markdown_it import MarkdownIt
from ollama_server import free_port

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SUFFIXES = {"toml": ".toml", "csv": ".csv", "markdown": ".md", "diff": ".py"}
# The flags that move each server to a free port. A worker listens on none.
SERVERS = {
    "reflectfsm serve": "--port {port}",
    "reflectfsm worker": "",
    "temporal server": "--headless --port {port}",
}
COMPLETED = 0
NOT_APPROVED = 3

# The blocks that are not followed, by page and first words, with the reason for each.
NOT_FOLLOWED = {
    ("README.md", "pip install"): "test_install.py installs, and test_examples.py runs the demo.",
    ("README.md", "reflection.transition"): "It is a log. test_readme_and_tutorial.py compares it.",
    ("README.md", "flowchart"): "It is a diagram. test_diagrams.py compares it.",
    ("machine.md", "stateDiagram"): "It is a diagram. test_diagrams.py compares it.",
    ("tutorial.md", "pip install"): "It needs the network. test_install.py installs the package.",
    ("critic.md", "You review a draft"): "It is a prompt. test_critic.py compares it.",
    ("critic.md", "Does the draft have"): "It is a prompt. test_critic.py compares it.",
    ("critic.md", "Give the whole new"): "It is a prompt. test_critic.py compares it.",
    ("sources.md", "You check whether"): "It is a prompt. test_supported_by_llm.py compares it.",
    ("testing.md", "AssertionError: The fix"): "Its code is not shown. test_pages.py compares it.",
    ("prose.md", "criterion ="): "It is part of a file. test_pages.py uses it.",
    ("prose.md", "repos:"): "pre-commit needs the network. test_pages.py checks the hooks' names.",
}


@dataclass
class Block:
    page: str
    line: int
    language: str
    text: str
    introduction: str  # the paragraph before the block
    output: "Block | None" = None

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def file(self):
        """Return the file that the introduction names for this block, if it names one."""
        if self.language not in SUFFIXES:
            return None
        suffix = re.escape(SUFFIXES[self.language])
        names = re.findall(rf"`([\w/-]+{suffix})`", self.introduction)
        return Path(names[-1]) if names else None

    @property
    def is_listed(self):
        starts = tuple(start for page, start in NOT_FOLLOWED if page == self.page)
        return self.text.startswith(starts)

    @property
    def can_be_followed(self):
        return self.language in ("python", "sh", "console") or self.file is not None


def blocks_of(page):
    """Return a page's code blocks. An output is attached to the block that prints it."""
    blocks = []
    introduction = ""
    previous = None  # the last block in this section
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type == "heading_open":
            previous = None
        elif token.type == "inline":
            introduction = token.content
        elif token.type in ("fence", "code_block"):
            block = Block(page.name, token.map[0] + 1, token.info, token.content, introduction)
            follows_code = previous and previous.language in ("python", "sh")
            if follows_code and block.language in ("text", "json") and not block.is_listed:
                previous.output = block
            else:
                blocks.append(block)
            previous = block
            introduction = ""
    return blocks


def matches(shown, printed):
    """Return whether the printed text is the one shown, where `...` stands for omitted text."""
    pattern = ""
    for line in shown.splitlines():
        if line == "...":
            pattern += r"(?:.*\n)*"
        else:
            pattern += ".*".join(map(re.escape, line.rstrip().split("..."))) + r" *\n"
    return re.fullmatch(pattern, printed) is not None


def is_part_of(shown, value):
    """Return whether a JSON value is the one shown, apart from omitted keys."""
    if isinstance(shown, dict) and isinstance(value, dict):
        return all(key in value and is_part_of(shown[key], value[key]) for key in shown)
    if isinstance(shown, list) and isinstance(value, list):
        return len(shown) == len(value) and all(map(is_part_of, shown, value))
    return shown == value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def stop(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)


class Reader(ExitStack):
    """Follows blocks in the current folder, and stops the servers that they start on exit."""

    def __init__(self):
        super().__init__()
        self.names = {"__name__": "docs"}
        self.before = {}  # for the start of a command, a function to call before it
        self.typed = ""  # the answers to a command's questions
        self.run_id = None  # by default, the latest run
        self._exports = []
        self._port = free_port()

    def follow_page(self, page):
        for block in blocks_of(page):
            if block.can_be_followed and not block.is_listed:
                self.follow(block)

    def follow(self, block):
        if block.language == "python":
            with redirect_stdout(io.StringIO()) as printed:
                exec(compile(block.text, str(block), "exec"), self.names)
            self._compare(block.output, printed.getvalue())
        elif block.language == "sh":
            commands = filter(None, block.text.replace("\\\n", "").splitlines())
            self._compare(block.output, "".join(self._run(block, line) for line in commands))
        elif block.language == "console":
            self._follow_session(block)
        elif block.language == "diff":
            self._apply(block)
        else:
            block.file.parent.mkdir(parents=True, exist_ok=True)
            block.file.write_text(block.text, encoding="utf-8")

    def _follow_session(self, block):
        before, *steps = re.split(r"(?m)^\$ ", block.text)
        assert not before, f"{block} must start with a command."
        for step in steps:
            command, _, shown = step.partition("\n")
            printed = self._run(block, command, may_fail=bool(shown))
            if shown:
                assert matches(shown, printed), f"{block}: `{command}` prints:\n{printed}"

    def _apply(self, block):
        lines = block.text.splitlines(keepends=True)
        old = "".join(line[1:] for line in lines if not line.startswith("+"))
        new = "".join(line[1:] for line in lines if not line.startswith("-"))
        text = block.file.read_text(encoding="utf-8")
        assert old in text, f"{block} does not apply to {block.file}."
        block.file.write_text(text.replace(old, new), encoding="utf-8")

    def _compare(self, output, printed):
        if output is None:
            return
        if output.language == "json":
            is_real = is_part_of(json.loads(output.text), json.loads(printed))
        else:
            is_real = matches(output.text, printed)
        assert is_real, f"{output} is not the real output, which is:\n{printed}"

    def _run(self, block, command, may_fail=False):
        """Run a command, and return what it writes to the terminal."""
        for start in list(self.before):
            if command.startswith(start):
                self.before.pop(start)()
        command = re.sub(r"\s+# .*", "", command)
        command = re.sub(r"(localhost|127\.0\.0\.1):\d+", f"127.0.0.1:{self._port}", command)
        if "RUN_ID" in command:
            latest = max(Path("traces").glob("*.jsonl"), key=os.path.getmtime)
            command = command.replace("RUN_ID", self.run_id or latest.stem)
        if command.startswith("export "):
            self._exports.append(command)
            return ""
        for server, flags in SERVERS.items():
            if re.match(rf"(\w+=\S+ )*{server} ", command):
                self._start_server(block, command.removesuffix("&"), flags)
                return ""
        exit_code, printed = self._complete(command)
        is_ours = command.startswith("reflectfsm ")
        succeeded = exit_code == COMPLETED or (is_ours and exit_code == NOT_APPROVED)
        assert succeeded or may_fail, f"{block}: `{command}` failed:\n{printed}"
        return printed

    def _complete(self, command):
        """Return a command's exit code and output."""
        needs_a_process = self._exports or re.search(r"[|<>&;$*]|--agent", command)
        if command.startswith("reflectfsm ") and not needs_a_process:
            # A new process would spend several seconds on importing LiteLLM.
            done = cli(*shlex.split(command)[1:], input=self.typed)
            return done.exit_code, done.output
        process = self._start(command, subprocess.PIPE)
        printed, _ = process.communicate(self.typed, timeout=120)
        return process.returncode, printed

    def _start_server(self, block, command, flags):
        server = self._start(f"{command} {flags.format(port=self._port)}", output=None)
        if flags:
            eventually(lambda: server.poll() is not None or is_listening(self._port), 120)
            assert is_listening(self._port), f"{block}: `{command}` did not start."

    def _start(self, command, output):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        process = subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", "\n".join([*self._exports, command])],
            env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )
        self.enter_context(process)
        self.callback(stop, process)
        return process
