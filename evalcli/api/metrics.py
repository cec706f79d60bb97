"""Metrics as functions of arrays."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from evalcli._utils.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from evalcli._utils.arrays import FloatArray
    from evalcli.metrics.definition import MetricDefinition


class ConstantFit(NamedTuple):
    """The result of `Metric.fit_constant`.

    Attributes
    ----------
    prediction
        A number, a label, a list of labels, or a dict of class probabilities or of a distribution's parameters.
        The metric accepts it as `y_pred`, except for `crps`, whose distribution is summarized by its deciles.
    range
        The ends of the interval in which every value is optimal, or None if the fit has no such interval.
    optimal
        Whether it is proven that no constant has a better value on `y_true`.
    """

    prediction: Any
    range: tuple[float, float] | None
    optimal: bool


class Metric:
    """A metric on arrays. `get_metric` and `make_metric` create one, and `loss` and `metrics` accept it."""

    def __init__(
        self, name: str, options: Mapping[str, Any] | None = None, definition: "MetricDefinition | None" = None
    ) -> None:
        self.name = name
        self.options = dict(options or {})
        self.definition = definition

    def __call__(self, y_true: "ArrayLike", y_pred: Any, sample_weight: "ArrayLike | None" = None) -> float:
        """Return the value of the metric, or NaN if it is undefined on these rows, like the AUC of one class.

        Parameters
        ----------
        y_true
            Numbers or labels of shape (n,); a list of labels per row; or a 0/1 matrix of shape (n, labels).
        y_pred
            Predictions like `y_true`; probabilities or scores of the positive label, of shape (n,), or of all labels,
            of shape (n, labels); a dict of model keys, such as `{"mean": array, "std": array}`; or a constant.
        sample_weight
            Non-negative weights of shape (n,).
        """
        from evalcli.api.array_scoring import score_arrays

        return score_arrays(self, y_true, y_pred, sample_weight)

    def fit_constant(self, y_true: "ArrayLike", sample_weight: "ArrayLike | None" = None) -> ConstantFit:
        """Return the constant prediction that optimizes the metric on `y_true`."""
        from evalcli.api.array_scoring import fit_arrays

        return fit_arrays(self, y_true, sample_weight)

    @property
    def __name__(self) -> str:
        """scikit-learn's `make_scorer` prints it."""
        return self.name

    def __repr__(self) -> str:
        return f"Metric({self.name!r})"

    def to_spec_value(self) -> "str | Metric":
        """Return what stands for this metric under the keys `loss` and `metrics`."""
        return self if self.definition else self.name


def get_metric(
    name: str,
    *,
    target_space: str | None = None,
    labels: Sequence[Any] | None = None,
    positive: Any = None,
    cost_matrix: Any = None,
    smoothing: float | None = None,
) -> Metric:
    """Return the metric `name`, such as "mae", "pinball@0.9" or "roc_auc", as a function of arrays.

    The keyword parameters are the spec keys of the same names. By default, the target type follows from the metric
    and `y_true`, and the labels are the sorted values of `y_true` and `y_pred`.

    Raises
    ------
    InputError
        If there is no such metric, or its parameter is invalid.

    Examples
    --------
    >>> pinball = get_metric("pinball@0.9")
    >>> pinball.fit_constant([0, 0, 0, 100]).prediction
    100.0
    """
    from evalcli.api.array_scoring import check_metric_name

    check_metric_name(name)
    options = {
        "target_space": target_space,
        "labels": labels,
        "positive": positive,
        "cost_matrix": cost_matrix,
        "smoothing": smoothing,
    }
    return Metric(name, {key: value for key, value in options.items() if value is not None})


def make_metric(
    function: Callable[["FloatArray", "FloatArray"], "ArrayLike"], name: str | None = None, convex: bool = False
) -> Metric:
    """Return the metric that is the weighted mean of a per-row loss, for a continuous target.

    Parameters
    ----------
    function
        Maps `y_true` and `y_pred`, both of shape (n,), to the loss of each row. It must be elementwise: it may be
        called on any subset of the rows, and from several threads.
    name
        The name in reports and gates. The default is the name of `function`.
    convex
        Your assertion that the loss is convex in `y_pred`. The fit is then faster and is reported as optimal.
    """
    from evalcli.metrics.custom import make_custom_definition

    if not callable(function):
        raise InputError("make_metric()", f"function must be callable, not a {type(function).__name__}")
    name = name or getattr(function, "__name__", "").strip("<>") or "custom"
    return Metric(name, definition=make_custom_definition(name, function, is_convex=convex))
