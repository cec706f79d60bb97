"""Confidence intervals and variance estimators."""
