"""Measures speed, memory, agreement with the 2020 code, and the coverage of intervals."""
