import click

from evalcli.cli import output
from evalcli.cli.options import PATH, parse_set_flags, set_option
from evalcli.cli.process import allocate_heap_reserve
from evalcli.pipeline import outputs


@click.command(no_args_is_help=True, short_help="Choose the action of minimum expected cost from probabilities.")
@click.argument("spec_path", metavar="SPEC", type=PATH)
@click.argument("path", metavar="FILE", type=PATH)
@click.option("--model", metavar="NAME", help="The model that FILE comes from, if the spec has several.")
@set_option
@click.option("-o", "--output", "output_path", type=PATH, metavar="FILE", help="Write the CSV to this file.")
def decide(spec_path: str, path: str, model: str | None, settings: tuple[str, ...], output_path: str | None) -> None:
    """Print, as CSV, the Bayes decision for each row of FILE: the action of minimum expected cost.

    SPEC needs only labels, a cost_matrix and a model, which names the probability columns.

    \b
    Example:
      evalcli decide configs/bank_model.yaml sample_data/bank_predictions.csv
    """
    from evalcli.config.loading import load_config
    from evalcli.config.paths import iter_input_paths
    from evalcli.io.options import FileSet, ReadOptions
    from evalcli.io.paths import expand_file_set
    from evalcli.io.source_factory import SourceFactory
    from evalcli.pipeline.decisions import compute_decision_columns
    from evalcli.reporting.csv_writer import iter_csv_chunks

    allocate_heap_reserve()
    config = load_config(spec_path, parse_set_flags(settings))
    files = FileSet((path,), "", "decide", "FILE")
    input_paths = [spec_path, *expand_file_set(files), *iter_input_paths(config)]
    outputs.check_output_paths([output_path] if output_path else [], input_paths)
    with SourceFactory(config.data.dialect, ReadOptions()) as factory:
        chunks = iter_csv_chunks(compute_decision_columns(config, files, model, factory))
    if output_path:
        outputs.write_files({output_path: chunks})
    else:
        output.print_bytes(chunks)
