"""Divisions of a dataset into train and test indices."""
