"""The only layer that joins config, io and evaluation: load, align, validate and run a task."""
