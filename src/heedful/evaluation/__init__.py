"""Accuracy, calibration and speed of the hearing."""
