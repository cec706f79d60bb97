import sys
from typing import TYPE_CHECKING

import click

from evalcli.cli import output
from evalcli.cli.options import (
    PATH,
    FlagValue,
    add_report_options,
    parse_key_flags,
    parse_model_flags,
    parse_set_flags,
)
from evalcli.cli.process import allocate_heap_reserve
from evalcli.cli.progress import show_progress
from evalcli.pipeline import outputs
from evalcli.reporting.blocks import SHOW_CHOICES

if TYPE_CHECKING:
    from evalcli.evaluation.results import TaskResult

_MODEL_METAVAR = "NAME=[FILE:]COLUMN"


@click.command("fit-eval", no_args_is_help=True, short_help="Fit the optimal baselines; score them and any models.")
@click.argument("spec_path", metavar="[SPEC]", required=False, type=PATH)
@click.option("--train", multiple=True, type=PATH, metavar="FILE", help="Training set: a file, a glob, or - for stdin.")
@click.option("--test", multiple=True, type=PATH, metavar="FILE", help="Test set.")
@click.option("--data", multiple=True, type=PATH, metavar="FILE", help="One data set, to split into train and test.")
@click.option("--target", multiple=True, metavar="COLUMN", help="The column to predict.")
@click.option(
    "--target-space",
    metavar="TYPE",
    help="continuous (regression); binary, nominal or ordinal (classification); set (multilabel); ranking.",
)
@click.option("--loss", multiple=True, metavar="NAME", help="Fit a baseline for this loss; see `evalcli measures`.")
@click.option("--metric", "metrics", multiple=True, metavar="NAME", help="Report this metric for every predictor.")
@click.option("--epsilon", metavar="NUMBER", help="The tolerance of mae_eps, the epsilon-insensitive loss.")
@click.option("--by", multiple=True, metavar="COLUMN", help="Also fit one constant per group.")
@click.option("--weight", metavar="COLUMN", help="Sample weights.")
@click.option("--id", multiple=True, metavar="COLUMN", help="The key that joins prediction files to the test set.")
@click.option("--model", multiple=True, metavar=_MODEL_METAVAR, help="A model's predictions.")
@click.option(
    "--probability", multiple=True, metavar=_MODEL_METAVAR, help="A model's probabilities of the positive class."
)
@click.option("--ranked", multiple=True, metavar=_MODEL_METAVAR, help="A model's ranked lists of items, best first.")
@click.option("--reference", metavar="NAME", help="The production model, which the others are compared with.")
@add_report_options
@click.option(
    "--predictions",
    "predictions_path",
    type=PATH,
    metavar="FILE",
    help="Write each test row's target and baseline predictions as CSV.",
)
@click.option(
    "--show",
    multiple=True,
    type=click.Choice(SHOW_CHOICES, case_sensitive=False),
    help="Add the first rows, the train scores, the per-class table and confusion matrix, or every slice.",
)
@click.option("--plot", is_flag=True, help="Draw a histogram of the target, with the baselines marked.")
def fit_eval(
    spec_path: str | None,
    model: tuple[str, ...],
    probability: tuple[str, ...],
    ranked: tuple[str, ...],
    settings: tuple[str, ...],
    must_beat_baseline: bool,
    format_name: str,
    output_paths: tuple[str, ...],
    scheduler: str | None,
    predictions_path: str | None,
    show: tuple[str, ...],
    plot: bool,
    **spec_keys: FlagValue,
) -> int:
    """Fit the optimal constant for each loss, and compare models with it, with confidence intervals.

    Takes a YAML spec, flags, or both; flags override the spec. Repeat a flag to give a list.

    \b
    Examples:
      evalcli fit-eval configs/house_prices.yaml --plot
      evalcli fit-eval --train train.csv --test test.csv --target price
      evalcli fit-eval task.yaml --model new=new.csv:price --must-beat-baseline
    """
    from evalcli.config.loading import load_config
    from evalcli.config.paths import iter_input_paths
    from evalcli.execution.single_task import open_sources
    from evalcli.pipeline.run import score_task
    from evalcli.pipeline.task import prepare_task

    allocate_heap_reserve()
    overrides = [
        *parse_key_flags(spec_keys),
        *parse_model_flags("--model", "prediction", model),
        *parse_model_flags("--probability", "probability", probability),
        *parse_model_flags("--ranked", "ranked", ranked),
        *parse_set_flags(settings),
    ]
    config = load_config(spec_path, overrides, must_beat_baseline)
    outputs.check_report_paths(output_paths)
    outputs.check_output_paths(
        [*output_paths, *filter(None, [predictions_path])], [*filter(None, [spec_path]), *iter_input_paths(config)]
    )
    charts = "distribution" if plot else None
    if outputs.needs_charts(output_paths):
        charts = "all"

    with show_progress() as report_progress, open_sources(config, scheduler, report_progress) as factory:
        task = prepare_task(
            config, factory, keep_rows=bool(predictions_path) or "rows" in show, with_charts=bool(charts)
        )
        result = score_task(task, charts, with_preview="rows" in show)

    files = outputs.render_report_files(output_paths, [result], is_batch=False, show=show)
    if predictions_path:
        from evalcli.pipeline.prediction_table import build_prediction_columns
        from evalcli.reporting.csv_writer import iter_csv_chunks

        files[predictions_path] = iter_csv_chunks(build_prediction_columns(task))
    outputs.write_files(files)
    if format_name == "table":
        _print_tables(result, show, plot)
    else:
        output.print_report(format_name, [result], is_batch=False, show=show)
        if plot:
            _print_histogram_to_stderr(result)
    return result.exit_status


def _print_tables(result: "TaskResult", show: tuple[str, ...], plot: bool) -> None:
    from evalcli.reporting.histogram import build_histogram_blocks
    from evalcli.reporting.layout import build_report_blocks
    from evalcli.reporting.terminal import get_terminal_width

    blocks = list(build_report_blocks(result, show))
    if plot:
        blocks += build_histogram_blocks(result, get_terminal_width(sys.stdout))
    output.print_blocks(blocks)


def _print_histogram_to_stderr(result: "TaskResult") -> None:
    """Keep the histogram out of standard output, which has a machine-readable format."""
    from evalcli.reporting.histogram import build_histogram_blocks
    from evalcli.reporting.terminal import get_terminal_width, write_blocks

    write_blocks(build_histogram_blocks(result, get_terminal_width(sys.stderr)), sys.stderr)
