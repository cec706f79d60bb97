"""The notes below a report's tables. JSON and CSV have every diagnostic; these are about what the tables show."""

from collections.abc import Collection, Iterator

from evalcli.core.diagnostic import Diagnostic
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.evaluation.results import TaskResult
from evalcli.reporting.blocks import Line, Section, Style
from evalcli.reporting.diagnostics import format_diagnostics

_VALUE_CODES = ("undefined_value", "infinite_value")
_SLICE_CODES = ("in_slice", "more_in_slices")


def iter_note_sections(result: TaskResult, show: Collection[str]) -> Iterator[Section]:
    """Yield the notes of a report with the optional sections `show`, if there are any."""
    texts = [*_iter_conventions(result), *format_diagnostics(_iter_relevant_diagnostics(result, show))]
    if texts:
        yield Section("Notes", [Line(text, Style.NOTE) for text in texts])


def _iter_conventions(result: TaskResult) -> Iterator[str]:
    models = result.overall.models
    if result.scored_split == "train":
        yield "There are no test rows, so the values are those of train."
    if any(model.versus_baseline for model in models.values()):
        yield (
            "Gain is the improvement in a metric's units, and skill its fraction of the way from baseline to perfect. "
            f"Ranges are {result.confidence * 100:g}% confidence intervals."
        )
    names_by_rule: dict[str, list[str]] = {}
    for name, model in models.items():
        titles_by_threshold: dict[float, list[str]] = {}
        for key, threshold in model.thresholds.items():
            titles_by_threshold.setdefault(threshold, []).append(result.metrics[key].title)
        clauses = [f"above {value:.4g} for {', '.join(titles)}" for value, titles in titles_by_threshold.items()]
        if clauses:
            names_by_rule.setdefault("; ".join(clauses), []).append(name)
    for rule, names in names_by_rule.items():
        subject = f"{names[0]} predicts" if len(names) == 1 else f"{', '.join(names)} predict"
        if len(names) == len(models) > 1:
            subject = "every model predicts"
        yield f"Threshold: {subject} {result.positive or 'a label'} {rule}."


def _iter_relevant_diagnostics(result: TaskResult, show: Collection[str]) -> Iterator[Diagnostic]:
    shows_slices = "slices" in show or not result.overall.models
    for diagnostic in result.diagnostics:
        if diagnostic.code in _VALUE_CODES:
            predictors = [
                key for key in diagnostic.parameters["predictors"] if _is_shown(result, show, diagnostic, key)
            ]
            if predictors:
                yield Diagnostic(diagnostic.code, **{**diagnostic.parameters, "predictors": predictors})
        elif shows_slices or diagnostic.code not in _SLICE_CODES:
            yield diagnostic


def _is_shown(result: TaskResult, show: Collection[str], diagnostic: Diagnostic, predictor: PredictorKey) -> bool:
    """Return whether the tables have the undefined or infinite value of `predictor` that `diagnostic` is about."""
    if diagnostic.parameters["split_name"] != result.scored_split:
        return "train" in show
    if predictor.kind in (PredictorKind.RANDOM, PredictorKind.TEST_CONSTANT):
        return False
    if predictor.kind in (PredictorKind.CONSTANT, PredictorKind.GROUP) and result.overall.models:
        return bool(result.overall.baselines[predictor.name].metric == diagnostic.parameters["metric"])
    return True
