"""Files and DataFrames to tables of named Arrow columns."""
