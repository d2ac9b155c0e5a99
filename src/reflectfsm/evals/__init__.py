"""Measure on your own cases whether reflection beats asking again, and the judges beat chance."""

from ._calibrate import Calibration, calibrate
from ._compare import compare
from ._comparison import Comparison

__all__ = ["Calibration", "Comparison", "calibrate", "compare"]
