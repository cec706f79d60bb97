"""Runs a task with explicit block sizes and thread counts, which the CLI does not expose."""

from evalcli import InputError
from evalcli._utils.parallel import ParallelOptions
from evalcli.config.loading import load_config
from evalcli.io.options import ReadOptions
from evalcli.pipeline.run import run_task
from evalcli.reporting.json_report import build_document


def run_in_blocks(spec, block_bytes, chunk_size=9):
    """Return the JSON report of `spec`, a dict or a path, or the message of its InputError."""
    options = ReadOptions(ParallelOptions(thread_count=3, chunk_size=chunk_size), block_bytes)
    try:
        return build_document(run_task(load_config(spec), options))
    except InputError as error:
        return str(error)


def flatten_report(report, path=()):
    """Return the leaves of a JSON report by their key paths, for `pytest.approx`."""
    if not isinstance(report, dict | list):
        return {path: report}
    children = report.items() if isinstance(report, dict) else enumerate(report)
    return {key: leaf for name, child in children for key, leaf in flatten_report(child, (*path, name)).items()}
