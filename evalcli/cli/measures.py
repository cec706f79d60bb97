import click

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli.cli import output


@click.command(short_help="List the metrics and losses, with formulas and optimal constants.")
@click.argument("name", required=False)
def measures(name: str | None) -> None:
    """Print the formula of each metric, and the constant that is optimal for it.

    NAME is a metric, such as ndcg@10, or a target space, such as binary.
    """
    from evalcli.metrics.registry import DEFINITIONS, find_definitions, suggest_metric
    from evalcli.reporting.catalogue import build_catalogue_blocks

    definitions = list(DEFINITIONS)
    if name is not None:
        for_target_type = [definition for definition in DEFINITIONS if name.lower() in definition.target_types]
        definitions = list(find_definitions(name)) or for_target_type
        if not definitions:
            raise InputError("measures", f"there is no metric {quote_value(name)}", suggest_metric(name))
    output.print_blocks(list(build_catalogue_blocks(definitions)))
