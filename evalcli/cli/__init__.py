"""The command line, and the only place where errors become exit statuses.

Commands import numpy and Arrow when they run, so that `--help` and shell completion are fast.
"""

import os
import sys

import click

from evalcli import __version__
from evalcli._utils.errors import describe_exception
from evalcli.cli.batch import batch
from evalcli.cli.compare import compare
from evalcli.cli.decide import decide
from evalcli.cli.fit_eval import fit_eval
from evalcli.cli.init import init
from evalcli.cli.measures import measures
from evalcli.cli.output import print_error
from evalcli.cli.process import configure_garbage_collector, configure_libraries, handle_sigterm
from evalcli.cli.schema import schema
from evalcli.cli.streams import wrap_standard_streams


@click.group(
    commands=[fit_eval, batch, compare, decide, init, measures, schema],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="evalcli")
def evalcli() -> None:
    """Fit the provably best constant baseline for a loss, and test whether a model beats it.

    \b
    Examples:
      evalcli fit-eval --train train.csv --test test.csv --target price
      evalcli init data.csv --target churn > task.yaml
      evalcli fit-eval task.yaml

    Exit status: 0 success, 1 a gate failed, 2 invalid usage or input, 3 a bug in evalcli.
    """


def main(arguments: list[str] | None = None) -> int:
    """Run the command in `arguments`, by default those of the process, and return its exit status."""
    try:
        return int(evalcli.main(arguments, "evalcli", standalone_mode=False, windows_expand_args=False) or 0)
    except click.ClickException as error:
        error.show()
        return 2
    except (click.Abort, KeyboardInterrupt):
        return 130
    except Exception as error:
        message, exit_status = describe_exception(error)
        if exit_status == 3 and os.environ.get("EVALCLI_DEBUG"):
            raise
        print_error(message)
        return exit_status


def run() -> None:
    """The entry point of the `evalcli` executable."""
    configure_garbage_collector()
    configure_libraries()
    wrap_standard_streams()
    with handle_sigterm():
        exit_status = main()
    sys.exit(exit_status)
