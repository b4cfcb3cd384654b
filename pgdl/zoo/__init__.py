"""Trains grids of models, and writes them as tasks."""
