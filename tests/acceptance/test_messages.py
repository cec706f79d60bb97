"""Bad input stops the run with status 2, the location and a hint. The wording is in snapshots/messages.txt."""

import pytest
from read_options import run_in_blocks

NUMBERS, CLASSES = "target: y\ntarget_space: continuous\n", "target: y\ntarget_space: nominal\n"
BINARY, SETS, RANKINGS = (f"target: y\ntarget_space: {space}\n" for space in ("binary", "set", "ranking"))
ONE_TWO, NO_YES = {"train": "y\n1\n2\n"}, {"train": "y\nno\nyes\n"}
SCORED = {"test": "id,y,p,q\na,0,0.2,0\nb,1,0.7,1\n"}
ALIASES = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


def format_model_spec(fields, more=""):
    return f"{BINARY}models:\n  m: {{{fields}}}\n{more}"


FILES = {
    "a row with too many fields": (NUMBERS, {"train": "x,y\n1,5\n2,114,200\n3,7\n"}),
    "a row that is cut off": (NUMBERS, {"train": "y,x\n1,5\n\n2"}),
    "two rows whose counts cancel": (NUMBERS, {"train": "x,y\n1,5\n2\n3,4,5\n"}),
    "a value beyond the last name": (NUMBERS, {"train": "x,y,\n1,5,\n2,114,200\n"}),
    "an unclosed quote": (NUMBERS, {"train": 'y,x\n1,a\n2,"b\n3,c\n'}),
    "an unclosed quote before a later one": (NUMBERS, {"train": 'y,x\n1,"a\n2,b\n3,"c"\n'}),
    "a repeated header": (CLASSES, {"train": "x,y\n1,a\n\ufeffx,y\n2,b\n"}),
    "a repeated header with numbers": ("target: 2020\n", {"train": "id,2020\na,2.5\nid,2020\n"}),
    "a repeated header in one column": (CLASSES, {"train": "y\ncat\ndog\ny\ncat\n"}),
    "a totals row": (NUMBERS, {"train": "x,y\na,1.5\nb,\nc,2.5\nGrand Total,4\n"}),
    "a header in another case": (CLASSES, {"train": "x,y\n1,a\nX,Y\n2,b\n"}),
    "a header in another order": (CLASSES, {"train": "x,y\n1,a\ny,x\nb,2\n"}),
    "a totals row at the top": (NUMBERS, {"train": "x,y\nTotal,9\na,1.5\nb,2.5\nc,5\n"}),
    "a totals row without a word": (NUMBERS, {"train": "x,y\n" + "a,1.5\n" * 6 + ",9\n"}),
    "a totals row below subtotals": (NUMBERS, {"train": "x,y\na,1\nb,3\nA,4\nc,5\nC,5\nGrand Total,9\n"}),
    "a totals row of labels": (CLASSES, {"train": "x,y\na,1\nb,0\nc,1\nSum,2\n"}),
    "a totals row above a footer": (NUMBERS, {"train": "x,y\na,1.5\nc,2.5\nTotal,4\nSource: sales,\n"}),
    "a totals row of labels above a footer": (CLASSES, {"train": "x,y\na,1\nb,0\nc,1\nSum,2\nSource: sales,\n"}),
    "a row of averages": (NUMBERS, {"train": "x,y\na,1.5\nb,2.5\nc,4.5\nd,5.5\ne,6\nAverage,4\n"}),
    "subtotals alone": (NUMBERS, {"train": "x,y\na,1.5\nb,2\nEast Total,3.5\nc,7\nd,8\nWest Total,15\n"}),
    "a second header": (CLASSES, {"train": "id,age,y\nID,How old?,Buy?\n" + "1,20,yes\n2,30,no\n" * 4}),
    "amounts with a unit as a target": ("", {"train": "y\n" + "".join(f"{n}.5 kg\n" for n in range(30))}),
    "fields between spaces": (NUMBERS, {"train": "x y\n1 2.5\n"}),
    "a weight that is too large": (CLASSES + "weight: w", {"train": "y,w\na,1\na,1e308\n"}),
    "a list that numpy shortened": (SETS, {"train": "y\n['a', '...']\n[0 1 2 ... 7 8 9]\n"}),
    "a list of flags": (SETS, {"train": 'y,x\n"[1, 0]",a\n?,b\n"[1, 1]",c\n'}),
    "a list of boolean flags": (SETS, {"train": "y\n[ True False False]\n[False  True  True]\n"}),
    "a list of float flags": (SETS, {"train": "y\n[1. 0. 0.]\n[0. 1. 1.]\n"}),
    "a mapping as a set": (SETS, {"train": "y\n['a']\n{'a': 1}\n"}),
    "a list of lists": (SETS, {"train": "y\n[1]\n[[1, 2], [3]]\n"}),
    "a list of scored items": (SETS, {"train": "y\n['a']\n[('a', 0.9)]\n"}),
    "rankings with arrows": (RANKINGS, {"train": "y\nA\nA->B->C\nC -> A\n"}),
    "a list as R writes it": (SETS, {"train": 'y\nb\nc("a", "b")\n'}),
    "a frozenset": (SETS, {"train": "y\nfrozenset({1, 2})\n"}),
    "a label with commas in brackets": (SETS, {"train": "y\nFood, Pets (cats, dogs)\n"}),
    "a tie in brackets": (RANKINGS, {"train": "y\nB>C>A\nA>(B=C)\n"}),
    "a tie in braces": (RANKINGS, {"train": "y\nB>C>A\nA>{B,C}\n"}),
    "a tie with a tilde": (RANKINGS, {"train": "y\nB>C>A\nA>B~C\n"}),
    "one ranking with commas": (RANKINGS, {"train": "y\nA>B>C\nB,A,C\n"}),
    "a column named twice": (NUMBERS, {"train": "title\ny,x,y\n1,2,3\n"}),
    "a misspelt column": ("target: prise\n", {"train": "Houses\nid;price\n1;2\n2;3\n"}),
    "no header": ("", {"train": "1.5\n2.5\n"}),
    "no target": ("", {"train": "x,y\n1,2\n"}),
    "an empty file": (NUMBERS, {"train": "\n"}),
    "no rows": (NUMBERS, {"train": "y\n"}),
    "no values": (NUMBERS, {"train": "x,y\n1,\n"}),
    "cp1252": (NUMBERS, {"train": "x,y\n" + "a,1\n" * 9 + "é,2\n"}),
    "text among numbers": (NUMBERS, {"train": 'x,y\r\n"a\r\nb",1\r\n\r\nc,about 7\r\n'}),
    "text among decimal commas": (NUMBERS, {"train": "x;y\na;1,5\nb;2,5\nc;12 kg\n"}),
    "infinity": (NUMBERS, {"train": "y\n1\n1e999\n"}),
    "a number too large to square": (NUMBERS, {"train": "y\n1\n1e200\n"}),
    "two decimal marks": (NUMBERS, {"train": "x;y\na;1.5\nb;2\nc;2,5\n"}),
    "two decimal marks in two files": (NUMBERS, {"train": "x;y\na;1,5\n", "test": "x;y\na;1.5\n"}),
    "decimals or thousands": (NUMBERS, {"train": "y\n1,234\n15\n"}),
    "a spreadsheet error among labels": (CLASSES, {"train": "y\na\n#N/A\n"}),
    "a missing target": (NUMBERS + "missing: error", {"train": "x,y\n1,1\n2,NA\n"}),
    "out of bounds": (NUMBERS + "bounds: [0, inf]", {"train": "y\n1\n-4\n"}),
    "out of a measure's domain": (NUMBERS + "loss: mape", ONE_TWO | {"test": "x,y\n1,\n2,0\n"}),
    "a negative weight": (CLASSES + "weight: w", {"train": "y,w\na,1\na,-1\n"}),
    "a missing weight": (CLASSES + "weight: w", {"train": "y,w\n,\na,1\na,\n"}),
    "no weight at all": (CLASSES + "weight: w", {"train": "y,w\na,0\n"}),
    "classes or quantities": ("", {"train": "y\n1\n2\n3\n"}),
    "NA among labels": (CLASSES, {"train": "y\nDE\nNA\nFR\n"}),
    "labels in two cases": (CLASSES, {"train": "y\ncat\ndog\nemu\n", "test": "y\ndog\nCat\n"}),
    "groups in two cases": (NUMBERS + "by: g", {"train": "y,g\n1,north\n", "test": "y,g\n1,east\n2,North\n"}),
    "a label outside labels": (CLASSES + "labels: [cat, dog]", {"train": "y\ncat\ndgo\n"}),
    "a third binary label": (BINARY, {"train": "y\nno\nmaybe\nyes\n"}),
    "no shared label": ("", {"train": "y\na\nb\n", "test": "y\na.\nb.\n"}),
    "an ordinal target without order": ("target_space: ordinal", {"train": "y\nlow\nhigh\n"}),
    "an unclosed list": (SETS, {"train": "y\n['a']\n['a', 'b\n"}),
    "a flag that is not 0 or 1": ("target: [a, b]\ntarget_space: set", {"train": "a,b\n0,1\n1,2\n"}),
    "an empty flag": ("target: [a, b]", {"train": "a,b\n0,1\n1,\n"}),
    "a cycle": (RANKINGS, {"train": "y\nA>B\nA>B; B>C; C>A\n"}),
    "a gap in a ranking": (RANKINGS, {"train": "y\nA>B;\nA>>B\n"}),
    "a ranking with commas": (RANKINGS, {"train": "y\nA,B,C\n"}),
    "a position of 0": ("target: [A, B]\ntarget_space: ranking", {"train": "A,B\n1,2\n1,0\n"}),
}
SPECS = {
    "no such file": ("train: trian.csv", {"train2": "y\n"}),
    "a file named twice": ("train: [a.csv, '*.csv']", {"a": "y\n1\n"}),
    "no data": (NUMBERS, {}),
    "an unknown key": ("epsilom: 1", ONE_TWO),
    "a repeated key": ("loss: mae\nloss: rmse", ONE_TWO),
    "an empty key": ("separator: |", ONE_TWO),
    "a sign that needs quotes": ("na_values: [***]", ONE_TWO),
    "a tag": ("name: !!python/name:print", ONE_TWO),
    "an unknown loss": (NUMBERS + "loss: rsme", ONE_TWO),
    "a loss of another space": (NUMBERS + "loss: f1", ONE_TWO),
    "a metric only": (SETS + "loss: recall", NO_YES),
    "a bad parameter": (NUMBERS + "loss: pinball@90", ONE_TWO),
    "no epsilon": (NUMBERS + "loss: mae_eps", ONE_TWO),
    "no cost matrix": (BINARY + "loss: cost", NO_YES),
    "a cost left out": (BINARY + "cost_matrix: {no: {yes: 1}}", NO_YES),
    "a cost of an unknown label": (BINARY + "labels: [no, yes]\ncost_matrix: {ys: {no: 1}}", NO_YES),
    "a cost matrix on its side": (
        BINARY + "cost_matrix: {no: {yes: 20}, yes: {no: 1}, review: {no: 2, yes: 2}}",
        NO_YES,
    ),
    "a number too large for a spec": (BINARY + "smoothing: 1e308", NO_YES),
    "a directory of shards": ("train: parts", {"parts/1": "y\n"}),
    "cost rows without labels": (BINARY + "cost_matrix: [[0, 1], [5, 0]]", {"train": "y\ngood\nbad\n"}),
    "cost rows of the wrong size": (BINARY + "cost_matrix: [[0, 1, 2], [5, 0, 2]]", NO_YES),
    "an unknown positive": (BINARY + "positive: yse", NO_YES),
    "too many folds": (NUMBERS + "folds: 3", {"data": "y\n1\n2\n"}),
    "no rows left for train": (NUMBERS + "test_size: 0.9", {"data": "y\n1\n2\n"}),
}
MODELS = {
    "a model without test rows": (format_model_spec("probability: p"), {"data": SCORED["test"]}),
    "a model of another space": (format_model_spec("mean: p, std: p"), SCORED),
    "an empty prediction": (format_model_spec("probability: p"), {"test": "y,p\n0,0.2\n1,\n"}),
    "an empty predicted label": (format_model_spec("prediction: p"), {"test": "y,p\n0,1\n1,NA\n"}),
    "predictions in other words": (format_model_spec("prediction: p"), {"test": "y,p\n0,no\n1,yes\n"}),
    "a set in another case": (SETS + "models: {m: {prediction: p}}", {"test": "y,p\nA|B,A\nB,z|b\n"}),
    "a ranking in another case": (RANKINGS + "models: {m: {prediction: p}}", {"test": "y,p\nA>B,a>b\n"}),
    "a constant in another case": (SETS + "models: {m: {constant: [a]}}", {"test": "y\nA|B\n"}),
    "NA for a set": (SETS + "na_values: []\nmodels: {m: {prediction: p}}", {"test": "y,p\nNA|a,NA\nb,nan\n"}),
    "NA for a ranking": (RANKINGS + "models: {m: {prediction: p}}", {"test": "y,p\nA>B,NA\n"}),
    "a shuffled file with a key of another name": (
        format_model_spec("probability: p, file: m.csv"),
        {"test": "client,y\na,0\nb,1\nc,1\n", "m": "p,Client\n0.1,a\n0.8,c\n0.9,b\n"},
    ),
    "percentages": (format_model_spec("probability: p"), {"test": "y,p\n0,0\n1,70\n"}),
    "probabilities that do not sum to 1": (
        format_model_spec("probabilities: 'p{label}'"),
        {"test": "y,p0,p1\n0,0.5,0.501\n1,0.5,0.532\n"},
    ),
    "a score for a class that no row has": (
        format_model_spec("scores: 's_{label}'"),
        {"test": "y,s_0,s_1,s_2\n0,1,0,9\n1,0,1,9\n"},
    ),
    "scores of no label": (SETS + "models: {m: {scores: '{label}'}}", {"test": "x,y\n1,\n"}),
    "an unknown predicted label": (format_model_spec("prediction: p"), SCORED),
    "an unknown positive label": (format_model_spec("probability: p"), {"test": "y,p\ngood,0.2\nbad,0.7\n"}),
    "a threshold on labels": (format_model_spec("prediction: q, threshold: 0.2"), SCORED),
    "a short prediction file": (format_model_spec("file: m.csv, probability: p"), SCORED | {"m": "p\n0.1\n"}),
    "ids that disagree": (format_model_spec("file: m.csv, probability: p"), SCORED | {"m": "id,p\nb,0.1\na,0.2\n"}),
    "a missing id": (
        format_model_spec("file: m.csv, probability: p", "id: id"),
        SCORED | {"m": "id,p\nb,0.1\nc,0.2\n"},
    ),
    "a repeated id": (
        format_model_spec("file: m.csv, probability: p", "id: id"),
        SCORED | {"m": "id,p\nb,0.1\na,0.2\nb,0.1\n"},
    ),
    "a gate on an unknown model": (
        format_model_spec("probability: p", "gates: [{model: n, metric: nll, max: 1}]"),
        SCORED,
    ),
    "a gate that does not apply": (
        format_model_spec("prediction: q", "gates: [{model: m, metric: nll, max: 1}]"),
        SCORED,
    ),
    "skill on a metric only": (
        format_model_spec("prediction: q", "gates: [{model: m, metric: recall, min_skill: 0}]"),
        SCORED,
    ),
    "an empty cluster": (format_model_spec("probability: p", "cluster: c"), {"test": "y,p,c\n0,0.2,a\n1,0.7,\n"}),
}
LIMITS = {
    "aliases that multiply": (ALIASES, {}),
    "a spec that is too large": ("#" * 1_000_001, {}),
    "a range that is too large": ("labels: 1..1000000000", ONE_TWO),
    "too many labels": (CLASSES, {"train": "y\n" + "\n".join(map(str, range(100_001)))}),
    "too many items": (RANKINGS, {"train": "y\n" + ">".join(map(str, range(2001)))}),
    "too many slices": (NUMBERS + "slices: y", {"train": "y\n" + "\n".join(map(str, range(1001)))}),
}
FILES["cp1252"][1]["train"] = FILES["cp1252"][1]["train"].encode("cp1252")


def test_messages_match_snapshot(shell, snapshot):
    cases = FILES | SPECS | MODELS | LIMITS
    messages = {name: shell.error(spec, **files) for name, (spec, files) in cases.items()}
    # The YAML parser's own words depend on how it was built.
    assert "put it in quotes" in messages.pop("a sign that needs quotes")
    snapshot("messages.txt", "\n".join(f"# {name}\n{message}" for name, message in messages.items()))


@pytest.mark.parametrize("name", FILES)
def test_message_is_independent_of_block_size(shell, name):
    spec, files = FILES[name]
    expected = shell.error(spec, **files)
    for size in 1, 5, 11:
        assert " ".join(run_in_blocks("spec.yaml", size).split()) in " ".join(expected.split())


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.zip", b"PK", "Unpack it"),
        ("a.csv", "y\n1\n".encode("utf-16-le"), "csv.encoding"),
        ("a.jsonl", b"\n", "is empty"),
        ("a.jsonl", b'{"y": 1.5}\n\n{"y": "x"}\n', "line 3"),
        ("a.jsonl", b'{"y": {"a": 1}}\n[1]\n', "line 2"),
        ("a.ods", b"PK", "not a readable workbook"),
    ],
)
def test_invalid_file_is_rejected(shell, name, content, expected):
    shell.write({name: content})
    assert expected in shell.error(f"{NUMBERS}train: {name}")
