"""Runs a stored run again under an agent's current rules, without a model or a tool.

`job.py` gives the stored task the agent's settings, `recording.py` decides which stored answers
still apply, and `changes.py` says how the two results differ. The loop is that of `replaying.py`.
"""

from .changes import Rerun
from .job import run_again

__all__ = ["Rerun", "run_again"]
