"""The predictions of a fitted estimator with scikit-learn's interface. Only a Python caller can supply one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list, quote_value
from evalcli._utils.text import normalize_label
from evalcli.api.arrays import is_table, list_column_names


def predict_with_estimator(
    estimator: Any,
    test: Any,
    target_columns: Sequence[str],
    list_labels: Callable[[], Sequence[Any]],
    name: str,
    location: str,
) -> dict[str, Any]:
    """Return the model keys, with arrays, for the predictions of `estimator` on the DataFrame `test`.

    `predict_proba` is preferred, then a binary `decision_function`, then `predict`. A label from
    `list_labels()` that the estimator never saw gets the probability 0.
    """
    subject = f"{name}.estimator"
    if not (hasattr(estimator, "predict") or hasattr(estimator, "predict_proba")):
        raise InputError(location, f"{subject} is a {type(estimator).__name__}, which has no predict method")
    if not is_table(test) or not hasattr(test, "shape"):
        hint = "Give test as a DataFrame with the features, or give the predictions as arrays."
        raise InputError(location, f"{subject} needs test rows in memory", hint)
    features = _select_features(estimator, test, target_columns, subject, location)
    if hasattr(estimator, "predict_proba") and len(target_columns) > 1:
        return {"probabilities": _split_multilabel(estimator, features, target_columns, subject, location)}
    if hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_"):
        probabilities = np.asarray(estimator.predict_proba(features))
        unseen_labels = _list_unseen_labels(estimator.classes_, list_labels())
        zeros = dict.fromkeys(unseen_labels, np.zeros(len(probabilities)))
        return {"probabilities": dict(zip(estimator.classes_, probabilities.T, strict=True)) | zeros}
    if hasattr(estimator, "decision_function") and len(getattr(estimator, "classes_", ())) == 2:
        scores = np.asarray(estimator.decision_function(features))
        if scores.ndim == 1:
            return {"scores": dict(zip(estimator.classes_, (np.zeros_like(scores), scores), strict=True))}
    return {"prediction": np.asarray(estimator.predict(features))}


def _list_unseen_labels(classes: Sequence[Any], labels: Sequence[Any]) -> list[Any]:
    known_values = set(classes)  # in which 1, 1.0 and True are equal
    known_texts = {normalize_label(str(label)).casefold() for label in classes}
    by_text = {normalize_label(str(label)).casefold(): label for label in labels if label not in known_values}
    return [label for text, label in by_text.items() if text not in known_texts and label is not None]


def _select_features(estimator: Any, test: Any, target_columns: Sequence[str], subject: str, location: str) -> Any:
    """Return the columns in `feature_names_in_` or, without it, all but the target as a matrix."""
    is_arrow = isinstance(test, pa.Table | pa.RecordBatch)
    columns = list_column_names(test)
    non_target_columns = [column for column in columns if str(column) not in target_columns]
    feature_names = getattr(estimator, "feature_names_in_", None)
    names = non_target_columns if feature_names is None else [str(name) for name in feature_names]
    if missing_names := [name for name in names if name not in columns]:
        message = f"{subject} needs features that test lacks: {format_list(map(quote_value, missing_names))}"
        raise InputError(location, message, f"The columns of test are: {format_list(map(str, columns))}.")
    if leaked_names := [name for name in names if name not in non_target_columns]:
        message = f"{subject} has the target {quote_value(leaked_names[0])} among its features"
        raise InputError(location, message, "Fit it again without that column.")
    features = test.select(names).to_pandas() if is_arrow else test[names]
    if feature_names is not None:
        return features
    expected_shape = len(features), getattr(estimator, "n_features_in_", len(names))
    if features.shape != expected_shape:
        message = (
            f"{subject} needs features of shape {expected_shape}, but test without its target has {features.shape}"
        )
        raise InputError(location, message, "Fit it on a DataFrame, so that it has feature_names_in_.")
    return features.to_numpy()


def _split_multilabel(
    estimator: Any, features: Any, labels: Sequence[str], subject: str, location: str
) -> dict[str, np.ndarray]:
    """Return each label's probability, from one (n, labels) matrix or from a list of (n, classes) matrices."""
    probabilities = estimator.predict_proba(features)
    if isinstance(probabilities, list):
        pairs = zip(probabilities, estimator.classes_, strict=True)
        probabilities = np.column_stack([matrix @ (np.asarray(classes) == 1) for matrix, classes in pairs])
    if probabilities.shape[1] != len(labels):
        message = f"{subject} predicts shape {probabilities.shape}, but the target has {(len(features), len(labels))}"
        raise InputError(location, message)
    return dict(zip(labels, probabilities.T, strict=True))
