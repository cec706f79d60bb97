"""Numbers, labels and lists are parsed in the notations that programs write, and imply the target type."""

import pytest


@pytest.mark.parametrize(
    ("train", "test", "keys", "means"),
    [
        ("y\n1.234\n", "y\n2.000\n", "", (1.234, 2)),
        ('x,y\na,"1,234"\n', "x,y\na,2\n", "", (1234, 2)),
        ('x,y\na,"1,234"\n', 'x,y\na,"2,5"\n', "", (1.234, 2.5)),
        ("x;y\na;1.234\n", "x,y\na,2.5\n", "", (1.234, 2.5)),
        ("x;y\na;1,5\n", "x,y\na,2.125\n", "", (1.5, 2.125)),
        ("x;y\na;0.125\n", "x;y\na;1.234\n", "", (0.125, 1.234)),
        ("y\n1,234\n", "y\n2\n", "csv: {decimal: ','}", (1.234, 2)),
        ("y\n1,234\n", "y\n2\n", "csv: {thousands: ','}", (1234, 2)),
        ("y\n12,34,567\n", "y\n1e3\n", "", (1234567, 1000)),
        ("x;y\na;-200,0\nb;1,5\n", "x;y\na;***\nb;3\n", "na_values: [-200, '***']", (1.5, 3)),
        ("y\n<1\n2\n", "y\nnull\n3\n", "relabel: {'<1': 0.5}", (1.25, 3)),
    ],
)
def test_number_formats_are_parsed(shell, train, test, keys, means):
    mean = shell.report(f"target: y\ntarget_space: continuous\nloss: rmse\n{keys}", train=train, test=test)[
        "baselines"
    ]["rmse"]
    assert (mean["prediction"], mean["test"]["rmse"]) == pytest.approx((means[0], abs(means[0] - means[1])))


@pytest.mark.parametrize(
    ("train", "keys", "target_type", "labels"),
    [
        ("y\nNone\n01\n1\n1.0\n?\n", "", "nominal", ["01", "1", "None"]),
        ("y\nYes\nyes\nNO\nNA\n", "", "binary", ["NO", "Yes"]),
        ("y\ny\nn\ny\n", "", "binary", ["y", "n"]),
        ("y\nEU\nNA\nNA\n", "target_space: binary", "binary", ["NA", "EU"]),
        ("y\nCAT\ndog\nN/A\n", "labels: [Cat, Dog, Emu]", "nominal", ["Cat", "Dog", "Emu"]),
        ("y\nA\na\nb\n", "ignore_case: false", "nominal", ["A", "a", "b"]),
        ("y\nA\na\nb\nc\n", "ignore_case: true", "nominal", ["A", "b", "c"]),
        ("y\n10\n9\n2\n", "target_space: ordinal", "ordinal", ["2", "9", "10"]),
        ("y\n1\n1\n", "target_space: binary", "binary", ["0", "1"]),
        ("y\n<=50K\n>50K\n<=50K\n", "", "binary", ["<=50K", ">50K"]),
        ("y\nParis, FR\nRome, IT\nNice, FR\n", "", "nominal", ["Nice, FR", "Paris, FR", "Rome, IT"]),
        ("y\n1, 6, 9\n1, 6\n9\n", "", "set", ["1", "6", "9"]),
        ("y\nred wine|beer\nbeer\n", "", "set", ["beer", "red wine"]),
        ("y\nred wine\nbeer\n", "target_space: set\nlabels: [red wine, beer]", "set", ["red wine", "beer"]),
        ("y\n[np.int64(1), np.int64(2)]\n[]\n", "", "set", ["1", "2"]),
        ("y\n[1 2]\n[3]\n", "", "set", ["1", "2", "3"]),
    ],
)
def test_label_formats_are_parsed(shell, train, keys, target_type, labels):
    report = shell.report(f"loss: nll\n{keys}", train=train)
    assert (report["target_space"], list(report["baselines"]["nll"]["prediction"])) == (target_type, labels)


@pytest.mark.parametrize(
    ("train", "target_type"),
    [
        ("y\n1.5\n2\n", "continuous"),
        ("y\nA>B\nB>A>C\n", "ranking"),
        ("y\n" + "0\n" * 9000 + "".join(f"{n}\n" for n in range(30)), "continuous"),
        ("y\n" + "cat\n" * 9000 + "cat|dog\n", "set"),
    ],
    ids=["fractions", "chains", "quantities after many zeros", "a set after many labels"],
)
def test_target_type_is_inferred(shell, train, target_type):
    assert shell.report("", train=train)["target_space"] == target_type


@pytest.mark.parametrize("form", ["E{}.9", "MAT {}", "{} B", "{}.1a"])
def test_codes_that_resemble_amounts_are_labels(shell, form):
    assert shell.report("", train="\n".join(["y", *map(form.format, range(30))]))["target_space"] == "nominal"


@pytest.mark.parametrize(
    ("top", "rest", "target_type"),
    [
        ("0", "{}.25", "continuous"),
        ("", "{}.25", "continuous"),
        ("?", "{}", "continuous"),
        ("a", "t{}", None),
    ],
)
def test_target_type_is_inferred_from_whole_sorted_column(shell, top, rest, target_type):
    cells = [top] * 3000 + [rest.format(number) for number in range(100, 100_200)]
    train = "x,y\n" + "".join(f"{number},{cell}\n" for number, cell in enumerate(cells))
    if target_type:
        assert shell.report("target: y", train=train) == shell.report(
            f"target: y\ntarget_space: {target_type}", train=train
        )
    else:
        assert "more than 100,000 different labels" in shell.error("target: y", train=train)


@pytest.mark.parametrize("predictions", ["p\n1.125\n2.250\n", "k,p\na,1.125\nb,2.250\n", "k;p\na;1,125\nb;2,250\n"])
def test_prediction_file_has_separate_decimal_separator(shell, predictions):
    spec = "target: y\nloss: mae\ncsv: {decimal: ','}\nmodels: {m: {file: m.csv, prediction: p}}"
    assert shell.report(spec, test="x;y\na;1,125\nb;2,25\n", m=predictions)["models"]["m"]["test"]["mae"] == 0


def test_label_range_keeps_leading_zeros(shell):
    report = shell.report("labels: 08..10\nloss: nll", train="y\n08\n10\n")
    assert list(report["baselines"]["nll"]["prediction"]) == ["08", "09", "10"]


@pytest.mark.parametrize(
    ("target_type", "keys", "kind", "cells"),
    [
        ("set", "", "prediction", ["[1. 2.],[1. 2.]", "[10.],[10.]"]),
        ("set", "", "prediction", ["1|2,[1. 2.]", "10,[10.]"]),
        ("set", "", "prediction", ["[[2020]]|[[a]],[[a]]|[[2020]]", "[[b]],[[b]]"]),
        ("set", "", "prediction", ['"new york\nparis",paris|new york', "rome,rome"]),
        ("set", "", "prediction", ['"[1 2\n 3 4]",1|2|3|4', "[5],5"]),
        ("set", "", "prediction", [":(|:)|a (b),:)|a (b)|:(", "1) x,1) x"]),
        ("set", "", "prediction", ["(a|b),b)|(a", "c,c"]),
        ("set", "separator: ;", "prediction", ["(a;b),b);(a", "c,c"]),
        ("set", "ignore_case: true", "prediction", ["A|B,a|b", "B,b"]),
        ("ranking", "", "prediction", ["A->B>C,A- > B > C", "C>A-,C>A-"]),
        *(
            (
                "ranking",
                f"separator: '{separator}'",
                kind,
                [f"A{separator}B{separator}C,A{separator}B{separator}C", f"C{separator}A,C{separator}A{separator}B"],
            )
            for separator in ("->", "=>", "→")
            for kind in ("prediction", "ranked")
        ),
        ("ranking", "", "ranked", ["A≻B≻C,A≻B≻C", "C≻A,C≻A≻B"]),
    ],
)
def test_exact_prediction_scores_one_in_every_list_notation(shell, target_type, keys, kind, cells):
    metric = "f1" if target_type == "set" else "auc"
    spec = f"target: y\ntarget_space: {target_type}\nloss: {metric}\nmodels: {{m: {{{kind}: p}}}}\n{keys}"
    assert shell.report(spec, test="\n".join(["y,p", *cells]))["models"]["m"]["test"][metric] == 1


@pytest.mark.parametrize(("target_type", "separator"), [("set", "|"), ("ranking", ">")])
@pytest.mark.parametrize(("predicted", "has_note"), [("a|b", True), ("1|2", True), ("A|B|z", False)])
def test_model_without_known_items_gets_note(shell, target_type, separator, predicted, has_note):
    spec = f"target: y\ntarget_space: {target_type}\nignore_case: false\nmodels: {{m: {{prediction: p}}}}"
    notes = shell.report(spec, test=f"y,p\nA|B,{predicted}\n".replace("|", separator))["notes"]
    assert any(note.startswith("Nothing that m predicts") for note in notes) == has_note


def test_space_separated_numbers_are_inferred_as_sets(shell):
    assert shell.report("", train="y\n1 6 9\n6\n1 9\n")["target_space"] == "set"


@pytest.mark.parametrize("form", ["{}.0", "{:.18e}", "{:e}", "{},0", "{},00"])
@pytest.mark.parametrize(("values", "keys"), [([1, 0, 1, 1], ""), ([-1, 2, 30, 2], "target_space: ordinal")])
def test_integer_labels_match_in_every_float_notation(shell, form, values, keys):
    def get_report(form):
        rows = "y;p\n" + "".join(f"{form};{form}\n".format(*pair) for pair in zip(values, sorted(values), strict=True))
        return shell.report(f"target: y\nmodels: {{m: {{prediction: p}}}}\n{keys}", train=rows, test=rows)

    assert get_report(form) == get_report("{}")


@pytest.mark.parametrize(
    ("train", "test", "keys", "labels"),
    [
        ("1,0 0,0", "1 0", "", {"0", "1"}),
        ("1,0 0,0", "1,0 0,1", "", {"0,0", "0,1", "1,0"}),
        ("1,0 1", "1,0", "", {"1", "1,0"}),
        ("1,0", "1,0", "labels: ['1,0', '1']", {"1", "1,0"}),
        ("1e+10 1.5000000e+00", "1e+10", "", {"1e+10", "1.5000000e+00"}),
    ],
)
def test_labels_that_resemble_floats_stay_distinct(shell, train, test, keys, labels):
    files = {part: "\n".join(["y", *cells.split()]) for part, cells in {"train": train, "test": test}.items()}
    report = shell.report(f"target: y\ntarget_space: nominal\nloss: nll\n{keys}", **files)
    assert set(report["baselines"]["nll"]["prediction"]) == labels


@pytest.mark.parametrize("missing", ["NA", " NA", "nan ", '" NULL "', "\u00a0NA"])
@pytest.mark.parametrize("kind", ["prediction", "ranked"])
@pytest.mark.parametrize(("target_type", "cell"), [("set", "a|b"), ("ranking", "a>b")])
def test_padded_missing_prediction_is_rejected(shell, target_type, cell, kind, missing):
    spec = f"target: y\ntarget_space: {target_type}\nmodels: {{m: {{{kind}: p}}}}"
    message = shell.error(spec, test=f"y,p\n{cell},{cell}\n{cell},{missing}\n")
    assert "line 3" in message and "missing value" in message


@pytest.mark.parametrize("above", ["a|b", "a||b", "|", "", "a|"])
@pytest.mark.parametrize(("y_true", "predicted"), [("NA", "a"), ("#N/A", "a"), ("a", "A")])
def test_empty_items_do_not_shift_error_line(shell, above, y_true, predicted):
    rows = "k,y,p\n" + f"0,{above},{above}\n" * 3 + f"0,{y_true},{predicted}\n" + "0,a|b,b\n" * 3
    assert "line 5:" in shell.error("target: y\ntarget_space: set\nmodels: {m: {prediction: p}}", test=rows)
