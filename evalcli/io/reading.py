"""Reading of several sources into tables, with one decimal separator per column across files."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli._utils.parallel import map_in_threads
from evalcli.core.diagnostic import Diagnostic
from evalcli.io.numbers import NumberParser
from evalcli.io.options import ReadOptions
from evalcli.io.scanning import MIXED_SEPARATORS_HINT, Job, Scan, scan
from evalcli.io.source import Source
from evalcli.io.table import Column, Table
from evalcli.io.units import check_single_unit

_MAX_NOTED_COLUMNS = 10
_MIN_FILES_PER_THREAD = 2  # with fewer, only the blocks of each file are read in parallel


class ReadRequest(NamedTuple):
    """The `columns` of `sources` as one table. With `collapse`, equal rows may be merged."""

    sources: Sequence[Source]
    columns: Sequence[Column]
    collapse: bool = False


class TableReader:
    """Reads the tables of one task, and collects notes about them in `diagnostics`.

    `declared_decimal` is the spec's decimal separator. It applies to any file whose numbers fit both separators.
    """

    def __init__(self, declared_decimal: str | None, options: ReadOptions) -> None:
        self.options = options
        self.diagnostics: list[Diagnostic] = []
        self._declared_decimal = declared_decimal
        self._noted_columns: set[str] = set()
        self._decimal_by_delimiter: dict[str | None, str] = {}  # of the files read so far

    def read(self, requests: Sequence[ReadRequest]) -> list[Table]:
        """Return one table per request."""
        jobs = [
            Job(source, tuple(dict.fromkeys(request.columns)), request.collapse)
            for request in requests
            for source in request.sources
        ]
        try:
            scans = self._run_jobs(jobs)
            for column in dict.fromkeys(column for result in scans for column in result.parsers):
                self._resolve_decimal(column, jobs, scans)
                _check_units(column, jobs, scans)
        finally:  # a change explains any other error
            for job in jobs:
                job.source.check_unchanged()
        for job, result in zip(jobs, scans, strict=True):
            for diagnostic in *job.source.diagnostics, *result.diagnostics:
                self._add_diagnostic(diagnostic.with_parameters(file=job.source.name))
        tables = (result.table for result in scans)
        parts_by_request = [list(islice(tables, len(request.sources))) for request in requests]
        return [parts[0] if len(parts) == 1 else Table.concatenate(parts) for parts in parts_by_request]

    def _run_jobs(self, jobs: Sequence[Job]) -> list[Scan]:
        if self.options.map_scan_jobs:
            return list(self.options.map_scan_jobs(jobs))
        thread_count = self.options.parallel.thread_count
        large_file_count = sum(not job.source.is_small for job in jobs)
        has_many_files = large_file_count > _MIN_FILES_PER_THREAD * thread_count
        return list(map_in_threads(scan, jobs, thread_count if has_many_files else 1))

    def _resolve_decimal(self, column: Column, jobs: list[Job], scans: list[Scan]) -> None:
        """Make each file whose `column` fits both separators follow those that fit one. Updates `scans` in place."""
        parsers = {index: result.parsers[column] for index, result in enumerate(scans) if column in result.parsers}
        certain_sources = {
            parser.decimal: jobs[index].source for index, parser in parsers.items() if parser.is_decimal_certain
        }
        comma_delimiters = {jobs[index].source.delimiter for index, parser in parsers.items() if parser.decimal == ","}
        for index, parser in parsers.items():
            source = jobs[index].source
            if parser.is_decimal_certain or parser.ambiguous_example:
                decimal = self._choose_decimal(source, parser, list(certain_sources), comma_delimiters)
                if decimal is None:
                    raise _make_ambiguity_error(source, column, parser.ambiguous_example or "")
                if decimal != parser.decimal:
                    scans[index] = self._scan_with_comma(jobs[index], scans[index], column, certain_sources.get(","))
                self._decimal_by_delimiter[source.delimiter] = decimal
            self._report_number_format(column, scans[index].parsers[column])

    def _choose_decimal(
        self, source: Source, parser: NumberParser, certain_decimals: list[str], comma_delimiters: set[str | None]
    ) -> str | None:
        if self._declared_decimal and not parser.is_decimal_certain:
            return self._declared_decimal
        if source.delimiter in comma_delimiters:
            return source.dialect.decimal or ","
        if parser.is_decimal_certain or source.delimiter == ",":
            return parser.decimal
        return certain_decimals[0] if len(certain_decimals) == 1 else self._decimal_by_delimiter.get(source.delimiter)

    def _scan_with_comma(self, job: Job, previous: Scan, column: Column, comma_source: Source | None) -> Scan:
        comma_columns = {other for other, parser in previous.parsers.items() if parser.decimal == ","}
        try:
            return self._run_jobs([job._replace(comma_columns=frozenset({column, *comma_columns}))])[0]
        except InputError as error:
            hint = f"{comma_source.name if comma_source else 'another column'} has a decimal comma."
            raise InputError(error.location, error.message, f"{hint} {MIXED_SEPARATORS_HINT}") from None

    def _report_number_format(self, column: Column, parser: NumberParser) -> None:
        if column.name in self._noted_columns or len(self._noted_columns) >= _MAX_NOTED_COLUMNS:
            return
        note_count = len(self.diagnostics)
        if "%" in parser.units:
            self.diagnostics.append(Diagnostic("percentages", column=column.name))
        if parser.decimal == "," and self._declared_decimal != ",":
            self.diagnostics.append(Diagnostic("decimal_comma", column=column.name))
        elif parser.formatted_example and "%" not in parser.units:
            self.diagnostics.append(
                Diagnostic("formatted_numbers", column=column.name, example=parser.formatted_example)
            )
        if len(self.diagnostics) > note_count:
            self._noted_columns.add(column.name)

    def _add_diagnostic(self, diagnostic: Diagnostic) -> None:
        if diagnostic not in self.diagnostics:
            self.diagnostics.append(diagnostic)


def _check_units(column: Column, jobs: list[Job], scans: list[Scan]) -> None:
    indices = [index for index, result in enumerate(scans) if column in result.parsers]
    units = {unit for index in indices for unit in scans[index].parsers[column].units}
    ignored_texts = [*column.na_values, *dict(column.relabel)]
    check_single_unit([jobs[index].source for index in indices], column.name, units, ignored_texts)


def _make_ambiguity_error(source: Source, column: Column, text: str) -> InputError:
    separator = "," if "," in text else "."
    message = f'in column {quote_value(column.name)}, the "{separator}" of {quote_value(text)}'
    hint = f'Set csv.decimal: "{separator}" or csv.thousands: "{separator}" (as a flag: --set csv.decimal={separator}).'
    return InputError(source.name, f"{message} could mark decimals or thousands", hint)
