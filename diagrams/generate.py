"""Draws the state diagrams from the table that runs, and the README's picture from a real page."""

import re
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from reflectfsm import Agent, ReflectionConfig, checks
from reflectfsm._apps.views.diagram import edges, mermaid
from reflectfsm._apps.views.pages import trace_page
from reflectfsm.machine import State
from reflectfsm.testing import ScriptedModel, approval

ROOT = Path(__file__).parent.parent

# The README labels only the arrows of the usual paths, each with its usual cause.
USUAL_CAUSES = {
    (State.DRAFT, State.EVALUATE): "first draft",
    (State.EVALUATE, State.IMPROVE): "not approved",
    (State.IMPROVE, State.EVALUATE): "new draft",
    (State.EVALUATE, State.DONE): "approved, or a limit is reached",
    (State.EVALUATE, State.PARSE_ERROR): "unreadable response",
    (State.PARSE_ERROR, State.EVALUATE): "ask again",
}


def overview():
    """Return the README's diagram. It has all the table's arrows, with the rare ones dotted."""
    lines = ["flowchart TD"]
    for source, dest in edges():
        cause = USUAL_CAUSES.get((source, dest))
        lines.append(f"{source} -->|{cause}| {dest}" if cause else f"{source} -.-> {dest}")
    return "\n    ".join(lines) + "\n"


def replace_diagram(page, diagram):
    text = page.read_text(encoding="utf-8")
    page.write_text(re.sub(r"(?s)(?<=```mermaid\n).*?(?=```)", diagram, text), encoding="utf-8")


def photograph_trace_page(path):
    drafts = [
        "Order 1042 left our store today. We guarantee that it arrives within 2 days.",
        "Order 1042 left our store today. We guarantee that it is on its way.",
        "Order 1042 left our store today, and is on its way.",
    ]
    judges = ReflectionConfig(checks=[checks.forbids("guarantee"), checks.sourced()])
    agent = Agent("Support", llm=ScriptedModel([*drafts, approval()]), reflection=judges)
    trace = agent.invoke("Where is order 1042?").trace
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium") or shutil.which("google-chrome")
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.set_content(trace_page(trace))
        for _ in range(4):
            page.keyboard.press("j")
        page.screenshot(path=path)


if __name__ == "__main__":
    (ROOT / "diagrams" / "states.mmd").write_text(mermaid(), encoding="utf-8")
    replace_diagram(ROOT / "docs" / "machine.md", mermaid())
    replace_diagram(ROOT / "README.md", overview())
    photograph_trace_page(ROOT / "docs" / "trace.png")
