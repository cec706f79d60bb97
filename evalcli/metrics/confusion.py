"""Classification metrics that are functions of the confusion matrix."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import DensePrediction, PredictionType
from evalcli.core.target_type import CLASSIFICATION_TYPES, TargetType
from evalcli.metrics import confusion_fits as fits
from evalcli.metrics import confusion_formulas as formulas
from evalcli.metrics.chance import compute_macro_chance_value, compute_weighted_f1_chance_value
from evalcli.metrics.class_decisions import choose_most_probable
from evalcli.metrics.class_fits import fit_most_frequent
from evalcli.metrics.confusion_scorer import ConfusionScorer
from evalcli.metrics.confusion_search import search_group_labels
from evalcli.metrics.definition import UNIT_RANGE, Metric, MetricDefinition, Parameter


def _compute_hit_variance(
    metric: Metric, dataset: Dataset[IntArray], pair: Sequence[DensePrediction]
) -> FloatArray | float:
    """Return the variance of the difference between the hit indicators of two predictions; 0 for a binary target."""
    if metric.space.target_type == TargetType.BINARY:
        return 0.0
    model_hits, reference_hits = (prediction.y_pred == dataset.y_true for prediction in pair)
    differences = model_hits.astype(np.float64) - reference_hits
    variances: FloatArray = dataset.segments.mean(np.square(differences)) - dataset.segments.mean(differences) ** 2
    return variances


def _has_sparse_labels(metric: Metric, dataset: Dataset[IntArray]) -> BoolArray | bool:
    """Return whether a macro average has more than 2√n terms over all folds."""
    term_counts = np.count_nonzero(dataset.count_labels(len(metric.space.labels)), axis=1) * dataset.fold_count
    return metric.space.target_type != TargetType.BINARY and term_counts**2 > 4 * dataset.segments.sizes


_MACRO_AVERAGE = UNIT_RANGE._replace(compute_singleton_variance=_compute_hit_variance)
_BIASED_MACRO_AVERAGE = _MACRO_AVERAGE._replace(is_biased=_has_sparse_labels)
_SIGNED_RANGE = UNIT_RANGE._replace(max_gain=2.0)
_ALL_CONSTANTS_TIE = "all constants tie; the most frequent label is given"

_define_metric = partial(
    MetricDefinition,
    target_types=CLASSIFICATION_TYPES,
    prediction_types=(PredictionType.LABEL,),
    make_decision=choose_most_probable,
    greater_is_better=True,
    interval=UNIT_RANGE,
)
_define_binary_metric = partial(_define_metric, target_types=(TargetType.BINARY,))
_define_f_score = partial(
    _define_binary_metric,
    optimum_description="the positive label",
    scorer=ConfusionScorer(formulas.compute_binary_fbeta),
    fit_constant=fits.fit_positive_label,
    fit_groups=fits.fit_fbeta_groups,
)
_define_loss = partial(
    _define_metric,
    optimum_description="the most frequent label",
    fit_constant=fit_most_frequent,
    fit_groups=search_group_labels,
)
_define_macro_average = partial(
    _define_loss, target_types=(TargetType.NOMINAL, TargetType.ORDINAL), interval=_BIASED_MACRO_AVERAGE
)
_define_macro_f1 = partial(
    _define_macro_average,
    title="Macro F1",
    formula="the mean F1 of the labels that are true or predicted",
    scorer=ConfusionScorer(formulas.compute_macro_f1),
    compute_chance_value=compute_macro_chance_value,
)

DEFINITIONS = [
    _define_f_score("f1", "F1", formula="2 TP / (2 TP + FN + FP)", is_default=True, aliases=("f1_score",)),
    _define_macro_f1("f1", is_default=True, aliases=("f1_score", "f1_macro")),
    _define_macro_f1("f1_macro", target_types=(TargetType.BINARY,)),
    _define_loss(
        "f1_weighted",
        "Weighted F1",
        formula="the mean F1 of the labels, weighted by their frequencies",
        scorer=ConfusionScorer(formulas.compute_weighted_f1),
        compute_chance_value=compute_weighted_f1_chance_value,
    ),
    _define_f_score(
        "fbeta",
        "Fβ",
        formula="(1 + β²) TP / ((1 + β²) TP + β² FN + FP)",
        parameter=Parameter("β", "from 0.001 to 1000", lambda beta: 1e-3 <= beta <= 1e3, example=2),
        aliases=("fbeta_score",),
    ),
    _define_loss(
        "balanced_accuracy",
        "Balanced accuracy",
        formula="the mean recall of the true labels",
        optimum_description=_ALL_CONSTANTS_TIE,
        scorer=ConfusionScorer(formulas.compute_balanced_accuracy),
        fit_groups=fits.fit_balanced_groups,
        aliases=("balanced_accuracy_score",),
        interval=_MACRO_AVERAGE,
    ),
    _define_loss(
        "mcc",
        "MCC",
        formula="Matthews correlation of y and ŷ; 0 when either is constant",
        optimum_description=_ALL_CONSTANTS_TIE,
        scorer=ConfusionScorer(formulas.compute_mcc),
        fit_groups=fits.fit_mcc_groups,
        aliases=("matthews_corrcoef",),
        interval=_SIGNED_RANGE,
    ),
    _define_loss(
        "kappa",
        "Kappa",
        formula="Cohen's kappa: 1 − the error rate / that of independent y and ŷ",
        optimum_description=_ALL_CONSTANTS_TIE,
        scorer=ConfusionScorer(formulas.compute_kappa),
        fit_groups=fits.fit_kappa_groups,
        aliases=("cohen_kappa", "cohen_kappa_score"),
        interval=_SIGNED_RANGE,
    ),
    _define_metric(
        "qwk",
        "QWK",
        target_types=(TargetType.ORDINAL,),
        formula="quadratic weighted kappa: 1 − the mean of (y − ŷ)² / that of independent y and ŷ",
        optimum_description="all constants tie; the label nearest the mean is given",
        scorer=ConfusionScorer(formulas.compute_quadratic_kappa, formulas.compute_negative_squared_distance),
        fit_constant=fits.fit_mean_label,
        fit_groups=fits.fit_quadratic_kappa_groups,
        aliases=("quadratic_weighted_kappa",),
        interval=_SIGNED_RANGE,
    ),
    _define_binary_metric(
        "precision",
        "Precision",
        formula="TP / (TP + FP)",
        optimum_description="it ignores false negatives",
        scorer=ConfusionScorer(formulas.compute_binary_precision),
        aliases=("precision_score",),
        alternative_loss="f1",
    ),
    _define_macro_average(
        "precision",
        "Macro precision",
        formula="the mean precision of the labels that are true or predicted",
        scorer=ConfusionScorer(formulas.compute_macro_precision),
        compute_chance_value=compute_macro_chance_value,
        aliases=("precision_score", "precision_macro"),
    ),
    _define_binary_metric(
        "recall",
        "Recall",
        formula="TP / (TP + FN)",
        optimum_description="predicting every row positive is perfect",
        scorer=ConfusionScorer(formulas.compute_binary_recall),
        aliases=("recall_score",),
        alternative_loss="f1",
    ),
    _define_macro_average(
        "recall",
        "Macro recall",
        formula="the mean recall of the labels that are true or predicted",
        optimum_description="all true labels tie; the most frequent is given",
        scorer=ConfusionScorer(formulas.compute_macro_recall),
        fit_groups=fits.fit_balanced_groups,
        aliases=("recall_score", "recall_macro"),
        interval=_MACRO_AVERAGE,
    ),
]
