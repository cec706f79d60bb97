"""Array operations, on their paths for large and for sparse inputs."""

from itertools import accumulate

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tasks import evaluate_loss, generate_task

from evalcli import evaluate
from evalcli._utils import arrays
from evalcli.core import ragged
from evalcli.solvers import label_totals


@pytest.mark.parametrize("weighted", [False, True])
def test_large_sorts_give_exact_median(weighted):
    random = np.random.default_rng(0)
    # Neighbours that differ only in their last bits, on both sides of 0.
    y = random.choice([-1.0, 1.0], 600_001) + random.integers(0, 10**6, 600_001) * 2.0**-52
    frame = pd.DataFrame({"y": y, "w": random.integers(1, 4, len(y))})
    report = evaluate(train=frame, target="y", loss="mae", weight="w" if weighted else None)
    assert report.to_dict()["baselines"]["mae"]["prediction"] == np.median(np.repeat(y, frame["w"] if weighted else 1))


@pytest.mark.parametrize(("space", "loss"), [("set", "f1"), ("set", "nll"), ("set", "map"), ("ranking", "auc")])
def test_sparse_and_dense_tables_give_equal_values(monkeypatch, space, loss):
    spec, frame = generate_task(space, 0)
    dense = evaluate_loss(spec, frame, loss, by="g")
    for module in arrays, ragged, label_totals:
        monkeypatch.setattr(module, "is_dense", lambda *_: False)
    sparse = evaluate_loss(spec, frame, loss, by="g")
    assert sparse["group_baselines"][loss]["train"] == pytest.approx(dense["group_baselines"][loss]["train"])


@given(st.lists(st.integers(0, 3), max_size=8))
def test_row_indices_skip_empty_rows(sizes):
    rows = ragged.RaggedArray(np.array([0, *accumulate(sizes)]), np.zeros(sum(sizes), np.int32))
    assert rows.get_row_indices().tolist() == [row for row, size in enumerate(sizes) for _ in range(size)]


@pytest.mark.parametrize("expected_size", [0, 10, 1000])
def test_growing_array_keeps_all_parts_and_does_not_modify_them(expected_size):
    parts = [np.arange(float(size)) for size in (0, 3, 0, 1, 40, 7, 200)]
    array = arrays.GrowingArray()
    for part in parts:
        part.flags.writeable = False
        array.append(part, expected_size)
    assert array.get_values().tolist() == np.concatenate(parts).tolist()
