"""The report as one self-contained HTML page: the verdict, the charts of the models, then collapsed details."""

from collections.abc import Collection, Iterator
from importlib.metadata import version
from importlib.resources import files
from typing import NamedTuple

import jinja2

from evalcli._utils.text import escape_control_characters
from evalcli.evaluation.chart_data import Plot
from evalcli.evaluation.results import BatchResults, TaskFailure, TaskResult
from evalcli.reporting import layout, summary
from evalcli.reporting.blocks import Block, Line, Style
from evalcli.reporting.html_fragment import STYLE_SHEET, render_blocks
from evalcli.reporting.model_details import iter_class_sections
from evalcli.reporting.notes import iter_note_sections
from evalcli.reporting.plots.models import assign_colors
from evalcli.reporting.plots.task_plots import render_task_plots


class _Panel(NamedTuple):
    """A `<details>` element. `legend` has the color of each model in `plots`."""

    heading: str
    blocks: list[Block]
    plots: list[Plot]
    is_open: bool = False
    legend: dict[str, str] | None = None


class _TaskView(NamedTuple):
    """The part of the page about one task."""

    name: str
    overview: list[Block]
    panels: list[_Panel]
    is_failed: bool


def render_html(results: BatchResults, is_batch: bool, show: Collection[str] = ()) -> str:
    """Return the page. `show` has the optional sections to add. A result without `charts` has no curves."""
    names = summary.get_task_names(results)
    batch_summary = None
    if is_batch:
        findings = summary.build_finding_lines(results)
        batch_summary = [summary.build_outcome_line(results), *findings, summary.build_summary_table(results)]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(printable=escape_control_characters, render_blocks=render_blocks)
    template = environment.from_string(files("evalcli.reporting").joinpath("page.html").read_text("utf-8"))
    return template.render(
        tasks=[_build_task_view(name, result, show) for name, result in zip(names, results, strict=True)],
        summary=batch_summary,
        style_sheet=STYLE_SHEET,
        version=version("evalcli"),
    )


def _build_task_view(name: str, result: TaskResult | TaskFailure, show: Collection[str]) -> _TaskView:
    if isinstance(result, TaskFailure):
        return _TaskView(name, [Line(text, Style.BAD) for text in result.error.splitlines()], [], is_failed=True)
    overview = [Line(layout.describe_task(result), Style.NOTE), *layout.build_overview_blocks(result)]
    panels = [panel for panel in _iter_panels(result, show) if panel.blocks or panel.plots]
    return _TaskView(name, overview, panels, is_failed=not result.passed)


def _iter_panels(result: TaskResult, show: Collection[str]) -> Iterator[_Panel]:
    colors, has_models = assign_colors(result), bool(result.overall.models)
    plots = result.plots or render_task_plots(result)
    if plots.skills:
        text = f"Bars are {result.confidence * 100:g}% confidence intervals. A hollow point is an unclear verdict."
        yield _Panel("Skill", [Line(text, Style.NOTE)], plots.skills, is_open=True, legend=colors)
    yield _Panel("Calibration and discrimination", [], plots.curves, is_open=True, legend=colors)
    if "classes" not in show:
        for index, section in enumerate(iter_class_sections(result)):
            yield _Panel(*section, [], is_open=index == 0)
    for section in layout.iter_requested_sections(result, show):
        yield _Panel(*section, [], is_open=True)
    yield _Panel("The target", [], plots.distributions, is_open=not has_models)
    yield _Panel("Each loss as a function of the constant", [], plots.risks)
    yield _Panel("Skill by slice", [], plots.slices, legend=colors)
    for section in layout.iter_detail_sections(result, show, is_collapsed=True):
        yield _Panel(*section, [])
    for section in iter_note_sections(result, show):
        yield _Panel(*section, [], is_open=True)
