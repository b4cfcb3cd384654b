"""Runs a submission over tasks of trained models. Works on Python 3.6 with TensorFlow 2.2, and on today's."""
