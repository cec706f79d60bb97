"""YAML, flags and Python values to one frozen config per stage. Only syntax and types are checked; no data is read."""
