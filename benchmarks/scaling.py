"""Time each feature at two sizes through the command, `batch` and Python, to find costs that outgrow their job.

Prints a Markdown table of seconds. The data is generated, with as many train rows as test rows.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from speed import ENVIRONMENT, EVALCLI

import evalcli

CLASS_COUNT = 10
DAY_COUNT = 100
LEVELS = 0.1, 0.5, 0.9

NUMBERS = {"target": "y", "models": {"m": {"prediction": "m"}}}
BINARY = {"target": "event", "models": {"m": {"probability": "p"}}}
CLASSES = {"target": "label", "target_space": "nominal", "models": {"m": {"probabilities": "p_{label}"}}}
FORECASTS = NUMBERS | {"time": "day", "series": "series", "season": 7}
QUERIES = {"query": "user", "target": "item", "models": {"m": {"file": "run.csv", "item": "item", "score": "score"}}}
COST_FORMULAS = {"loss": "cost", "cost_matrix": {0: {1: "1 + 0.02 * amount"}, 1: {0: "amount"}}}

FEATURES = {
    "regression model": NUMBERS,
    "binary model": BINARY,
    "10-class model": CLASSES,
    "weights and clusters": BINARY | {"weight": "weight", "cluster": "user"},
    "id join": BINARY | {"id": "id", "models": {"m": {"file": "shuffled.csv", "probability": "p"}}},
    "row order check": BINARY | {"models": {"m": {"file": "test.csv", "probability": "p"}}},
    "reference and slice gate": BINARY
    | {
        "models": {"m": {"probability": "p"}, "old": {"probability": "q"}},
        "reference": "old",
        "gates": [{"model": "m", "metric": "nll", "non_inferior_to": "old", "margin": "90%", "slices": "part"}],
    },
    "1,000 slices, numbers": NUMBERS | {"slices": "part"},
    "1,000 slices, binary": BINARY | {"slices": "part"},
    "1,000 slices, 10 classes": CLASSES | {"slices": "part"},
    "quantile bins": NUMBERS | {"by": "amount", "slices": "amount", "bins": {"amount": 10}},
    "by users, numbers": NUMBERS | {"by": "user"},
    "by users, 10 classes": CLASSES | {"by": "user"},
    "best threshold": BINARY | {"loss": "f1", "models": {"m": {"probability": "p", "threshold": "best"}}},
    "decomposition, numbers": NUMBERS | {"decompose": True},
    "decomposition, binary": BINARY | {"decompose": True, "loss": ["brier", "nll"]},
    "average precision": BINARY | {"loss": "average_precision"},
    "cost formulas": BINARY | COST_FORMULAS,
    "convex formula": NUMBERS
    | {"custom_losses": {"c": "amount * max(y_true - y_pred, 0) + max(y_pred - y_true, 0)"}, "loss": "c"},
    "non-convex formula": NUMBERS | {"custom_losses": {"c": "min(abs(y_true - y_pred), 2)"}, "loss": "c"},
    "exposure": NUMBERS | {"exposure": "weight", "loss": ["poisson", "tweedie@1.5"]},
    "relative errors": NUMBERS | {"loss": ["mape", "smape", "wape", "rmsle"]},
    "quantiles": NUMBERS
    | {"loss": "wis", "quantile_levels": list(LEVELS), "models": {"m": {"quantiles": "q_{level}"}}},
    "normal densities": NUMBERS | {"loss": ["crps", "nll"], "models": {"m": {"mean": "m", "std": "weight"}}},
    "forecasts": FORECASTS | {"loss": ["mase", "rmse"], "horizon": "all"},
    "rolling forecasts": FORECASTS | {"loss": ["mae", "pinball@0.9"], "horizon": 3},
    "forecasts in 1,000 slices": FORECASTS | {"loss": "mae", "horizon": "all", "slices": "part"},
    "queries": QUERIES | {"loss": "ndcg@10", "metrics": ["ndcg@10", "recall@10", "mrr@10"]},
    "graded queries, default metrics": QUERIES | {"relevance": "grade"},
    "sets with ranked lists": {"target": "tags", "models": {"m": {"ranked": "guesses"}}},
    "currency cells": {"target": "price"},
}


def generate_rows(row_count, first_day, rng):
    """Return one table with the columns of all features. A series has `DAY_COUNT` rows, and a user about 10."""
    signal, indices = rng.normal(size=row_count), np.arange(row_count)
    y, forecast = np.exp(2 + signal / 2 + rng.normal(0, 0.3, row_count)), np.exp(2 + signal / 2)
    probability = 1 / (1 + np.exp(1 - signal))
    logits = rng.normal(size=(row_count, CLASS_COUNT))
    tags = pd.DataFrame((300 * rng.random((row_count, 4)) ** 3).astype(int)).astype(str)
    columns = {
        "id": [f"order-{first_day}-{index}" for index in indices],
        "y": y.round(2) + 0.01,
        "m": forecast.round(3),
        "event": (rng.random(row_count) < probability).astype(int),
        "p": probability.round(5),
        "q": (0.9 * probability + 0.03).round(5),
        "label": (logits + rng.gumbel(size=logits.shape)).argmax(axis=1),
        "weight": rng.uniform(0.5, 2, row_count).round(3),
        "amount": rng.lognormal(1, 1, row_count).round(2) + 0.01,
        "part": rng.integers(1000, size=row_count),
        "user": rng.integers(row_count // 10, size=row_count),
        "item": (20_000 * rng.random(row_count) ** 3).astype(int),
        "grade": rng.integers(1, 4, row_count),
        "series": indices // DAY_COUNT,
        "day": (np.datetime64("2020-01-01") + first_day + indices % DAY_COUNT).astype(str),
        "tags": "t" + tags[0] + "|t" + tags[1],
        "guesses": "t" + tags[2] + "|t" + tags[0] + "|t" + tags[3],
        "price": [f"${100 * value:,.2f}" for value in y],
    }
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    columns |= {f"p_{label}": probabilities[:, label].round(5) for label in range(CLASS_COUNT)}
    return pd.DataFrame(columns | {f"q_{level}": (forecast * (0.5 + level)).round(3) for level in LEVELS})


def write_inputs(directory, row_count):
    """Write the files of all features, and return the train and test rows."""
    rng = np.random.default_rng(0)
    train, test = generate_rows(row_count, 0, rng), generate_rows(row_count, DAY_COUNT, rng)
    run = pd.concat([test[["user", "item"]].sample(frac=0.3, random_state=0), train[["user", "item"]]])
    frames = {
        "train": train,
        "test": test,
        "shuffled": test[["id", "p"]].sample(frac=1, random_state=0),
        "run": run.assign(score=rng.random(len(run)).round(5)),
    }
    for name, frame in frames.items():
        frame.to_csv(directory / f"{name}.csv", index=False)
    return train, test


def time_command(*arguments):
    start = time.perf_counter()
    subprocess.run([EVALCLI, *arguments], stdout=subprocess.DEVNULL, env=ENVIRONMENT, check=True)
    return time.perf_counter() - start


def time_feature(keys, directory, train, test):
    """Return the seconds of the command, a batch of that spec, and a call on DataFrames in this process."""
    spec_path = directory / "task.yaml"
    spec_path.write_text(yaml.safe_dump({"train": "train.csv", "test": "test.csv"} | keys))
    seconds = [time_command("fit-eval", spec_path), time_command("batch", spec_path, "--format", "json")]
    start = time.perf_counter()
    evalcli.evaluate(spec_path, train=train, test=test)
    return [*seconds, time.perf_counter() - start]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""], help="run only the features whose names contain one")
    parser.add_argument("--rows", type=int, default=50_000, help="the smaller size; the larger is ten times as much")
    options = parser.parse_args()
    features = {name: keys for name, keys in FEATURES.items() if any(word in name for word in options.words)}
    print("| Feature | Test rows | Command | Batch | Python |\n|:--|--:|--:|--:|--:|")
    for row_count in options.rows, 10 * options.rows:
        with tempfile.TemporaryDirectory() as directory:
            frames = write_inputs(Path(directory), row_count)
            for name, keys in features.items():
                cells = " | ".join(f"{seconds:.2f}" for seconds in time_feature(keys, Path(directory), *frames))
                print(f"| {name} | {row_count:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
