"""Optimization algorithms on numpy arrays, which find the optimal constants of the metrics."""
