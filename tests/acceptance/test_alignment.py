"""Predictions from another file belong to their rows, or the run stops."""

import pandas as pd
import pytest

from evalcli import InputError, evaluate

SPEC = "target: y\nloss: mae\ntarget_space: continuous\nmodels: {{m: {{file: m.csv, prediction: p{}}}}}\n"
POSITIONAL = SPEC.format("")


def get_error(shell, spec, test, predictions):
    return shell.report(spec, test=test, m=predictions)["models"]["m"]["test"]["mae"]


@pytest.mark.parametrize(
    ("test", "predictions", "column"),
    [
        ("day,y\na,1\na,2\nb,3\n", "day,p\nb,3\na,1\na,2\n", "day"),
        ("shop,day,y\nx,a,1\nx,b,2\n", "shop,day,p\nx,b,2\nx,a,1\n", "day"),
        (",y\n2,1\n0,2\n1,3\n", ",p\n0,2\n1,3\n2,1\n", "index"),
        ('"","y"\n"2",1\n"1",2\n', '"","p"\n"1",2\n"2",1\n', "index"),
        ("y\n0.1\n2.50\n", "y,p\n2.5,2\n0.10000000149,0\n", "y"),
        ("id,y\n1,1\n2,2\n", "id,p\n1,1\n3,2\n", "id"),
    ],
    ids=["repeated values", "second column", "pandas index", "R row names", "rounded target", "different ids"],
)
def test_reordered_column_is_rejected(shell, test, predictions, column):
    message = shell.error(POSITIONAL, test=test, m=predictions)
    assert f'column "{column}"' in message and "align: position" in message
    assert shell.run(SPEC.format(", align: position"), test=test, m=predictions).status == 0


@pytest.mark.parametrize(
    ("test", "predictions"),
    [
        ("client,y\na,1\nb,2\n", "client,p\na,1\nb,2\n"),
        ("client,y\na,1\nb,2\n", "client,p\nx,1\nz,2\n"),
        (",y\n70,1\n12,2\n", ",p\n0,1\n1,2\n"),
        ("y,p\n1,2\n2,1\n", "p\n1\n2\n"),
        ("x,x,y\n1,2,1\n3,4,2\n", "x,p\n3,1\n1,2\n"),
    ],
    ids=["same order", "other values", "new index", "prediction column", "ambiguous name"],
)
def test_rows_match_by_position_without_evidence_of_reordering(shell, test, predictions):
    assert get_error(shell, POSITIONAL, test, predictions) == 0


@pytest.mark.parametrize(
    ("id_key", "test", "predictions"),
    [
        ("[shop, day]", "shop,day,y\nx,1,1\nx,2,2\nz,1,3\n", "day,shop,p\n1,z,3\n2,x,2\n1,x,1\n"),
        ("[a, b]", "a,b,y\n1,23,1\n12,3,2\n", "a,b,p\n12,3,2\n1,23,1\n"),
        ("index", ",y\n7,1\n3,2\n", ",p\n3,2\n7,1\n"),
        ("id", "id,y\n1200000,1\n5,2\n", "id,p\n5,2\n1.2e+06,1\n"),
        ("id", "id,y\n1,1\n2,2\n1,1\n", "id,p\n2,2\n1,1\n"),
        ("id", "id,y\n1,1\n1,2\n", "id,p\n1,1\n1,2\n"),
    ],
    ids=["composite", "no concatenation", "index", "R notation", "repeated in test", "repeated in one order"],
)
def test_rows_are_joined_on_ids(shell, id_key, test, predictions):
    assert get_error(shell, f"{POSITIONAL}id: {id_key}", test, predictions) == 0


def test_repeated_ids_in_another_order_are_rejected(shell):
    message = shell.error(f"{POSITIONAL}id: id", test="id,y\n1,1\n1,2\n2,3\n", m="id,p\n2,3\n1,1\n1,2\n")
    assert 'the id "1" is repeated' in message


def test_dataframe_index_is_checked_and_joined():
    test = pd.DataFrame({"y": [1.5, 2.5, 3.5]}, index=[2, 0, 1])
    keys = {"test": test, "target": "y", "loss": "mae", "models": {"m": {"file": test.sort_index(), "prediction": "y"}}}
    with pytest.raises(InputError, match=r"id: \[index\]"):
        evaluate(**keys)
    assert evaluate(id="index", **keys).to_dict()["models"]["m"]["test"]["mae"] == 0


@pytest.mark.parametrize("last_row", ["", "Total,0\n"])
def test_dropped_summary_row_needs_no_prediction(shell, last_row):
    spec, test = f"{POSITIONAL}summary_rows: drop", "k,y\na,10.25\nb,20.5\nc,31.5\nTotal,62.25\n"
    assert get_error(shell, spec, test, f"k,p\na,10.25\nb,20.5\nc,31.5\n{last_row}") == 0
    assert 'column "k"' in shell.error(spec, test=test, m=f"k,p\nb,20.5\na,10.25\nc,31.5\n{last_row}")


@pytest.mark.parametrize(
    ("test", "reordered", "ordered"),
    [
        ("y\n1\n0\n", "y,p\nFalse,0\nTrue,1\n", "y,p\nTrue,1\nFalse,0\n"),
        ("y\n1.0\n0.0\n", "y,p\nFALSE,0\nTRUE,1\n", "y,p\nTRUE,1\nFALSE,0\n"),
        ("y\n5\n7\n", ",p\n1,7\n0,5\n", ",p\n0,5\n1,7\n"),
        ("y\n5\n7\n", ",p\n1,7\n0,5\n", ",p\n9,5\n4,7\n"),
        ("key,y\na,5\nb,7\n", ",p\n1,7\n0,5\n", ",key,p\n1,a,5\n0,b,7\n"),
    ],
    ids=["boolean target", "uppercase boolean", "implicit index", "index of a subset", "order confirmed by a key"],
)
def test_order_check_uses_booleans_and_the_implicit_index(shell, test, reordered, ordered):
    assert "align: position" in shell.error(POSITIONAL, test=test, m=reordered)
    assert get_error(shell, POSITIONAL, test, ordered) == 0
