"""The spellings of a missing value."""

# Missing in every column.
EMPTY_MARKERS = frozenset({"", "?"})
# Missing in a numeric column. In a label column, each may also be a label, such as the country code NA.
NA_SPELLINGS = frozenset({"NA", "N/A", "NaN", "null", "na", "n/a", "nan", "NAN", "NULL", "Null", "<NA>"})
POSSIBLY_MISSING_TEXTS = EMPTY_MARKERS | NA_SPELLINGS
# Numeric columns are compared in lower case.
MISSING_NUMBER_TEXTS = frozenset(text.lower() for text in POSSIBLY_MISSING_TEXTS)
