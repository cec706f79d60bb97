"""The comparisons and gates of a task as sentences, and as a table with every interval."""

from collections.abc import Iterable, Mapping, Sequence

from evalcli._utils.formatting import format_count, format_list
from evalcli.evaluation.predictors import PredictorKind
from evalcli.evaluation.results import Comparison, GateResult, TaskResult, Verdict
from evalcli.reporting.blocks import NOT_APPLICABLE, Cell, Line, Section, Style, Table
from evalcli.reporting.gates import format_outcome, format_requirement
from evalcli.reporting.precision import format_estimate

VERDICT_STYLES = {Verdict.BETTER: Style.GOOD, Verdict.WORSE: Style.BAD, Verdict.UNCLEAR: Style.PLAIN}
BASELINE_NAMES: dict[str, str] = {
    PredictorKind.CONSTANT: "baseline",
    PredictorKind.GROUP: "group baseline",
    PredictorKind.RANDOM: "random baseline",
    PredictorKind.TEST_CONSTANT: "constant fitted on test",
    PredictorKind.PRIOR: "prior baseline",
    PredictorKind.GROUP_RANDOM: "random group baseline",
    PredictorKind.GROUP_PRIOR: "group prior baseline",
    PredictorKind.NAIVE: "naive baseline",
    PredictorKind.SEASONAL_NAIVE: "seasonal naive baseline",
    PredictorKind.POPULARITY: "popularity baseline",
}
_VERBS = {Verdict.BETTER: "beats", Verdict.WORSE: "is worse than", Verdict.UNCLEAR: "does not clearly beat"}
_MAX_SENTENCE_COUNT = 4  # with more comparisons than this, each model gets one sentence


def list_model_names(result: TaskResult) -> list[str]:
    """Return the names of the models, best first if there is a leaderboard."""
    ranked_names = [entry.model for entry in result.leaderboard.models] if result.leaderboard else []
    return list(dict.fromkeys([*ranked_names, *result.overall.models]))


def get_primary_metric(result: TaskResult) -> str | None:
    """Return the key of the leaderboard's metric, or else of the first loss or metric that a model has."""
    if result.leaderboard:
        return result.leaderboard.metric
    model_keys = {key for model in result.overall.models.values() for key in model.values[result.scored_split]}
    loss_keys = [baseline.metric for baseline in result.overall.baselines.values()]
    return next((key for key in (*loss_keys, *result.metrics) if key in model_keys), None)


def get_opponent_name(result: TaskResult, comparison: Comparison) -> str:
    """Return the name of the reference model or of the baseline that `comparison` is against."""
    return BASELINE_NAMES.get(comparison.against) or result.reference or comparison.against


def build_reference_lines(result: TaskResult) -> list[Line]:
    """Return the verdicts against the reference model."""
    models = result.overall.models
    return _build_lines(result, {name: models[name].versus_reference or {} for name in list_model_names(result)})


def build_baseline_lines(result: TaskResult) -> list[Line]:
    """Return the verdicts against the strongest baseline of each metric."""
    models = result.overall.models
    return _build_lines(result, {name: models[name].versus_baseline for name in list_model_names(result)})


def build_leaderboard_lines(result: TaskResult) -> list[Line]:
    """Return a sentence with the best model and those tied with it, unless the reference verdict says the same."""
    if result.leaderboard is None or (result.reference and len(result.leaderboard.models) == 2):
        return []
    best, *others = result.leaderboard.models
    text = f"{best.model} has the best {result.metrics[result.leaderboard.metric].title}"
    if tied_names := [entry.model for entry in others if entry.tied_with_best]:
        return [Line(f"{text}, but is statistically tied with {format_list(tied_names, 4)}.")]
    return [Line(f"{text}, clearly ahead of every other model.")]


def format_gate(gate: GateResult) -> str:
    """Return the requirement of `gate` and the values that it tested."""
    return f"{format_requirement(gate)}: found {format_outcome(gate)}"


def summarize_gates(gates: Sequence[GateResult]) -> str:
    """Return "1 of 3 gates failed" or "all 3 gates passed"."""
    if failed_count := sum(not gate.passed for gate in gates):
        return f"{failed_count:,} of {format_count(len(gates), 'gate')} failed"
    return f"all {len(gates):,} gates passed" if len(gates) > 1 else "the gate passed"


def build_gate_lines(gates: Iterable[GateResult]) -> list[Line]:
    """Return a line per gate, the failed ones first."""
    return [
        Line(f"PASS  {format_gate(gate)}", Style.GOOD) if gate.passed else Line(f"FAIL  {format_gate(gate)}", Style.BAD)
        for gate in sorted(gates, key=lambda gate: gate.passed)
    ]


def build_comparison_section(result: TaskResult) -> Section:
    """Return a table with the value, gain and skill of each model and metric, all with their intervals."""
    header = ["Metric", "Model", "Value", *([f"Gain over {result.reference}"] if result.reference else [])]
    rows: list[list[Cell]] = []
    section_starts = []
    for key, metric in result.metrics.items():
        section_starts.append(len(rows))
        for name in list_model_names(result):
            model = result.overall.models[name]
            if key not in model.values[result.scored_split]:
                continue
            value = format_estimate(model.values[result.scored_split][key], (model.value_intervals or {}).get(key))
            row = [Cell(metric.title), Cell(name), Cell(value)]
            if result.reference:
                row.append(_build_effect_cell((model.versus_reference or {}).get(key), "gain "))
            rows.append([*row, _build_effect_cell(model.versus_baseline.get(key), "skill ")])
    table = Table([*header, "Skill over the baseline"], rows, text_column_count=2, section_starts=(*section_starts,))
    return Section(f"All comparisons, with {result.confidence * 100:g}% confidence intervals", [table])


def _build_effect_cell(comparison: Comparison | None, header_prefix: str) -> Cell:
    if comparison is None or comparison.gain is None:
        return NOT_APPLICABLE
    effect = _format_effect(comparison).removeprefix(header_prefix)
    return Cell(f"{effect}, {comparison.verdict}", VERDICT_STYLES[comparison.verdict])


def _format_effect(comparison: Comparison) -> str:
    """Return the skill over a baseline. Over a model, or if the skill has no interval, return the gain."""
    has_skill = comparison.skill is not None and (comparison.skill_interval or not comparison.gain_interval)
    if has_skill and comparison.against in BASELINE_NAMES:
        return f"skill {format_estimate(comparison.skill, comparison.skill_interval, as_percent=True)}"
    return f"gain {format_estimate(comparison.gain, comparison.gain_interval)}"


def _build_lines(result: TaskResult, comparisons_by_model: Mapping[str, Mapping[str, Comparison]]) -> list[Line]:
    """A model's first sentence is about a metric on which it is worse or, if there is none, the primary metric."""
    is_compact = sum(map(len, comparisons_by_model.values())) > _MAX_SENTENCE_COUNT
    primary_key = get_primary_metric(result)
    lines = []
    for name, comparisons in comparisons_by_model.items():
        keys = sorted(comparisons, key=lambda key: (comparisons[key].verdict is not Verdict.WORSE, key != primary_key))
        sentences = [_describe_comparison(result, name, key, comparisons[key]) for key in keys]
        if not is_compact or len(keys) < 2:
            lines += sentences
            continue
        outcomes = {(item.verdict, item.against, item.blocked_by, item.gain is None) for item in comparisons.values()}
        if len(outcomes) == 1:
            lines.append(_describe_comparison(result, name, keys[0], comparisons[keys[0]], is_representative=True))
            continue
        others = {result.metrics[key].title: comparisons[key] for key in keys[1:]}
        lines.append(Line(f"{sentences[0].text} {_summarize_verdicts(result, others)}", sentences[0].style))
    return lines


def _describe_comparison(
    result: TaskResult, name: str, key: str, comparison: Comparison, is_representative: bool = False
) -> Line:
    """If `is_representative`, all other metrics of the model have the outcome of the metric `key`."""
    opponent = get_opponent_name(result, comparison)
    scope, effect = result.metrics[key].title, _format_effect(comparison)
    if is_representative:
        effect = f"{scope} {effect}"
        scope = "any metric" if comparison.verdict is Verdict.UNCLEAR else "every metric"
    if comparison.against in BASELINE_NAMES:
        opponent = f"the {opponent}"
    if comparison.blocked_by:
        return Line(
            f"{name} has no proven skill on {scope}: it is ahead of {opponent}, with {effect}, "
            f"but {_describe_blocker(result)}."
        )
    if comparison.gain is None and comparison.verdict is Verdict.UNCLEAR:
        return Line(f"{name} cannot be compared with {opponent} on {scope}; see the notes.")
    verb = _VERBS[comparison.verdict]
    if comparison.verdict is Verdict.UNCLEAR and comparison.against not in BASELINE_NAMES:
        verb = "does not clearly differ from"
    suffix = "" if comparison.gain is None else f": {effect}"
    return Line(f"{name} {verb} {opponent} on {scope}{suffix}.", VERDICT_STYLES[comparison.verdict])


def _describe_blocker(result: TaskResult) -> str:
    constant = "a constant, or one per group," if result.by else "a constant"
    return f"{constant} that knew the test distribution does as well"


def _summarize_verdicts(result: TaskResult, comparisons_by_title: Mapping[str, Comparison]) -> str:
    """Return a sentence such as "Worse on MR; better on NLL, AUC."."""
    blocked_titles = [title for title, comparison in comparisons_by_title.items() if comparison.blocked_by]
    clauses = []
    for verdict in Verdict.WORSE, Verdict.BETTER, Verdict.UNCLEAR:
        titles = [
            title for title, item in comparisons_by_title.items() if item.verdict is verdict and not item.blocked_by
        ]
        if titles:
            clauses.append(f"{verdict} on {format_list(titles)}")
    if blocked_titles:
        clauses.append(f"on {format_list(blocked_titles)}, {_describe_blocker(result)}")
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."
