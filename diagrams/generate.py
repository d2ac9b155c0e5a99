"""Draws the state diagram from the table that runs, into states.mmd and the README."""

import re
from pathlib import Path

from reflectfsm._views.diagram import mermaid

HERE = Path(__file__).parent
README = HERE.parent / "README.md"

(HERE / "states.mmd").write_text(mermaid())
README.write_text(re.sub(r"(?s)(?<=```mermaid\n).*?(?=```)", mermaid(), README.read_text()))
