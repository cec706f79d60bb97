"""Properties that hold for every loss in the registry."""

import numpy as np
import pandas as pd
import pytest
from tasks import LOSSES, evaluate_loss, generate_task, get_loss_value, list_candidate_constants

from evalcli import Report
from evalcli._utils.parallel import ParallelOptions
from evalcli.config.loading import load_config
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.io.options import ReadOptions
from evalcli.io.source_factory import SourceFactory
from evalcli.metrics.conversion import convert_prediction
from evalcli.metrics.scorers import PointwiseScorer
from evalcli.pipeline.run import run_task
from evalcli.pipeline.task import prepare_task
from evalcli.statistics.intervals import compute_paired_intervals

parametrize_losses = pytest.mark.parametrize(("target_type", "loss", "definition"), LOSSES)


def assert_close(first, second):
    if isinstance(first, dict):
        assert first.keys() == second.keys()
        for key in first:
            assert_close(first[key], second[key])
    elif isinstance(first, list):
        for pair in zip(first, second, strict=True):
            assert_close(*pair)
    elif not isinstance(first, float):
        assert first == second
    else:
        assert first == pytest.approx(second, rel=1e-9, abs=1e-12)


@parametrize_losses
@pytest.mark.parametrize("seed", range(3))
def test_fitted_constant_is_optimal(target_type, loss, definition, seed):
    spec, frame = generate_task(target_type, seed)
    weighted = {"weight": "w"} if seed else {}
    constants = list_candidate_constants(target_type, definition.prediction_types[0], frame)
    models = {f"m{number}": {"constant": constant} for number, constant in enumerate(constants)}
    report = evaluate_loss(spec, frame, loss, models=models, **weighted)
    sign = 1 if definition.greater_is_better else -1
    values = [get_loss_value(model, loss) for model in report["models"].values()]
    candidate_values = [sign * float(value) for value in values if value is not None]
    best = sign * get_loss_value(report["baselines"][loss], loss)
    assert report["baselines"][loss]["optimal"]
    assert best >= max(candidate_values) - 1e-12
    if definition.prediction_types[0] in ("label", "set", "order"):
        assert best == pytest.approx(max(candidate_values))


@pytest.mark.parametrize(  # the JSON form of an empirical distribution is a summary
    ("target_type", "loss", "definition"), [case for case in LOSSES if case.values[1] != "crps"]
)
def test_serialized_prediction_round_trips(target_type, loss, definition):
    spec, frame = generate_task(target_type, 1)
    baseline = evaluate_loss(spec, frame, loss)["baselines"][loss]
    model = evaluate_loss(spec, frame, loss, models={"m": {"constant": baseline["prediction"]}})["models"]["m"]
    assert_close(model["train"], baseline["train"])


@parametrize_losses
def test_fit_is_invariant_to_row_order(target_type, loss, definition):
    for seed in range(3):
        spec, frame = generate_task(target_type, seed, row_count=8)
        frame["w"] /= 10
        first, second = (
            evaluate_loss(spec, rows, loss, weight="w", by="g")
            for rows in (frame, frame.sample(frac=1, random_state=1))
        )
        assert_close(first["baselines"], second["baselines"])
        assert_close(first["group_baselines"][loss]["train"], second["group_baselines"][loss]["train"])


@parametrize_losses
def test_integer_weights_equal_repeated_rows(target_type, loss, definition):
    for seed in range(3):
        spec, frame = generate_task(target_type, seed)
        frame.loc[0, "w"] = 0
        weighted, repeated = (
            evaluate_loss(spec, frame, loss, weight="w", by="g"),
            evaluate_loss(spec, frame.loc[frame.index.repeat(frame["w"])], loss, by="g"),
        )
        assert_close(weighted["baselines"], repeated["baselines"])
        assert_close(weighted["group_baselines"][loss]["train"], repeated["group_baselines"][loss]["train"])


@pytest.mark.parametrize(
    ("target_type", "loss", "definition"), [case for case in LOSSES if case.values[0] != "continuous"]
)
def test_fit_is_invariant_to_label_names(target_type, loss, definition):
    def rename_labels(value):
        if isinstance(value, dict):
            return {rename_labels(key): rename_labels(item) for key, item in value.items()}
        if isinstance(value, list):
            return [rename_labels(item) for item in value]
        return value.translate(str.maketrans("abcd", "zéx1")) if isinstance(value, str) else value

    spec, frame = generate_task(target_type, 0)
    other_spec = spec | {key: rename_labels(spec[key]) for key in ("labels", "positive", "cost_matrix") if key in spec}
    first, second = (
        evaluate_loss(spec, frame, loss),
        evaluate_loss(other_spec, frame.assign(y=frame["y"].map(rename_labels)), loss),
    )
    assert_close(first["baselines"][loss]["train"], second["baselines"][loss]["train"])
    assert_close(rename_labels(first["baselines"][loss]["prediction"]), second["baselines"][loss]["prediction"])


@pytest.mark.parametrize(
    ("target_type", "loss", "definition"),
    [case for case in LOSSES if isinstance(case.values[2].scorer, PointwiseScorer)],
)
def test_group_constants_equal_separate_fits(target_type, loss, definition):
    spec, frame = generate_task(target_type, 4, row_count=40)
    groups = evaluate_loss(spec, frame, loss, weight="w", by="g")["group_baselines"][loss]["groups"]
    assert len(groups) == 3
    for group in groups:
        rows = frame[frame["g"] == group["group"]["g"]]
        assert group["rows"] == len(rows)
        assert_close(group["prediction"], evaluate_loss(spec, rows, loss, weight="w")["baselines"][loss]["prediction"])


@parametrize_losses
def test_values_are_invariant_to_chunk_size(target_type, loss, definition):
    spec, frame = generate_task(target_type, 5, row_count=200)
    config = load_config(spec | {"train": frame, "loss": loss, "metrics": loss, "weight": "w", "by": "g"}, [])
    unchunked = Report(run_task(config, ReadOptions())).to_dict()
    chunked = Report(run_task(config, ReadOptions(ParallelOptions(thread_count=2, chunk_size=7)))).to_dict()
    assert_close(unchunked["baselines"], chunked["baselines"])
    assert_close(unchunked["group_baselines"][loss]["train"], chunked["group_baselines"][loss]["train"])


@pytest.mark.parametrize(
    "loss",
    [
        "rmse",
        "mse",
        "mae",
        "mae_eps@1.5",
        "pinball@0.3",
        "huber@1.5",
        "nll",
        "nll@uniform",
        "expectile@0.8",
        "crps",
        "wis",
    ],
)
def test_values_are_invariant_to_large_shift(loss):
    spec, frame = generate_task("continuous", 0, row_count=500)
    unshifted, shifted = (
        evaluate_loss(spec, frame.assign(y=frame["y"] + shift), loss)["baselines"][loss] for shift in (0, 1e9)
    )
    assert get_loss_value(shifted, loss) == pytest.approx(get_loss_value(unshifted, loss), rel=1e-7)


@pytest.mark.parametrize("loss", ["mae", "mae_eps@1", "mae_eps@40", "pinball@0.25", "huber@0.5", "mape"])
@pytest.mark.parametrize("weight", [None, "w"])
def test_optimal_range_is_exact(loss, weight):
    rng, range_count = np.random.default_rng(0), 0
    for _ in range(25):
        frame = pd.DataFrame({"y": rng.choice([-6, -3, 3, 6, 12], 4), "w": rng.choice([0.1, 0.2], 4)})
        spec = {"target": "y", "target_space": "continuous", "weight": weight}
        best = evaluate_loss(spec, frame, loss)["baselines"][loss]
        low, high = best.get("range", [best["prediction"]] * 2)
        models = {f"m{n}": {"constant": value} for n, value in enumerate([low, high, low - 0.01, high + 0.01])}
        values = [model["train"][loss] for model in evaluate_loss(spec, frame, loss, models=models)["models"].values()]
        assert values[:2] == pytest.approx([best["train"][loss]] * 2, abs=1e-12)
        assert min(values[2:]) > best["train"][loss] + 1e-7
        assert best["prediction"] == pytest.approx((low + high) / 2)
        range_count += low < high
    assert range_count


@parametrize_losses
def test_intervals_are_invariant_to_metric_name(target_type, loss, definition):
    spec, frame = generate_task(target_type, 2, row_count=30)
    config = load_config(spec | {"train": frame, "loss": loss, "by": "g"}, [])
    with SourceFactory(config.data.dialect, ReadOptions()) as factory:
        task = prepare_task(config, factory, keep_rows=True)
    metric, dataset = task.plan.losses[loss], task.split.test.dataset.ungrouped
    model, reference = (
        convert_prediction(task.baselines[PredictorKey(kind, loss)].test_prediction, metric)
        for kind in (PredictorKind.GROUP, PredictorKind.CONSTANT)
    )
    renamed = metric._replace(
        key="renamed", definition=definition._replace(name="renamed", title="Renamed", aliases=())
    )
    [expected] = compute_paired_intervals(metric, dataset, model, reference, 0.95)
    assert expected.gain is not None
    assert compute_paired_intervals(renamed, dataset, model, reference, 0.95) == [expected]
