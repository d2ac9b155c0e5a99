"""Measure on your own cases whether reflection beats asking again, and the judges beat chance."""

from ._calibrate import Calibration, calibrate
from ._compare import Comparison, compare

__all__ = ["Calibration", "Comparison", "calibrate", "compare"]
