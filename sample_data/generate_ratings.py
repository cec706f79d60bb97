"""Generates ratings_train.csv, ratings_test.csv and ratings_run.csv: `python generate_ratings.py`. It is seeded."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

USER_COUNT, FILM_COUNT, FACTOR_COUNT = 150, 120, 3
TRAIN_COUNT, TEST_COUNT, RUN_LENGTH = 12, 4, 10  # films per user


def write_csv(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write `rows` to the file `name` next to this script."""
    with Path(__file__).with_name(name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def generate_ratings() -> None:
    """Users choose films by popularity plus latent taste. The model ranks unseen films by a noisy estimate of both."""
    rng = np.random.default_rng(0)
    tastes = rng.normal(size=(USER_COUNT, FACTOR_COUNT)) @ rng.normal(size=(FACTOR_COUNT, FILM_COUNT)) / 2
    utilities = tastes - np.log(np.arange(1, FILM_COUNT + 1))
    train, test, run = [], [], []
    for user in range(USER_COUNT):
        choices = np.argsort(-utilities[user] - rng.gumbel(size=FILM_COUNT))
        films = rng.permutation(choices[: TRAIN_COUNT + TEST_COUNT])
        ratings = np.clip(np.rint(3 + tastes[user, films] + rng.normal(0, 0.7, len(films))), 1, 5).astype(int)
        rows = [(f"u{user + 1}", f"f{film + 1}", rating) for film, rating in zip(films, ratings, strict=True)]
        train += rows[:TRAIN_COUNT]
        test += rows[TRAIN_COUNT:]
        scores = utilities[user] + rng.normal(0, 0.4, FILM_COUNT)
        scores[films[:TRAIN_COUNT]] = -np.inf
        run += [(f"u{user + 1}", f"f{film + 1}", f"{scores[film]:.4f}") for film in np.argsort(-scores)[:RUN_LENGTH]]
    write_csv("ratings_train.csv", ["user", "film", "rating"], train)
    write_csv("ratings_test.csv", ["user", "film", "rating"], test)
    write_csv("ratings_run.csv", ["user", "film", "score"], run)


if __name__ == "__main__":
    generate_ratings()
