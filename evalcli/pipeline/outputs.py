"""Report formats, and output files that are written atomically and never replace an input."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from evalcli._utils.errors import InputError, make_missing_extra_error

if TYPE_CHECKING:
    from evalcli.evaluation.results import BatchResults

FORMATS = ("json", "csv", "markdown", "junit")  # those that can be printed
FORMATS_BY_SUFFIX = {".json": "json", ".csv": "csv", ".md": "markdown", ".xml": "junit", ".html": "html"}
# The module of evalcli.reporting that defines `render_<format>`. It is imported on first use.
_RENDERER_MODULES = {
    "json": "json_report",
    "csv": "csv_report",
    "markdown": "markdown",
    "junit": "junit",
    "html": "html",
}


def render_report(format_name: str, results: "BatchResults", is_batch: bool, show: Collection[str] = ()) -> str:
    """Return `results` in one of `FORMATS`, or as "html". `show` names optional sections; JSON always has all data."""
    module = import_module(f"evalcli.reporting.{_RENDERER_MODULES[format_name]}")
    render = getattr(module, f"render_{format_name}")
    text: str = render(results, is_batch) if format_name == "json" else render(results, is_batch, show)
    return text


def render_report_files(
    paths: Sequence[str], results: "BatchResults", is_batch: bool, show: Collection[str] = ()
) -> dict[str, Iterable[bytes]]:
    """Return the content of each of `paths`, in the format of its suffix."""
    return {
        path: [render_report(_get_format(path), results, is_batch, show).encode(errors="backslashreplace")]
        for path in paths
    }


def needs_charts(paths: Sequence[str]) -> bool:
    """Return whether one of the report `paths` is an HTML page."""
    return "html" in [_get_format(path) for path in paths]


def check_report_paths(paths: Sequence[str]) -> None:
    """Raise InputError if a suffix is unknown, or if its format needs an extra that is not installed."""
    if needs_charts(paths):
        require_report_extra()


def require_report_extra() -> None:
    """Raise InputError unless the libraries of the HTML report are installed."""
    if not (find_spec("matplotlib") and find_spec("jinja2")):
        raise make_missing_extra_error("an HTML report", "report")


def check_output_paths(output_paths: Sequence[str], input_paths: Iterable[str]) -> None:
    """Raise InputError if an output is a directory, another output or an input. "-" is standard input."""
    if len(set(map(os.path.realpath, output_paths))) < len(output_paths):
        raise InputError(", ".join(output_paths), "two outputs go to one file", "Give each its own name.")
    for path in output_paths:
        if os.path.isdir(path):
            raise InputError(path, "this is a directory", "Name a file.")
    existing_files = [path for path in output_paths if os.path.isfile(path)]
    if not existing_files:
        return
    for input_path in input_paths:
        for path in existing_files:
            if _is_same_file(input_path, path):
                hint = "Write to another name."
                raise InputError(path, "this is an input of the run, and would be overwritten", hint)


def write_files(contents: Mapping[str, Iterable[bytes]]) -> None:
    """Write each path's chunks to a temporary file, and rename the files once all are complete."""
    temporary_paths: dict[str, str] = {}
    path = ""
    try:
        for path, chunks in contents.items():
            is_replaceable = os.path.isfile(path) or not os.path.exists(path)  # unlike a device or a pipe
            if is_replaceable:
                directory, name = os.path.split(os.path.realpath(path))
                os.makedirs(directory, exist_ok=True)
                temporary_paths[path] = os.path.join(directory, f".{name[:100]}.{os.getpid()}.tmp")
            with open(temporary_paths.get(path, path), "wb") as file:
                file.writelines(chunks)
            if os.path.isfile(path):
                os.chmod(temporary_paths[path], os.stat(path).st_mode)
        for path, temporary_path in temporary_paths.items():
            os.replace(temporary_path, os.path.realpath(path))
    except OSError as error:
        raise InputError(path, f"cannot write this file ({error.strerror})", "Choose another path.") from None
    finally:
        for temporary_path in temporary_paths.values():
            with suppress(OSError):
                os.remove(temporary_path)


def _get_format(path: str) -> str:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in FORMATS_BY_SUFFIX:
        hint = f"End it with {', '.join(FORMATS_BY_SUFFIX)}."
        raise InputError(path, "the name does not say which report to write", hint)
    return FORMATS_BY_SUFFIX[suffix]


def _is_same_file(input_path: str, output_path: str) -> bool:
    try:
        input_status = os.fstat(0) if input_path == "-" else os.stat(input_path)
        if not input_status.st_ino:  # some network file systems have no inode numbers
            return os.path.realpath(input_path) == os.path.realpath(output_path)
        return os.path.samestat(input_status, os.stat(output_path))
    except OSError:
        return False
