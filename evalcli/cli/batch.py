import click

from evalcli.cli import output
from evalcli.cli.options import PATH, add_report_options, parse_set_flags
from evalcli.cli.process import allocate_heap_reserve
from evalcli.cli.progress import show_progress
from evalcli.pipeline import outputs


@click.command(no_args_is_help=True, short_help="Run every spec in some directories, with one summary.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH)
@click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Number of worker processes.  [default: one per CPU]"
)
@add_report_options
def batch(
    paths: tuple[str, ...],
    jobs: int | None,
    settings: tuple[str, ...],
    must_beat_baseline: bool,
    format_name: str,
    output_paths: tuple[str, ...],
    scheduler: str | None,
) -> int:
    """Run every *.yaml and *.yml under the paths. A failed task stops no other; the exit status is the highest.

    \b
    Example:
      evalcli batch configs -o report.xml -o report.html
    """
    from evalcli.evaluation.results import TaskFailure
    from evalcli.execution.batch import run_batch
    from evalcli.execution.planning import find_spec_paths, plan_batch

    allocate_heap_reserve()
    spec_paths = find_spec_paths(paths)
    overrides = parse_set_flags(settings)
    outputs.check_report_paths(output_paths)
    plan = plan_batch(spec_paths, overrides, must_beat_baseline, use_absolute_paths=bool(scheduler))
    outputs.check_output_paths(output_paths, plan.iter_input_paths())
    with show_progress() as report_progress:
        results = run_batch(plan, jobs, scheduler, outputs.needs_charts(output_paths), report_progress)

    outputs.write_files(outputs.render_report_files(output_paths, results, is_batch=True))
    if format_name == "table":
        from evalcli.reporting.summary import build_outcome_line, build_summary_blocks

        output.print_blocks([*build_summary_blocks(results), build_outcome_line(results)])
    else:
        output.print_report(format_name, results, is_batch=True)
    for result in results:
        if isinstance(result, TaskFailure):
            names_spec = result.error.startswith(result.spec)
            output.print_error(result.error if names_spec else f"{result.spec}: {result.error}")
    return max(result.exit_status for result in results)
