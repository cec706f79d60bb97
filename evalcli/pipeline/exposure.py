"""`exposure`: totals over an exposure, such as claims over policy years, to rates with that exposure as weight."""

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli._utils.formatting import quote_value
from evalcli._utils.text import format_number
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.predictions import ContinuousPrediction, Prediction
from evalcli.io.table import Column, Table
from evalcli.pipeline.decoded_rows import DecodedRows


def get_exposures(name: str, table: Table) -> FloatArray:
    """Return the exposure column `name` of `table`, shape (n,)."""
    return table.get_numbers(Column(name, "number"))


def convert_to_rates(name: str, key: str, rows: DecodedRows, diagnostics: list[Diagnostic]) -> DecodedRows:
    """Divide the target of `rows` by the column `name`, and multiply the weights by it.

    Rows without exposure and with a target of 0 carry no information, and are left out. `key` names their file.
    """
    table, exposures = rows.table, get_exposures(name, rows.table)
    is_invalid = ~(exposures >= 0) | ((exposures == 0) & (rows.dataset.y_true != 0))
    if is_invalid.any():
        row = table.find_first_row(is_invalid)
        value = "no value" if np.isnan(exposures[row]) else format_number(exposures[row])
        hint = "An exposure must be positive, or 0 in a row whose target is 0."
        raise table.make_error(row, f"the exposure column {quote_value(name)} has {value}", hint)
    if not exposures.all():
        if not exposures.any():
            raise table.make_error(0, f"every exposure in {quote_value(name)} is 0")
        diagnostics.append(Diagnostic("zero_exposure_rows", key=key, row_count=table.count_rows(exposures == 0)))
        rows = rows.take(np.flatnonzero(exposures))._replace(dropped_count=rows.dropped_count)
        exposures = get_exposures(name, rows.table)
    dataset = rows.dataset
    return rows._replace(dataset=dataset.with_target(dataset.y_true / exposures, dataset.get_row_weights() * exposures))


def scale_prediction(prediction: Prediction, scales: FloatArray) -> Prediction:
    """Multiply the prediction of each row of a continuous target by `scales` (n,)."""
    assert isinstance(prediction, ContinuousPrediction)
    return prediction.shift_and_scale(0.0, scales)
