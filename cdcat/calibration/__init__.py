"""From pilot responses and a Q-matrix to a calibrated bank."""

from cdcat.calibration._calibrate import calibrate
from cdcat.calibration._fit import Calibration

__all__ = ["Calibration", "calibrate"]
