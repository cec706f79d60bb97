"""An invalid spec gives exit status 2 and a message that names the cause."""

import pytest

# A spec, and a part of its message.
INVALID_SPECS = {
    "by: [y, y]": 'lists "y" twice',
    "labels: no": "must be a list or a range",
    "bounds: [5, 1]": "a lower and an upper limit",
    "confidence: 95": "Write 95% as 0.95",
    "test_size: 1.5": "a number of rows",
    "csv: {delimiter: ';;'}": "one ASCII character",
    "csv: {decimal: x}": "Give one of",
    "csv: {encoding: rot13}": "Common ones are",
    "csv: {encoding: utf-32}": "is not utf-32 text",
    "csv: {decimal: ',', thousands: ','}": "the same character",
    "csv: {skip: 9}": "leaves no line",
    "epsilon: -1": "at least 0",
    "seed: 0.5": "an integer",
    "missing: skip": "drop, error",
    "epsilon: 1\nε: 2": "given twice",
    "loss: mr\n---\nloss: nll": "a second YAML document",
    "loss: *mr": "refers to nothing",
    "loss: [mr": "is closed",
    "folds: 2": "splits one file",
    "data: test.csv": "replaces train and test",
    "loss: mr@3": "write mr",
    "loss: [rmse, f1]": "different target spaces",
    "labels: [0, 1, 2]\ntarget_space: binary": "two labels, not 3",
    "cost_matrix: {0: {1: 1}, 1: {0: 2}, 1.0: {0: 3}}": "two costs",
    "models: {baseline: {prediction: y}}": "reserved name",
    "models: {m: {prediction: y, probability: p}}": "exactly one of",
    "models: {m: {mean: p}}": "both mean and std",
    "models: {m: {constant: 1, file: test.csv}}": "has no file",
    "models: {m: {probabilities: p}}": "write a pattern with {label}",
    "models: {m: {probability: p, threshold: 20}}": "Write 20% as 0.2",
    "models: {m: {constant: {0: 0.5, 1: 0.6}}}": "sum to 1.1",
    "models: {m: {constant: {0: 20, 1: 80}}}": "cannot be 20",
    "models: {m: {constant: {2: 1}}}": 'unknown label "2"',
    "models: {m: {prediction: q}}\nmetrics: nll": "no value under any",
    "models: {m: {probability: p}}\ntarget_space: nominal": "a single probability",
    "models: {m: {ranked: e}}\ntarget_space: nominal": "has no prediction",
    "models: {m: {mean: p, std: n}}\ntarget_space: continuous": "cannot be negative",
    "models: {m: {constant: {mean: 1}}}\ntarget_space: continuous": "must be a number",
    "models: {m: {constant: {2: 0.5}}}\ntarget_space: set": "is not a label",
    "models: {m: {prediction: y, file: test.csv}}\nid: e": 'column "e" has no id',
    "gates: [{metric: mr}]": "needs a metric and one of",
    "gates: [{metric: mr, max: 1, margin: 1}]": "requires no_worse_than",
    "gates: [{metric: mr, beats: baseline}]": "needs a model",
    "models: {m: {prediction: q}}\ngates: [{model: m, metric: mr, beats: m}]": "are both",
    "models: {m: {prediction: q}}\ngates: [{model: m, metric: mr, min_skill: 20}]": "at most 1",
}


@pytest.mark.parametrize("spec", INVALID_SPECS)
def test_invalid_spec_is_rejected(shell, spec):
    assert INVALID_SPECS[spec] in shell.error(f"target: y\n{spec}", test="y,p,e,n,q\n0,0.2,,-1,0\n1,0.7,1,1,1\n")


@pytest.mark.parametrize(
    ("spec", "flags", "expected"),
    [
        ("labels: [0, 1]", "", "needs a model of probabilities"),
        ("models: {m: {probability: p}}", "", "needs labels and a cost_matrix"),
        ("models: {m: {probability: p}}", "--model n", 'is named "n"'),
        ("[1]", "", "a YAML mapping"),
        ("# nothing", "", "the spec is empty"),
    ],
)
def test_invalid_decide_spec_is_rejected(shell, spec, flags, expected):
    shell.write({"s.yaml": spec, "p.csv": "p\n0.5\n"})
    run = shell(f"decide s.yaml p.csv {flags}")
    assert run.status == 2 and expected in run.err
