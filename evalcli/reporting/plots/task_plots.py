"""All charts of one task."""

from evalcli.evaluation.chart_data import TaskPlots
from evalcli.evaluation.results import TaskResult
from evalcli.reporting.plots import baselines, models
from evalcli.reporting.plots.canvas import Canvas


def render_task_plots(result: TaskResult) -> TaskPlots:
    """Draw the charts of `result`. Without `result.charts`, it has no curves and no histograms."""
    canvas = Canvas(result.spec or "")
    return TaskPlots(
        skills=list(models.iter_skill_plots(canvas, result)),
        curves=list(models.iter_curve_plots(canvas, result)),
        distributions=list(baselines.iter_distribution_plots(canvas, result)),
        risks=list(baselines.iter_risk_plots(canvas, result)),
        slices=list(models.iter_slice_plots(canvas, result)),
    )
