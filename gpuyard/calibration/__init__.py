"""Fitting what a job log leaves out, until the simulation reproduces the waits that it recorded."""

from gpuyard.calibration.calibrator import calibrate

__all__ = ["calibrate"]
