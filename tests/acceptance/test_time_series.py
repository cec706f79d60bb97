"""Naive baselines, MASE and temporal splits, against pandas, scikit-learn and utilsforecast."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.model_selection import TimeSeriesSplit
from utilsforecast.losses import mase

from evalcli import InputError, evaluate

SPEC = "target: y\ntarget_space: continuous\nloss: mae\ntime: t\n"


def generate_panel(step_count=40, series_count=3):
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(series_count, step_count)).cumsum(axis=1) * np.arange(1, series_count + 1)[:, None]
    index = pd.MultiIndex.from_product([range(series_count), range(step_count)], names=["unique_id", "ds"])
    return pd.DataFrame({"y": walks.ravel()}, index).reset_index()


def evaluate_panel(**keys):
    return evaluate(target="y", time="ds", series="unique_id", **keys).to_dict()


def get_naive_value(report, metric, kind="naive"):
    return report["auxiliary_baselines"][kind]["test"][metric]


@pytest.mark.parametrize("season", [1, 7])
def test_mase_matches_utilsforecast(season):
    panel = generate_panel()
    train, test = panel.query("ds < 30"), panel.query("ds >= 30").assign(m=lambda rows: rows["y"] * 0.8 + 1)
    test["naive"] = test["unique_id"].map(train.groupby("unique_id")["y"].last())
    expected = mase(test, ["m", "naive"], season, train)
    keys = {"loss": "mase", "season": season, "horizon": "all", "models": {"m": {"prediction": "m"}}}
    report = evaluate_panel(train=train.sample(frac=1, random_state=0), test=test[::-1], **keys)
    assert report["models"]["m"]["test"]["mase"] == pytest.approx(expected["m"].mean())
    assert get_naive_value(report, "mase") == pytest.approx(expected["naive"].mean())


def test_mase_constant_matches_brute_force():
    train = generate_panel()
    scales = train.groupby("unique_id")["y"].transform(lambda y: y.diff().abs().mean())
    expected = min(((train["y"] - value).abs() / scales).mean() for value in train["y"])
    assert evaluate_panel(train=train, loss="mase")["baselines"]["mase"]["train"]["mase"] == pytest.approx(expected)


def test_mase_excludes_series_with_zero_scale(shell):
    spec = SPEC.replace("mae", "mase") + "series: s"
    report = shell.report(spec, train="s,t,y\na,1,1\na,2,3\nb,1,5\nb,2,5\n", test="s,t,y\na,3,9\nb,3,50\nc,3,1\n")
    assert get_naive_value(report, "mase") == 3
    assert any("leaves out 2 series" in note for note in report["notes"])


def test_folds_match_time_series_split():
    panel, fold_values = generate_panel(43), []
    for train_steps, test_steps in TimeSeriesSplit(4).split(range(43)):
        train, test = panel[panel["ds"].isin(train_steps)], panel[panel["ds"].isin(test_steps)].copy()
        test["naive"] = test["unique_id"].map(train.groupby("unique_id")["y"].last())
        test["constant"] = evaluate_panel(train=train, loss="mase")["baselines"]["mase"]["prediction"]
        fold_values.append(mase(test, ["naive", "constant"], 1, train)[["naive", "constant"]].mean())
    report = evaluate_panel(data=panel.sample(frac=1, random_state=0), folds=4, loss="mase")
    actual = [get_naive_value(report, "mase"), report["baselines"]["mase"]["test"]["mase"]]
    assert actual == pytest.approx(np.mean(fold_values, axis=0))


@pytest.mark.parametrize(("test_size", "test_steps"), [(0.25, 10), (0.21, 9), (3, 3)])
def test_holdout_splits_at_timestamp(test_size, test_steps):
    panel = generate_panel()
    errors = panel.groupby("unique_id")["y"].diff(2)[panel["ds"] >= 40 - test_steps]
    report = evaluate_panel(data=panel, test_size=test_size, horizon=2, loss="mae")
    assert (report["rows"]["test"], report["group_baselines"]["mae"]["group_count"]) == (3 * test_steps, 3)
    assert get_naive_value(report, "mae") == pytest.approx(errors.abs().mean())


def test_quantile_forecast_adds_residual_quantile_of_series_and_lag():
    panel = generate_panel()
    train, test = panel.query("ds < 35"), panel.query("ds >= 35")
    losses = []
    for series, step, y_true in test.itertuples(index=False):
        history = train[train["unique_id"] == series]["y"]
        residuals = history.diff(step - 34).dropna()
        error = y_true - history.iloc[-1] - np.quantile(residuals, 0.9, method="averaged_inverted_cdf")
        losses.append(max(0.9 * error, -0.1 * error))
    report = evaluate_panel(train=train, test=test, loss="pinball@0.9")
    assert get_naive_value(report, "pinball@0.9") == pytest.approx(np.mean(losses))


@pytest.mark.parametrize("loss", ["nll", "crps"])
def test_true_density_of_random_walk_has_no_skill(loss):
    walk = generate_panel(3000, 1).assign(mean=lambda rows: rows["y"].shift(4), std=2.0)
    models = {"m": {"mean": "mean", "std": "std"}}
    report = evaluate_panel(train=walk[:2000], test=walk[2000:], horizon=4, loss=loss, models=models)
    comparison = report["models"]["m"]["versus_baseline"][loss]
    assert comparison["against"] == "naive" and comparison["verdict"] != "better"
    assert abs(comparison["gain"]) < 0.02
    if loss == "nll":
        residuals = walk["y"].diff(4)
        expected = -norm.logpdf(residuals[2000:], residuals[:2000].mean(), residuals[:2000].std(ddof=0)).mean()
        assert get_naive_value(report, "nll") == pytest.approx(expected)


def test_class_forecast_repeats_label_and_fits_transitions():
    rows = pd.DataFrame({"y": np.random.default_rng(0).binomial(1, 0.1, 600).cumsum() % 2}).reset_index(names="t")
    previous = rows["y"].shift()
    probabilities = previous[400:].map(rows["y"][:400].groupby(previous[:400]).mean())
    report = evaluate(data=rows, target="y", time="t", test_size=200, horizon=1).to_dict()
    assert get_naive_value(report, "mr") == pytest.approx((rows["y"] != previous)[400:].mean())
    assert get_naive_value(report, "nll") == pytest.approx(
        -np.log(np.where(rows["y"][400:], probabilities, 1 - probabilities)).mean()
    )


def test_missing_target_keeps_its_step(shell):
    report = shell.report(SPEC + "season: 2", train="t,y\n1,10\n2,20\n3,\n4,21\n", test="t,y\n5,12\n6,25\n")
    assert get_naive_value(report, "mae", "seasonal_naive") == 3
    assert any("last season for 1 test row" in note for note in report["notes"])


def test_cutoff_limits_history(shell):
    test = "t,c,y\n3,2,4\n4,2,8\n4,3.5,8\n5,1,16\n"
    assert get_naive_value(shell.report(SPEC + "cutoff: c", train="t,y\n1,1\n2,2\n", test=test), "mae") == 27 / 4


@pytest.mark.parametrize(
    ("times", "time_format"),
    [
        (["9", "10", "11.5"], None),
        (["2023-11", "2023-12", "2024-01"], None),
        (["2024-01-01", "2024-01-01 06:00:00", "2024-01-01T07:30"], None),
        (["2024-10-27T02:30:00+02:00", "2024-10-27T02:00:00+01:00", "2024-10-27T03:00:00Z"], None),
        (["30/01/2024", "01/02/2024", "2/2/2024"], "%d/%m/%Y"),
        (pd.date_range("2024-01-01", periods=3, freq="12h"), None),
        (pd.date_range("2024-01-01", periods=3, tz="Europe/Paris"), "%d/%m/%Y"),
        (pd.date_range("2024-01-01", periods=3).date, None),
    ],
)
def test_times_are_ordered(times, time_format):
    rows = pd.DataFrame({"t": times, "y": [1.5, 2.5, 6.5]})[::-1]
    report = evaluate(data=rows, target="y", time="t", time_format=time_format, test_size=1, loss="mae").to_dict()
    assert get_naive_value(report, "mae") == 4


@pytest.mark.parametrize(
    ("keys", "train", "test", "expected"),
    [
        ("", "1,1\n3,1", "2,1", 'line 2: the test time "2" is not after the train time "3" at train.csv, line 3'),
        ("", "1,1\n1.0,2", "2,1", "series"),
        ("", "1,1\n,2", "2,1", 'line 3: column "t" is empty'),
        ("", "01/02/2024,1", "02/02/2024,1", "time_format"),
        ("time_format: '%d/%m/%Y'", "01/02/2024,1", "30/02/2024,1", "does not match"),
        ("", "2024-01-01,1", "2024-01-02T00:00Z,1", "UTC offset"),
        ("", "2024-01-01,1", "5,1", "a number"),
        ("cutoff: t", "1,1", "2,1", "is not before"),
        ("cutoff: t\nhorizon: 1", "1,1", "2,1", "Keep one"),
        ("horizon: 7d", "1,1", "2,1", "number of steps"),
        ("models: {m: {constant: 1}}", "1,1", "2,1", "horizon"),
    ],
)
def test_invalid_time_input_is_rejected(shell, keys, train, test, expected):
    assert expected in " ".join(shell.error(SPEC + keys, train=f"t,y\n{train}\n", test=f"t,y\n{test}\n").split())


@pytest.mark.parametrize("keys", [{"loss": "mase"}, {"season": 7}])
def test_time_key_is_required(keys):
    with pytest.raises(InputError, match="needs time"):
        evaluate(train=generate_panel(), target="y", **keys)


def test_autocorrelation_note_requires_unsorted_dependent_rows():
    walk = generate_panel(300, 1)

    def has_note(rows):
        return any("set time" in note for note in evaluate(train=rows, target="y", loss="mae").to_dict()["notes"])

    assert has_note(walk)
    assert not has_note(walk.sample(frac=1, random_state=0))
    assert not has_note(walk.sort_values("y"))


def test_custom_loss_gets_same_offset_as_pinball():
    custom_losses = {"c": "0.9*max(y_true-y_pred,0)+0.1*max(y_pred-y_true,0)"}
    keys = {"test_size": 100, "horizon": 1, "loss": ["c", "pinball@0.9"], "custom_losses": custom_losses}
    report = evaluate_panel(data=generate_panel(205), **keys)
    assert get_naive_value(report, "c") == pytest.approx(get_naive_value(report, "pinball@0.9"), rel=1e-3)


@pytest.mark.parametrize("keys", [{"test_size": 10}, {"folds": 2}])
def test_zero_weight_rows_remain_history(keys):
    panel = generate_panel(42).assign(w=lambda rows: (rows["ds"] % 7 < 5) * 1)
    report = evaluate_panel(data=panel, weight="w", horizon=1, season=3, loss="mae", **keys)
    is_scored = (panel["w"] > 0) & (panel["ds"] >= (14 if "folds" in keys else 28))
    for kind, lag in [("naive", 1), ("seasonal_naive", 3)]:
        errors = panel.groupby("unique_id")["y"].diff(lag)[is_scored]
        assert get_naive_value(report, "mae", kind) == pytest.approx(errors.abs().mean())


def test_fixed_origin_repeats_only_zero_weight_rows_of_train(shell):
    report = shell.report(SPEC + "weight: w", train="t,y,w\n1,1,1\n2,5,0\n3,,0\n", test="t,y,w\n4,9,0\n5,12,1\n")
    assert get_naive_value(report, "mae") == 7


def test_absent_cutoffs_are_counted(shell):
    report = shell.report(SPEC + "cutoff: c", train="t,y\n1,1\n2,2\n", test="t,c,y\n3,2,4\n9,8,8\n")
    assert any("cutoff of 1 row" in note for note in report["notes"])


@pytest.mark.parametrize("gap", [0, 3])
def test_missing_timestamps_are_counted(gap):
    panel = generate_panel()
    report = evaluate_panel(train=panel[panel["ds"] < 30], test=panel[panel["ds"] >= 30 + gap], season=7, loss="mae")
    assert any("3 missing timestamps" in note for note in report["notes"]) == bool(gap)
