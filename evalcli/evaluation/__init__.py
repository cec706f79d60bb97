"""Datasets and predictions to results: fitting, scoring, comparisons, slices and gates."""
