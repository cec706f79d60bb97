"""scikit-learn estimators that predict the optimal constant of a loss. Requires the `sklearn` extra."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evalcli._utils.errors import InputError
from evalcli.api.metrics import Metric, get_metric

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('evalcli.sklearn requires scikit-learn 1.6 or later: pip install ".[sklearn]"') from error

__all__ = ["OptimalConstantClassifier", "OptimalConstantRegressor"]


class _ConstantMixin:
    """Uses only the number of rows of `X`, which may therefore hold anything."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.no_validation = True
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        (tags.classifier_tags or tags.regressor_tags).poor_score = True
        return tags

    def _validate_fit_data(self, X: Any, y: ArrayLike) -> None:
        validate_data(self, X, y, skip_check_array=True)
        check_consistent_length(X, y)

    def _count_rows(self, X: Any) -> int:
        check_is_fitted(self)
        return int(X.shape[0]) if hasattr(X, "shape") else len(X if hasattr(X, "__len__") else np.asarray(X))


class OptimalConstantRegressor(_ConstantMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts the number that minimizes `loss` on the training targets. Replaces `DummyRegressor`.

    Parameters
    ----------
    loss
        The name of a loss of point predictions, such as "mae" or "pinball@0.9", or the result of `make_metric`.

    Attributes
    ----------
    constant_
        The prediction: a float or, for `y` of shape (n, outputs), an array with one constant per output.
    optimal_
        Whether it is proven that no constant has a lower training loss.
    """

    def __init__(self, loss: str | Metric = "mse") -> None:
        self.loss = loss

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the constant to `y`, of shape (n,) or (n, outputs). The values of `X` are ignored."""
        self._validate_fit_data(X, y)
        targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        loss = self.loss if isinstance(self.loss, Metric) else get_metric(self.loss, target_space="continuous")
        weights = _validate_weights(sample_weight)
        fits = [loss.fit_constant(output, weights) for output in targets.reshape(len(targets), -1).T]
        if not isinstance(fits[0].prediction, float):
            message = f"the optimal constant of loss={loss.name!r} is not a number"
            raise InputError(type(self).__name__, message, "Use a loss of point predictions, such as mse or mae.")
        self.constant_ = fits[0].prediction if targets.ndim == 1 else np.array([fit.prediction for fit in fits])
        self.optimal_ = all(fit.optimal for fit in fits)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return `constant_` for each row of `X`."""
        return np.full((self._count_rows(X), *np.shape(self.constant_)), self.constant_)


class OptimalConstantClassifier(_ConstantMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts the class or the class probabilities that optimize `loss`. Replaces `DummyClassifier`.

    Parameters
    ----------
    loss
        The name of a loss of labels, such as "accuracy" or "f1", or of probabilities, such as "nll" or "brier".
        The default is "cost" if there is a `cost_matrix`, and otherwise "nll". Of two classes, the second is positive.
    cost_matrix
        The cost of each predicted class (column) for each true class (row), in the order of `classes_`; or a mapping
        of true class to predicted class to cost.

    Attributes
    ----------
    classes_
        The sorted class labels.
    constant_
        The predicted class.
    probabilities_
        The predicted probability of each class. For a loss of labels, `constant_` has the probability 1.
    optimal_
        Whether it is proven that no constant has a better training value.
    """

    def __init__(
        self, loss: str | Metric | None = None, cost_matrix: ArrayLike | Mapping[Any, Any] | None = None
    ) -> None:
        self.loss = loss
        self.cost_matrix = cost_matrix

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the constant to the labels `y`, of shape (n,). The values of `X` are ignored."""
        self._validate_fit_data(X, y)
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        fit = self._build_loss().fit_constant(codes, _validate_weights(sample_weight))
        if isinstance(fit.prediction, dict):
            self.probabilities_ = np.array([fit.prediction[code] for code in range(len(self.classes_))])
        elif isinstance(fit.prediction, int):
            self.probabilities_ = (np.arange(len(self.classes_)) == fit.prediction).astype(np.float64)
        else:
            message = f"the optimal constant of loss={self.loss!r} is neither a class nor probabilities"
            raise InputError(type(self).__name__, message, "Use a loss such as nll, accuracy, f1 or cost.")
        self.constant_ = self.classes_[self.probabilities_.argmax()]
        self.optimal_ = fit.optimal
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return `constant_` for each row of `X`."""
        return np.full(self._count_rows(X), self.constant_, dtype=self.classes_.dtype)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return `probabilities_` for each row of `X`; shape (n, classes)."""
        row_count = self._count_rows(X)
        return np.tile(self.probabilities_, (row_count, 1))

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _build_loss(self) -> Metric:
        """Return the loss for labels that are indices into `classes_`."""
        default_name = "nll" if self.cost_matrix is None else "cost"
        name = self.loss.name if isinstance(self.loss, Metric) else self.loss or default_name
        if isinstance(self.loss, Metric) and (self.loss.options or self.loss.definition):
            raise InputError(type(self).__name__, "loss must be a built-in metric without options", "Give its name.")
        if self.cost_matrix is not None and name != "cost":
            raise InputError(type(self).__name__, f"loss={name!r} does not use cost_matrix", 'Set loss="cost".')
        target_space = "nominal" if len(self.classes_) == 1 else None
        return get_metric(
            name, target_space=target_space, labels=range(len(self.classes_)), cost_matrix=self._build_cost_matrix()
        )

    def _build_cost_matrix(self) -> NDArray[np.float64] | None:
        if self.cost_matrix is None:
            return None
        if isinstance(self.cost_matrix, Mapping):
            classes = self.classes_.tolist()
            rows = [{true: 0, **self.cost_matrix.get(true, {})} for true in classes]
            costs = np.array([[row.get(predicted, np.nan) for predicted in classes] for row in rows], dtype=np.float64)
        else:
            costs = np.asarray(self.cost_matrix, dtype=np.float64)
        expected_shape = (len(self.classes_),) * 2
        if costs.shape != expected_shape:
            message = f"cost_matrix has shape {costs.shape}, but the classes of y need the shape {expected_shape}"
            raise InputError(type(self).__name__, message)
        if np.isnan(costs).any():
            true, predicted = self.classes_[np.argwhere(np.isnan(costs))[0]].tolist()
            raise InputError(type(self).__name__, f"cost_matrix has no cost of predicting {predicted!r} for {true!r}")
        return costs


def _validate_weights(sample_weight: ArrayLike | None) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if not weights.any():
        raise InputError("fit()", "sample_weight must have at least one non-zero weight")
    return weights
