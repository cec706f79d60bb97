"""Errors, formatting, array operations and limits that every layer uses."""
