"""Columns to true values and predictions, with one decoder per target type."""
