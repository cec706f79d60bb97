"""Generate the card payments of configs/fraud_costs.yaml: python sample_data/generate_fraud.py"""

from pathlib import Path

import numpy as np

OUTPUT_DIRECTORY = Path(__file__).parent
ROW_COUNT = 3000


def write_payments(path: Path, rng: np.random.Generator) -> None:
    """Write payments with an amount, a calibrated fraud probability and the outcome."""
    amounts = rng.lognormal(3.8, 1.0, ROW_COUNT)
    probabilities = 1 / (1 + np.exp(-rng.normal(-4.5, 2.2, ROW_COUNT)))
    is_fraud = rng.random(ROW_COUNT) < probabilities
    lines = [
        f"{amount:.2f},{probability:.4g},{'yes' if outcome else 'no'}\n"
        for amount, probability, outcome in zip(amounts, probabilities, is_fraud, strict=True)
    ]
    path.write_text("amount,p_fraud,fraud\n" + "".join(lines), newline="\n")


if __name__ == "__main__":
    generator = np.random.default_rng(20)
    for split_name in "train", "test":
        write_payments(OUTPUT_DIRECTORY / f"payments_{split_name}.csv", generator)
