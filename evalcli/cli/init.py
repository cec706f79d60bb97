import click

from evalcli.cli import output
from evalcli.cli.options import PATH, parse_key_flags, parse_set_flags, set_option


@click.command(no_args_is_help=True, short_help="Print a commented starter spec for a data file.")
@click.argument("path", metavar="FILE", type=PATH)
@click.option("--target", multiple=True, metavar="COLUMN", help="The column to predict.")
@click.option("--target-space", metavar="TYPE", help="The type of the target.  [default: inferred from the data]")
@set_option
def init(path: str, target: tuple[str, ...], target_space: str | None, settings: tuple[str, ...]) -> None:
    """Print a commented spec for FILE. It runs unchanged when saved in the working directory.

    \b
    Example:
      evalcli init sample_data/bank_train.csv --target subscribed > bank.yaml
    """
    from evalcli.pipeline.inspection import build_starter_spec

    flags = parse_key_flags({"target": target, "target_space": target_space})
    spec_text = build_starter_spec(path, flags, parse_set_flags(settings))
    output.print_bytes([spec_text.encode(errors="backslashreplace")])
