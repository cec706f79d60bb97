"""The Arrow helpers, dictionary columns and id encoding agree with plain Python."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalcli.io import arrow
from evalcli.io.cells import DictionaryColumn, convert_to_text, from_objects
from evalcli.io.ids import encode_ids

text_lists = st.lists(st.text("ab \0\x7fé😀\u00a0", max_size=3) | st.text("ab", max_size=10), max_size=12)


@given(text_lists, text_lists, st.sampled_from([0, 600]))
def test_concatenated_dictionary_has_distinct_entries(first, second, unique_count):
    first = [*map(str, range(unique_count)), *first]
    parts = [DictionaryColumn.from_cells(arrow.from_strings(texts)) for texts in (first, second)]
    for count, expected in (1, first), (2, first + second):
        column = DictionaryColumn.concatenate(parts[:count])
        assert column.to_array().to_pylist() == expected
        assert len(column.dictionary) == len(set(expected))


@pytest.mark.parametrize("min_partitioned_size", [0, 100])
@given(text_lists, text_lists)
def test_ids_share_a_code_only_when_equal(min_partitioned_size, first, second):
    columns = [[text + "x" for text in texts] for texts in (first, second)]
    codes, count = encode_ids([arrow.from_strings(column) for column in columns], 1, min_partitioned_size)
    ids = columns[0] + columns[1]
    assert len(set(zip(codes.tolist(), ids, strict=True))) == len(set(codes.tolist())) == len(set(ids)) == count


@given(text_lists)
def test_trimming_and_searching_match_python(texts):
    cells = arrow.from_strings(["skipped ", *texts])[1:]
    assert arrow.trim_text(cells).to_pylist() == [text.strip() for text in texts]
    assert arrow.contains_any(cells, "aba", "é", chunk_bytes=2) == any(part in "".join(texts) for part in ("aba", "é"))


def test_float_texts_equal_those_of_python_objects():
    rng = np.random.default_rng(0)
    scales = 10.0 ** rng.integers(-8, 20, 3000)
    edges = [0.0, -0.0, 1e-4, 9.999e-5, 1e10, 9999999999.5, 1e16, 5e-324, np.nan, np.inf, -np.inf]
    values = np.concatenate([edges, rng.normal(size=3000) * scales, rng.integers(-99, 99, 3000) * scales])
    assert convert_to_text(arrow.from_numpy(values)).equals(from_objects(values.tolist()))
