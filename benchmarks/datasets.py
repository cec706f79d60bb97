"""Generates the files of the speed benchmark: `python datasets.py DIRECTORY NAME`. The data is seeded."""

import gzip
import os
import sys
from pathlib import Path

import numpy as np
import polars as pl

generator = np.random.default_rng(0)


def make_table(row_count):
    """Eight columns, about 55 bytes a row."""
    group = generator.integers(0, 100_000, row_count)
    return pl.DataFrame(
        {
            "id": np.arange(row_count),
            "x1": generator.normal(size=row_count).round(4),
            "x2": generator.integers(0, 1000, row_count),
            "y": (generator.lognormal(11.5, 0.4, row_count) + group).round(2),
            "label": (1000 * generator.random(row_count) ** 2).astype(int),
            "group": group,
            "weight": generator.uniform(0.1, 3, row_count).round(3),
            "region": pl.Series(["north", "south", "east", "west", "centre"])[generator.integers(0, 5, row_count)],
        }
    ).with_columns(label="class" + pl.col("label").cast(str), group="g" + pl.col("group").cast(str))


def write_split(name, frame, write=pl.DataFrame.write_csv, suffix="csv"):
    train_row_count = len(frame) * 4 // 5
    write(frame[:train_row_count], f"{name}_train.{suffix}")
    write(frame[train_row_count:], f"{name}_test.{suffix}")


def join_codes(codes, sizes, separator, prefix=""):
    items = pl.DataFrame({"row": np.repeat(np.arange(len(sizes)), sizes), "y": codes})
    return items.group_by("row", maintain_order=True).agg(y=(prefix + pl.col("y").cast(str)).str.join(separator))


def write_sets(name, row_count, labels, size, groups=None):
    sizes = 1 + generator.poisson(size - 1, row_count)
    frame = join_codes((labels * generator.random(sizes.sum()) ** 3).astype(int), sizes, "|", "t")
    write_split(name, frame.with_columns(group=generator.integers(0, groups, row_count)) if groups else frame)


def write_ballots(name, row_count, items, length, noise):
    orders = np.argsort(np.arange(items) + generator.normal(0, noise, (row_count, items)), axis=1)[:, :length]
    join_codes(orders.ravel(), np.full(row_count, length), ">").write_csv(f"{name}.csv")


def write_probabilities(name, row_count):
    probability = 1 / (1 + np.exp(2 - 1.3 * generator.normal(size=row_count)))
    frame = pl.DataFrame(
        {
            "id": np.arange(row_count),
            "y": (generator.random(row_count) < probability).astype(int),
            "p": probability.round(6),
        }
    )
    frame = frame.with_columns(id="r" + pl.col("id").cast(str), part=pl.Series(generator.integers(0, 100, row_count)))
    frame.write_csv(f"{name}_test.csv")
    frame.select("y").sample(fraction=0.2, seed=1).write_csv(f"{name}_train.csv")
    frame.select("id", "p").sample(fraction=1, shuffle=True, seed=0).write_csv(f"{name}_model.csv")


def write_batch():
    Path("specs").mkdir(exist_ok=True)
    for pair in range(100):
        write_split(f"specs/{pair:03}", make_table(50_000))
        files = f"train: {pair:03}_train.csv\ntest: {pair:03}_test.csv\n"
        Path(f"specs/{pair:03}a.yaml").write_text(files + "target: y\nloss: [rmse, mae]\n")
        Path(f"specs/{pair:03}b.yaml").write_text(files + "target: region\nloss: [mr, nll]\nmetrics: [mr, nll]\n")


def write_shards():
    Path("shards").mkdir(exist_ok=True)
    for index in range(3000):
        make_table(200).write_csv(f"shards/{index}.csv")
        Path(f"shards/{index}.yaml").write_text(f"train: 0.csv\ntest: {index}.csv\ntarget: y\n")


def write_quoted():
    remark = pl.format('Said "{}", then left,\nand came back', "region")
    write_split("quoted", make_table(3_000_000).with_columns(remark=remark))


def write_wide():
    columns = {f"x{index}": generator.random(100_000).round(4) for index in range(499)}
    write_split("wide", pl.DataFrame(columns).insert_column(250, make_table(100_000)["y"]))


def write_gzip(frame, path):
    Path(path).write_bytes(gzip.compress(frame.write_csv().encode(), 6))


def write_decimal_commas(frame, path):
    frame.write_csv(path, separator=";", decimal_comma=True)


def write_ensemble(row_count=200_000, sample_count=50):
    signal = generator.normal(size=row_count)
    draws = {f"draw_{index}": (signal + generator.normal(size=row_count)).round(4) for index in range(sample_count)}
    frame = pl.DataFrame({"y": (signal + generator.normal(size=row_count)).round(4)} | draws)
    frame.write_csv("ensemble_test.csv")
    frame.select("y").sample(fraction=0.2, seed=1).write_csv("ensemble_train.csv")


def write_series(series_count=10_000, train_days=500, test_days=28):
    day_count = train_days + test_days
    days = np.tile(np.arange(day_count), series_count)
    levels = 100 + generator.normal(size=(series_count, day_count)).cumsum(axis=1).ravel() + 5 * (days % 7)
    frame = pl.DataFrame(
        {
            "unique_id": np.repeat(np.arange(series_count), day_count),
            "ds": np.datetime64("2020-01-01") + days,
            "y": levels.round(2),
            "forecast": (levels + generator.normal(size=len(days))).round(2),
        }
    ).with_columns(unique_id="s" + pl.col("unique_id").cast(str))
    frame.filter(days < train_days).drop("forecast").write_csv("series_train.csv")
    frame.filter(days >= train_days).write_csv("series_test.csv")


def write_queries(user_count=100_000, item_count=20_000):
    def draw_pairs(items_per_user):
        items = (item_count * generator.random(user_count * items_per_user) ** 4).astype(int)
        frame = pl.DataFrame({"user": np.repeat(np.arange(user_count), items_per_user), "item": items})
        return frame.unique(maintain_order=True).select(user=pl.format("u{}", "user"), item=pl.format("i{}", "item"))

    draw_pairs(5).write_csv("queries_test.csv")
    draw_pairs(5).write_csv("queries_train.csv")
    draw_pairs(50).with_columns(rank=pl.col("item").cum_count().over("user")).write_csv("queries_run.csv")


def write_integer_keys():
    write_split("keys", make_table(10_000_000).with_columns(pl.col("group").str.slice(1).cast(int)))


GENERATORS = {
    "ensemble": write_ensemble,
    "series": write_series,
    "queries": write_queries,
    "keys": write_integer_keys,
    "small": lambda: write_split("small", make_table(128)),
    "tenth": lambda: write_split("tenth", make_table(1_000_000)),
    "large": lambda: write_split("large", make_table(10_000_000)),
    "sets": lambda: write_sets("sets", 1_000_000, 5000, 7),
    "baskets": lambda: write_sets("baskets", 1_000_000, 5000, 3, groups=50_000),
    "films": lambda: write_sets("films", 500, 1700, 20),
    "scored": lambda: write_probabilities("scored", 200_000),
    "joined": lambda: write_probabilities("joined", 5_000_000),
    "many": write_batch,
    "shards": write_shards,
    "quoted": write_quoted,
    "wide": write_wide,
    "german": lambda: write_split("german", make_table(3_000_000), write_decimal_commas),
    "gzip": lambda: write_split("gzip", make_table(2_000_000), write_gzip, "csv.gz"),
    "parquet": lambda: write_split("parquet", make_table(10_000_000), pl.DataFrame.write_parquet, "parquet"),
    "jsonl": lambda: write_split("jsonl", make_table(2_000_000), pl.DataFrame.write_ndjson, "jsonl"),
    "ballots": lambda: write_ballots("ballots", 100_000, 20, 20, 8),
    "election": lambda: write_ballots("election", 5, 240, 240, 4),
    "pairs": lambda: write_ballots("pairs", 20_000, 100, 2, 1e6),
}

if __name__ == "__main__":
    os.chdir(sys.argv[1])
    GENERATORS[sys.argv[2]]()
