import click

from evalcli.cli import output


@click.command(no_args_is_help=True, short_help="Print the JSON Schema of specs or of reports.")
@click.argument("kind", type=click.Choice(["spec", "report"]))
def schema(kind: str) -> None:
    """Print the JSON Schema of a spec, for editors, or of the JSON report."""
    from importlib.resources import files

    output.print_bytes([files("evalcli").joinpath("schemas", f"{kind}.json").read_bytes()])
