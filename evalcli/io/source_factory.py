"""Creation of sources from files, directories, standard input and DataFrames."""

import os
import stat
import sys
from contextlib import ExitStack
from typing import Any

from evalcli._utils.errors import InputError
from evalcli.io.csv.source import CsvSource
from evalcli.io.options import CsvDialect, FileSet, ReadOptions
from evalcli.io.partitions import PartitionedSource
from evalcli.io.paths import STDIN_PATH, DataFile, list_data_files
from evalcli.io.source import EmptyFileError, FileVersion, ReadHints, Source
from evalcli.io.streams import COMPRESSION_BY_SUFFIX, Stream
from evalcli.io.whitespace import WhitespaceSource

_PARQUET_SUFFIXES = (".parquet", ".pq")
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNSUPPORTED_SUFFIXES = (".zip", ".xz", ".7z", ".rar", ".tar", ".tgz", ".feather", ".arrow", ".orc", ".pkl", ".npy")
# The first bytes of formats that are not text, with the description and the hint for an error message.
_BINARY_SIGNATURES = {
    b"\x1f\x8b": ("gzip-compressed data", "Add .gz to its name, or decompress it."),
    b"\x28\xb5\x2f\xfd": ("zstd-compressed data", "Add .zst to its name, or decompress it."),
    **{
        b"BZh%d1AY&SY" % level: ("bzip2-compressed data", "Add .bz2 to its name, or decompress it.")
        for level in range(10)
    },
    b"\xfd7zXZ\0": ("xz-compressed data", "Decompress it."),
    b"PK\x03\x04": ("a zip archive or a workbook", "Unpack it or, if it is a workbook, name it .xlsx or .ods."),
    b"\xd0\xcf\x11\xe0": ("an Excel 97 workbook", "Name it .xls."),
    b"PAR1\x15": ("a Parquet file", "Name it .parquet."),
}


class SourceFactory(ExitStack):
    """Opens the files of one task. Pipes are copied to temporary files, which exist until the factory is closed."""

    def __init__(self, dialect: CsvDialect, options: ReadOptions) -> None:
        super().__init__()
        self.dialect = dialect
        self.options = options
        self._copy_by_pipe: dict[str, str] = {}
        self._table_by_stream_id: dict[int, Any] = {}  # an Arrow stream may be readable only once

    def open(self, files: FileSet, hints: ReadHints, dialect: CsvDialect | None = None) -> list[Source]:
        """Return a source for each of `files`. `dialect` defaults to that of the data files."""
        dialect = dialect or self.dialect
        if files.frame is not None:
            return [self._open_frame(files.frame, f"the {files.key} DataFrame", dialect)]
        sources = []
        for data_file in list_data_files(files):
            try:
                sources.append(self._open_data_file(data_file, dialect, hints))
            except EmptyFileError:
                if not data_file.is_part:
                    raise
        if not sources:
            raise InputError(files.location, f"every file of {files.key} is empty")
        return sources

    def _open_frame(self, frame: Any, name: str, dialect: CsvDialect) -> Source:
        from evalcli.io.typed import ArrowTableSource, PandasSource, read_arrow_stream

        if hasattr(frame, "iloc") and hasattr(frame, "columns") and type(frame).__module__.split(".")[0] != "dask":
            source: Source = PandasSource(frame, name, dialect, self.options)
        else:
            if id(frame) not in self._table_by_stream_id:
                self._table_by_stream_id[id(frame)] = read_arrow_stream(frame, name)
            source = ArrowTableSource(self._table_by_stream_id[id(frame)], name, dialect, self.options)
        if not source.columns:
            raise InputError(name, "there are no columns")
        return source

    def _open_data_file(self, data_file: DataFile, dialect: CsvDialect, hints: ReadHints) -> Source:
        path = data_file.path
        name = "standard input" if path == STDIN_PATH else os.path.normpath(path)
        try:
            if path == STDIN_PATH or not stat.S_ISREG(os.stat(path).st_mode):
                path, version = self._copy_pipe(path), None
            else:
                version = FileVersion.from_path(os.path.abspath(path))
            with open(path, "rb", buffering=0) as file:
                first_bytes = file.read(16)
        except OSError as error:
            raise InputError(name, f"cannot read this file ({error.strerror})") from None
        if not first_bytes:
            raise EmptyFileError(name)
        source = self._create_source(os.path.abspath(path), name, first_bytes, dialect, hints)
        source.version = version
        return PartitionedSource(source, data_file.partitions) if data_file.partitions else source

    def _create_source(self, path: str, name: str, first_bytes: bytes, dialect: CsvDialect, hints: ReadHints) -> Source:
        stem, suffix = os.path.splitext(name.lower())
        compression = COMPRESSION_BY_SUFFIX.get(suffix)
        if compression:
            suffix = os.path.splitext(stem)[1]
        if suffix in _UNSUPPORTED_SUFFIXES or (compression and suffix in _PARQUET_SUFFIXES + _WORKBOOK_SUFFIXES):
            formats = "CSV or JSON (plain, .gz, .bz2 or .zst), Parquet, Excel or ODS"
            raise InputError(name, "evalcli does not read this kind of file", f"Unpack it or save it as {formats}.")
        if suffix in _PARQUET_SUFFIXES:
            from evalcli.io.typed import ParquetSource

            return ParquetSource(path, name, dialect, self.options)
        if suffix in _WORKBOOK_SUFFIXES:
            from evalcli.io.workbooks.source import open_workbook

            return open_workbook(path, name, dialect, hints, self.options)
        for signature, (description, hint) in _BINARY_SIGNATURES.items():
            if not compression and first_bytes.startswith(signature):
                raise InputError(name, f"this is {description}, not text", hint)
        stream = Stream(name, path, compression, dialect.encoding)
        if hints.whitespace_columns:
            return WhitespaceSource(stream, hints.whitespace_columns, dialect, self.options)
        if suffix in _JSON_LINES_SUFFIXES:
            from evalcli.io.json_lines import JsonLinesSource

            return JsonLinesSource(stream, dialect, self.options)
        if suffix == ".json":
            from evalcli.io.json_document import open_json

            return open_json(stream, dialect, self.options)
        return CsvSource(stream, dialect, hints, self.options)

    def _copy_pipe(self, path: str) -> str:
        import shutil
        import tempfile

        if path not in self._copy_by_pipe:
            if path == STDIN_PATH and sys.stdin is None:
                raise InputError("standard input", "it is closed", "Pipe the data in, or name a file.")
            self._copy_by_pipe[path] = os.path.join(self.enter_context(tempfile.TemporaryDirectory()), "input")
            pipe = sys.stdin.buffer if path == STDIN_PATH else self.enter_context(open(path, "rb"))  # noqa: SIM115
            with open(self._copy_by_pipe[path], "wb") as copy:
                shutil.copyfileobj(pipe, copy)
        return self._copy_by_pipe[path]
