"""Predictors that use no features."""
