"""The `compare` command."""

import os

import click

from evalcli._utils.errors import InputError
from evalcli.cli.options import PATH, format_option
from evalcli.cli.output import print_blocks, print_bytes
from evalcli.pipeline.outputs import FORMATS, FORMATS_BY_SUFFIX, check_output_paths, write_files

_FORMATS_BY_SUFFIX = {suffix: name for suffix, name in FORMATS_BY_SUFFIX.items() if name in FORMATS}


@click.command(no_args_is_help=True, short_help="Show what changed between two stored JSON reports.")
@click.argument("old_path", metavar="OLD", type=PATH)
@click.argument("new_path", metavar="NEW", type=PATH)
@click.option(
    "--tolerance",
    metavar="NUMBER[%]",
    help="Exit with status 1 if a model is gone, or worse by more than this: 0.01 in the metric's units, or 1%.",
)
@format_option
@click.option(
    "-o",
    "--output",
    "output_paths",
    multiple=True,
    type=PATH,
    metavar="FILE",
    help="Also write a .json, .csv, .md or .xml (JUnit) file.",
)
def compare(
    old_path: str, new_path: str, tolerance: str | None, format_name: str, output_paths: tuple[str, ...]
) -> int:
    """Show the old and the new value of each task, model and metric. Either report may be - for standard input.

    This compares point estimates. For a paired test, score both models in one run, with --reference.

    \b
    Examples:
      evalcli compare main.json branch.json
      evalcli compare main.json branch.json --tolerance 1% -o comment.md
    """
    from evalcli.reporting.diff.changes import Tolerance, compare_reports
    from evalcli.reporting.diff.formats import RENDERERS, build_diff_blocks
    from evalcli.reporting.diff.stored_report import parse_report

    parsed_tolerance = None if tolerance is None else Tolerance.from_text(tolerance)
    output_formats = {path: _get_output_format(path) for path in output_paths}
    check_output_paths(output_paths, [old_path, new_path])
    if old_path == new_path == "-":
        raise InputError("compare", "OLD and NEW are both standard input", "Name a file for one of them.")
    old_tasks, new_tasks = (parse_report(_read_file(path), path) for path in (old_path, new_path))
    diff = compare_reports(old_tasks, new_tasks, parsed_tolerance)

    def render_bytes(name: str) -> list[bytes]:
        return [RENDERERS[name](diff).encode(errors="backslashreplace")]

    write_files({path: render_bytes(name) for path, name in output_formats.items()})
    if format_name == "table":
        print_blocks(build_diff_blocks(diff))
    else:
        print_bytes(render_bytes(format_name))
    return 0 if diff.passed else 1


def _get_output_format(path: str) -> str:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in _FORMATS_BY_SUFFIX:
        raise InputError(
            path, "compare cannot write this format", f"End the name with {', '.join(_FORMATS_BY_SUFFIX)}."
        )
    return _FORMATS_BY_SUFFIX[suffix]


def _read_file(path: str) -> bytes:
    try:
        with click.open_file(path, "rb") as file:
            content: bytes = file.read()
    except OSError as error:
        raise InputError(path, f"cannot read this file ({error.strerror})") from None
    return content
