"""The CSV writer bounds the size of its chunks."""

import numpy as np

from evalcli._utils.parallel import ParallelOptions
from evalcli.io import arrow
from evalcli.reporting.csv_writer import iter_csv_chunks


def test_long_dictionary_entries_give_chunks_of_fewer_rows():
    column = arrow.make_dictionary_array(arrow.from_strings(["a," * 1000, "=b"]), np.arange(100) % 2)
    chunks = list(iter_csv_chunks([("p", column)], ParallelOptions(1, 100)))
    assert b"".join(chunks) == b"p\n" + (b'"' + b"a," * 1000 + b"\"\n'=b\n") * 50
    assert max(map(len, chunks)) <= 100 * 100
