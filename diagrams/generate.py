"""Draws the state diagram from the table that runs, and the README's picture from a real page."""

import re
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from reflectfsm import Agent, ReflectionConfig, checks
from reflectfsm._apps.views.diagram import mermaid
from reflectfsm._apps.views.pages import trace_page
from reflectfsm.testing import ScriptedModel, approval

HERE = Path(__file__).parent
README = HERE.parent / "README.md"

(HERE / "states.mmd").write_text(mermaid())
README.write_text(re.sub(r"(?s)(?<=```mermaid\n).*?(?=```)", mermaid(), README.read_text()))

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
    page.screenshot(path=HERE.parent / "docs" / "trace.png")
