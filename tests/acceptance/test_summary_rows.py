"""Totals, subtotals and means are rejected or dropped. Data that resembles them is read."""

import itertools
import statistics

import numpy as np
import pytest

SUMMARIES = {"Total": sum, "Average": statistics.fmean, "Count": len, "Std dev": statistics.stdev}
FOOTERS = [
    names for size in (1, 2) for names in itertools.permutations(SUMMARIES, size) if {"Total", "Average"} & {*names}
]


def format_csv(rows):
    return "x,y\n" + "".join(f"{name},{value}\n" for name, value in rows)


def add_names(values):
    return [(f"shop {number}", value) for number, value in enumerate(values)]


@pytest.mark.parametrize("footer", FOOTERS, ids="-".join)
@pytest.mark.parametrize("space", ["continuous", "nominal"])
def test_total_or_mean_is_found_among_other_statistics(shell, space, footer):
    random = np.random.default_rng(len(footer))
    values = (random.uniform(10, 99, 31).round(2) if space == "continuous" else random.integers(0, 2, 301)).tolist()
    rows = add_names(values) + [(name, round(SUMMARIES[name](values), 3)) for name in footer] + [("Source: sales", "")]
    message = shell.error(f"target: y\ntarget_space: {space}", train=format_csv(rows))
    lines = {name: len(values) + 2 + index for index, name in enumerate(footer)}
    expected = (
        f"line {lines.get('Total')}: this is a summary row",
        f"line {lines.get('Average')}: this is a summary row",
    )
    assert any(text in message for text in expected)


@pytest.mark.parametrize("name", ["AVERAGE:", "Mean price", "Overall average", "Avg.", "Mittelwert", "平均"])
@pytest.mark.parametrize("digits", [0, 1, 12])
def test_mean_is_found_with_any_keyword_and_rounding(shell, name, digits):
    values = [120.5, 340.25, 210.0, 515.75, 160.5, 480.0, 275.5]
    rows = [*add_names(values), ("closed", ""), (name, round(statistics.fmean(values), digits))]
    assert "line 10: this is a summary row" in shell.error("target: y", train=format_csv(rows))


@pytest.mark.parametrize("exponent", [-20, -5, 16, 30])
def test_mean_is_found_in_scientific_notation(shell, exponent):
    values = [f"{value}e{exponent}" for value in (1.2, 3.4, 2.1, 5.1, 1.6, 4.8, 2.7)]
    rows = [*add_names(values), ("Average", f"2.99e{exponent}")]
    assert "line 9: this is a summary row" in shell.error("target: y", train=format_csv(rows))


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([("Poor", 1.5), ("Good", 4.5), ("Average", 3)], id="few rows"),
        pytest.param([*add_names([1, 2, 4, 5, 4, 4]), ("Average", 3)], id="a grade near the mean"),
        pytest.param([("Average", 7.5), *add_names([1.5, 2.5, 4.5, 6.5]), ("Average", 4.5 + 1e-12)], id="a category"),
        pytest.param([*add_names([1.5, 2.5, 4.5, 5.5, 6]), ("It was about average", 4)], id="a sentence"),
        pytest.param([*add_names([1.5, 2.5, 4.5, 5.5, 6]), ("shop", 4)], id="no word"),
        pytest.param([*add_names([1.5, 2.5, 4.5, 5.5, 6]), ("Mean Girls", 7.5)], id="not the mean"),
        pytest.param([("All", 2.5), *add_names([-4, 3, 1.5, -2]), ("All", 1), ("Men", 0.25)], id="a sum by chance"),
        pytest.param([*add_names([0] * 6), ("All", 0), ("Men", 0.25)], id="zeros"),
    ],
)
def test_data_resembling_summary_is_read(shell, rows):
    assert shell.report("target: y\ntarget_space: continuous", train=format_csv(rows))["rows"]["train"] == len(rows)


@pytest.mark.parametrize(("size", "digits"), [(300, 1), (60_000, 3)])
@pytest.mark.parametrize(
    ("name", "below", "is_found"),
    [
        ("Average", [], True),
        ("Mean:", [("Max", 9.5)], True),
        ("Mean Girls", [], False),
        ("Average", [("Heat", 2)], False),
    ],
)
def test_mean_equal_to_data_value_needs_plain_keyword_at_end(shell, size, digits, name, below, is_found):
    values = np.random.default_rng(0).uniform(1, 6, size).round(digits).tolist()
    mean = round(statistics.fmean(values), digits)
    run = shell.run("target: y", train=format_csv([*add_names(values), (name, mean), *below]))
    assert mean in values
    assert (run.status, f"line {size + 2}: this is a summary row" in run.err) == (2 * is_found, is_found)


def test_keywords_as_categories_are_data(shell):
    random = np.random.default_rng(0)
    for _ in range(60):
        names = ["Men", *random.permutation(["Average", "All", "Good", "Poor"] * random.integers(2, 8)), "Men"]
        rows = [*zip(names, random.normal(random.choice([0, 3]), 1, len(names)).round(1), strict=True)]
        report = shell.report("target: y\nloss: rmse\ntarget_space: continuous", train=format_csv(rows))
        assert report["rows"]["train"] == len(rows)


@pytest.mark.parametrize("space", ["continuous", "nominal"])
@pytest.mark.parametrize("name", ["all good here", "Total Recall", "Sum 41", ""])
@pytest.mark.parametrize("below", [[0, 0], [1], [1, 0, 1], [7]])
def test_short_chance_sum_above_data_is_read(shell, space, name, below):
    rows = [*add_names([1, 1]), (name, 2), *add_names(below)]
    assert shell.report(f"target: y\ntarget_space: {space}", train=format_csv(rows))["rows"]["train"] == len(rows)


@pytest.mark.parametrize("zeros", [10, 150_000])
def test_sentence_above_collapsed_labels_is_data(shell, zeros):
    rows = [*add_names([0] * zeros + [1, 1]), ("all good here", 2), *add_names([0, 0])]
    assert shell.report("target: y\ntarget_space: nominal", train=format_csv(rows))["rows"]["train"] == len(rows)


@pytest.mark.parametrize(
    "footer",
    [
        [("Mean Girls", 4.1)],
        [("Mean Girls", 3.9), ("Heat", 3.2)],
        [("Mean Girls", 4), ("Heat", 3.2)],
        [("Average Joe", 4), ("Mad Max", 5), ("Heat", 3.2)],
    ],
)
def test_title_near_mean_is_data(shell, footer):
    rows = add_names([1.5, 2.5, 4.5, 5.5, 6]) + footer
    assert shell.report("target: y", train=format_csv(rows))["rows"]["train"] == len(rows)


@pytest.mark.parametrize(
    "footer",
    [
        [("Average", 4), ("Budget", 3.2)],
        [("Mean price", 4), ("Max price", 6), ("Source: sales", "")],
        [("Total sales", 20), ("Tax", 3.8)],
    ],
)
def test_summary_is_found_above_other_values(shell, footer):
    assert "line 7: this is a" in shell.error(
        "target: y", train=format_csv(add_names([1.5, 2.5, 4.5, 5.5, 6]) + footer)
    )


def test_short_total_is_found_above_other_values(shell):
    rows = [*add_names([1.5, 2.5, 6]), ("Total", 10), ("Tax", 1.9)]
    assert "line 5: this is a summary row" in shell.error("target: y", train=format_csv(rows))


def add_subtotals(groups, name):
    return [
        row for n, group in enumerate(groups) for row in (*add_names(group), (name.format(n), round(sum(group), 2)))
    ]


@pytest.mark.parametrize("name", ["Subtotal", "Region {} Total", "Summe {}"])
@pytest.mark.parametrize("sizes", [(2, 3), (4, 1, 1, 2), (30, 5, 12, 7, 1), (900, 2000, 400)])
@pytest.mark.parametrize("least", [10, -99])
def test_subtotals_are_found_and_dropped(shell, name, sizes, least):
    random = np.random.default_rng(len(sizes))
    rows = add_subtotals([random.uniform(least, 99, size).round(2).tolist() for size in sizes], name)
    train = format_csv([*rows, ("End", "")])
    assert f"line {sizes[0] + 2}: this is a summary row" in shell.error("target: y", train=train)
    assert shell.report("target: y\nsummary_rows: drop", train=train)["rows"]["train"] == sum(sizes)


@pytest.mark.parametrize("below", [[("Average", 4.0)], [("Count", 6), ("Max", 7.5)]])
def test_grand_total_and_statistics_are_dropped_with_subtotals(shell, below):
    rows = [*add_subtotals([[1.5, 2.5, 4.5], [5.5, 2.5, 7.5]], "Subtotal"), ("Grand Total", 24), *below]
    assert shell.report("target: y\nsummary_rows: drop", train=format_csv(rows))["rows"]["train"] == 6


@pytest.mark.parametrize("last", ["shop", "Total Recall"])
def test_run_sums_without_keyword_are_data(shell, last):
    rows = [*add_subtotals([[1.5, 2.5], [3, 0.5], [2, 7]], "shop")[:-1], (last, 9)]
    assert shell.report("target: y", train=format_csv(rows))["rows"]["train"] == len(rows)


@pytest.mark.parametrize("name", ["All", "that was all fine"])
@pytest.mark.parametrize("values", [[1, -1, 0, 2, -2, 0], [1, 2, -2, 1, -1, 1], [0, 1, 0, 0, 1, 1], [2, 0, 0, 0, 0, 2]])
def test_common_value_equal_to_sum_is_data(shell, name, values):
    rows = zip([name, "Men", name, "Women", "Men", name], values, strict=True)
    assert shell.report("target: y\ntarget_space: continuous", train=format_csv(rows))["rows"]["train"] == len(values)


@pytest.mark.parametrize("values", [[0, 0, 0, 0, 0], [0, 0, 7.5, 0, 0], [1, -1, 3, 2, -2]])
def test_total_equal_to_data_value_is_found(shell, values):
    rows = [*add_names(values), ("Total", sum(values))]
    assert "line 7: this is a summary row" in shell.error("target: y\ntarget_space: continuous", train=format_csv(rows))


VALUES = [120.5, 340.25, 210.0, 515.75, 160.5, 480.0, 275.5, 99.11, 31.07, 402.9]


@pytest.mark.parametrize("position", [0, 7, 10])
def test_four_digit_sum_needs_no_keyword(shell, position):
    rows = add_names(VALUES)
    rows.insert(position, ("World", round(sum(VALUES), 2)))
    message = shell.error("target: y", train=format_csv(rows))
    assert f"line {position + 2}:" in message and "summary_rows" in message
    report = shell.report("target: y\nloss: rmse\nsummary_rows: drop", train=format_csv(rows))
    assert report["baselines"]["rmse"]["prediction"] == pytest.approx(statistics.fmean(VALUES))
    assert f"Dropped 1 summary row of train.csv (line {position + 2})." in report["notes"]
    assert shell.report("target: y\nsummary_rows: keep", train=format_csv(rows))["rows"]["train"] == 11


@pytest.mark.parametrize("repeat_count", [1, 500])
def test_total_of_frequency_table_is_found_in_weight(shell, repeat_count):
    train = "y,n\n" + "no,88\nyes,12\n" * repeat_count + f"Total,{100 * repeat_count}\n"
    assert f"line {2 * repeat_count + 2}:" in shell.error("target: y\nweight: n", train=train)
    report = shell.report("target: y\nweight: n\nloss: nll\nsummary_rows: drop", train=train)
    assert report["baselines"]["nll"]["prediction"] == pytest.approx({"no": 0.88, "yes": 0.12})


def test_mean_without_keyword_is_dropped_next_to_total(shell):
    rows = [*add_names(VALUES), ("Średnia", round(statistics.fmean(VALUES), 2)), ("Razem", round(sum(VALUES), 2))]
    assert shell.report("target: y\nsummary_rows: drop", train=format_csv(rows))["rows"]["train"] == 10


@pytest.mark.parametrize("predictions", [[*VALUES[:7], 0, *VALUES[7:]], VALUES], ids=["with the row", "without it"])
def test_predictions_align_after_dropped_row(shell, predictions):
    rows = add_names(VALUES)
    rows.insert(7, ("World", round(sum(VALUES), 2)))
    spec = "target: y\nloss: mae\nsummary_rows: drop\nmodels: {m: {file: m.csv, prediction: p}}"
    report = shell.report(spec, test=format_csv(rows), m="\n".join(["p", *map(str, predictions)]))
    assert report["models"]["m"]["test"]["mae"] == 0


@pytest.mark.parametrize(
    "footer", [[("Average", 26.3125)], [("Total", 105.25), ("Average", 26)], [("Total", 105.25), ("Max", 41.5)]]
)
@pytest.mark.parametrize("last_name", ["Eve", "Max"])
def test_footer_of_few_rows_is_dropped_without_data(shell, footer, last_name):
    rows = [*add_names([10.5, 20.25, 33]), (last_name, 41.5), *((name.upper(), value) for name, value in footer)]
    report = shell.report("target: y\nloss: rmse\nsummary_rows: drop", train=format_csv(rows))
    assert report["baselines"]["rmse"]["prediction"] == 26.3125
