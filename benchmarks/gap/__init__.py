"""Trains the models that gap_estimate is judged on, and judges it."""
