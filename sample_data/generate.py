"""Writes every file in this directory. All of the data is generated: no house, client, film or patient is real."""

import csv
from pathlib import Path

import numpy as np

OUTPUT_DIRECTORY = Path(__file__).parent


def write_csv(name, **columns):
    with (OUTPUT_DIRECTORY / name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])


def write_split(stem, train_rows, **columns):
    write_csv(f"{stem}_train.csv", **{name: values[:train_rows] for name, values in columns.items()})
    write_csv(f"{stem}_test.csv", **{name: values[train_rows:] for name, values in columns.items()})


def compute_logistic(x):
    return 1 / (1 + np.exp(-x))


def generate_houses(random):
    """Prices are right-skewed, so that the mean, the median and the ε-insensitive optimum differ."""
    row_count = 1000
    area = random.lognormal(np.log(1700), 0.35, row_count).round(-1).astype(int)
    district = random.choice(3, row_count, p=[0.4, 0.4, 0.2])
    is_brick = random.rand(row_count) < 0.33
    price_per_square_foot = np.array([110, 90, 240])[district] * np.where(is_brick, 1.1, 1)
    price = area * price_per_square_foot * random.lognormal(0, 0.15, row_count)
    write_split(
        "houses",
        600,
        price=price.round(-2).astype(int),
        square_feet=area,
        brick=np.where(is_brick, "yes", "no"),
        district=np.array(["east", "north", "west"])[district],
    )


def generate_bank(random):
    """The model knows the probability of subscribing, except among students, whom it has backwards."""
    rows, train_rows = 2000, 1000
    job = random.choice(["employed", "retired", "student"], rows, p=[0.65, 0.2, 0.15])
    interest = random.normal(0, 1.7, rows)
    subscribed = random.rand(rows) < compute_logistic(interest - 2.8)
    ids = [f"c{number:04}" for number in range(rows)]
    write_split("bank", train_rows, client=ids, job=job, subscribed=np.where(subscribed, "yes", "no"))
    predicted = compute_logistic(np.where(job == "student", -0.4, 0.95) * interest - 2.7).round(4)
    order = train_rows + random.permutation(rows - train_rows)
    write_csv("bank_predictions.csv", client=np.array(ids)[order], p_yes=predicted[order])


def generate_films(random):
    popularity = 1 / np.arange(3, 1685) ** 1.1
    numbers = random.permutation(1682) + 1
    sizes = 1 + random.geometric(0.12, 500)
    liked = [numbers[random.choice(1682, size, False, popularity / popularity.sum())] for size in sizes]
    write_split(
        "films",
        350,
        user=range(1, 501),
        first_five_star=[films[0] for films in liked],
        five_star=[" ".join(map(str, sorted(films))) for films in liked],
    )


def generate_disease(random):
    write_split("disease", 1500, patient=range(1, 2001), ill=np.where(random.rand(2000) < 0.012, 1, -1))


def generate_preferences(random):
    def make_ballot():
        compared = random.choice(6, random.randint(2, 7), replace=False)
        order = [chr(ord("A") + item) for item in compared[np.argsort(compared + random.normal(0, 1.8, len(compared)))]]
        chains = [order[::2], order[1::2]] if len(order) > 3 and random.rand() < 0.4 else [order]
        return "; ".join(">".join(chain) for chain in chains)

    write_split("preferences", 80, customer=range(1, 121), preference=[make_ballot() for _ in range(120)])


if __name__ == "__main__":
    generators = [generate_houses, generate_bank, generate_films, generate_disease, generate_preferences]
    for seed, generate in enumerate(generators):
        generate(np.random.RandomState(seed))  # its streams are frozen, so the files are the same everywhere
