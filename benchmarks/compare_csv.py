"""Fails unless two CSV files hold the same table: `python compare_csv.py FILE FILE`."""

import sys

import polars as pl
from polars.testing import assert_frame_equal

assert_frame_equal(*map(pl.read_csv, sys.argv[1:]))
