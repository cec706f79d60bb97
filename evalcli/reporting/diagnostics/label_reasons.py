"""Why a classification, multilabel or ranking metric is undefined. Each text follows the word "because"."""

REASONS = {
    "all_rows_empty": "no row has a true label or pair to find",
    "no_positive_or_predicted": "no row is positive or predicted to be",
    "no_predicted_positive": "no row is predicted positive",
    "no_positive": "no row is positive",
    "single_true_label": "all rows have the same true label",
    "single_label": "all rows have the same true and predicted label",
    "unordered_action": "an extra action is predicted, which has no position among the labels",
}
