"""The parts of gap_estimate: its stand-in test set, and its calibration."""
