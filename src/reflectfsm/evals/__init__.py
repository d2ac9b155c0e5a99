"""Measures, on your own cases, whether reflection beats asking again and the judges beat chance.

`compare` answers each case in several *variants*, such as the agent and its own first drafts, and
grades the answers. `calibrate` checks the agent's *judges*, which are its checks and its critic,
against labels that you trust. docs/measuring.md explains both.
"""

from ._calibrate import Calibration, calibrate
from ._compare import compare
from ._comparison import Comparison

__all__ = ["Calibration", "Comparison", "calibrate", "compare"]
