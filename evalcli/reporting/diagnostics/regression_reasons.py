"""Why a regression metric is undefined. Each text follows the word "because"."""

REASONS = {
    "prediction_not_above_minus_one": "a prediction is −1 or less",
    "negative_prediction": "a prediction is negative",
    "nonpositive_prediction": "a prediction is 0 or negative",
    "zero_target": "all true values are 0",
    "no_error_scale": "no series changes in train, so every scale is 0",
    "zero_width_density": "a density has zero width, as when it is fitted to rows of one value",
    "constant_target": "all true values are equal",
}
