"""A text file as a stream of UTF-8 bytes, whatever its compression and encoding."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple, cast

import numpy as np
import pyarrow as pa
from isal.igzip_lib import IsalError

from evalcli._utils.errors import InputError
from evalcli.io.options import ProgressCallback

LF, CR, SPACE, QUOTE = b'\n\r "'
COMPRESSION_BY_SUFFIX = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
NOT_UTF8_ERROR = (
    "this is not UTF-8 text",
    "Name its encoding, such as csv.encoding: cp1252 or utf-16 (--set csv.encoding=cp1252), or save it as UTF-8.",
)
_SKIP_CHUNK_BYTES = 1 << 21


class MalformedFileError(Exception):
    """A syntax error at the byte `offset` of a stream. `Stream.locate_errors` converts it to an InputError."""

    def __init__(self, offset: int, message: str, hint: str = "") -> None:
        self.offset = offset
        self.message = message
        self.hint = hint


class Stream(NamedTuple):
    """A text file. `content` is its path, or the text itself. Offsets count decompressed UTF-8 bytes."""

    name: str
    content: str | bytes
    compression: str | None = None
    encoding: str | None = None
    line_noun: str = "line"

    @property
    def stored_size(self) -> int:
        """The number of bytes before decompression."""
        return len(self.content) if isinstance(self.content, bytes) else os.path.getsize(self.content)

    @contextmanager
    def open_reader(self, offset: int = 0, report_progress: ProgressCallback | None = None) -> Iterator["StreamReader"]:
        """Return a reader that starts at `offset`."""
        # Arrow's file classes would copy the last block once more.
        with io.BytesIO(self.content) if isinstance(self.content, bytes) else open(self.content, "rb") as file:
            reader = StreamReader(self, file, report_progress)
            reader.skip_to(offset)
            yield reader

    def read_head(self, size: int) -> tuple[bytes, bool]:
        """Return the complete lines within the first `size` bytes, and whether they are the whole stream."""
        with self.open_reader() as reader:
            content = reader.read(size)
        is_complete = len(content) < size
        content = normalize_line_ends(content + b"\n" if is_complete else content)
        return content[: content.rfind(b"\n") + 1], is_complete

    def locate_offset(self, offset: int) -> str:
        """Return the name and the line number of the byte at `offset`."""
        line_number, trailing_crs = 1, b""
        with self.open_reader() as reader:
            while offset > 0 and (content := reader.read(min(offset, _SKIP_CHUNK_BYTES))):
                offset -= len(content)
                sentinel = b"." if offset == 0 else b""  # makes a final CR count as a line end
                content = normalize_line_ends(trailing_crs + content + sentinel)
                line_number += content.count(b"\n")
                trailing_crs = content[len(content.rstrip(b"\r")) :]
        return f"{self.name}, {self.line_noun} {line_number}"

    @contextmanager
    def locate_errors(self) -> Iterator[None]:
        """Convert a MalformedFileError to an InputError with the line number."""
        try:
            yield
        except MalformedFileError as error:
            raise InputError(self.locate_offset(error.offset), error.message, error.hint) from None


class StreamReader:
    """Reads, decompresses and transcodes the open `file` of `stream`."""

    def __init__(self, stream: Stream, file: BinaryIO, report_progress: ProgressCallback | None) -> None:
        self._stream = stream
        self._file = file
        self._report_progress = report_progress
        self._offset = 0
        self._decoded = file
        if stream.compression == "gzip":
            from isal import igzip  # three times as fast as Arrow's zlib

            self._decoded = igzip.open(file)
        elif stream.compression == "bz2":
            import bz2  # Arrow rejects an empty bzip2 stream

            self._decoded = cast(BinaryIO, bz2.open(file))  # noqa: SIM115
        elif stream.compression:
            self._decoded = pa.CompressedInputStream(file, stream.compression)
        if stream.encoding:
            self._decoded = pa.transcoding_input_stream(pa.PythonFile(self._decoded, "r"), stream.encoding, "utf-8")

    def skip_to(self, offset: int) -> None:
        """Advance to `offset`."""
        if self._decoded is self._file:
            self._offset = offset
        while self._offset < offset and self.read(min(offset - self._offset, _SKIP_CHUNK_BYTES)):
            pass

    def read(self, size: int, prefix: bytes = b"") -> bytes:
        """Return `prefix`, which must be the end of the previous result, followed by up to `size` more bytes."""
        if self._decoded is self._file:  # reading the prefix again is cheaper than concatenating
            self._offset = self._file.seek(self._offset - len(prefix))
            size, prefix = size + len(prefix), b""
        stream = self._stream
        try:
            content = self._decoded.read(size)
        except UnicodeError:
            raise InputError(stream.name, f"this is not {stream.encoding} text", "Correct csv.encoding.") from None
        except (OSError, EOFError, IsalError) as error:
            message = f"the file is damaged or cut off, here or soon after ({error})"
            raise InputError(stream.locate_offset(self._offset), message, "Copy or compress it again.") from None
        self._offset += len(content)
        if self._report_progress:
            self._report_progress(stream.name, self._file.tell(), stream.stored_size)
        return prefix + content


def normalize_line_ends(content: bytes) -> bytes:
    """Replace each lone CR with LF. CRs at the end of `content` are kept, as an LF may follow."""
    if b"\r" not in content:
        return content
    data = np.frombuffer(content, np.uint8)
    has_lone_cr = ((data[:-1] == CR) & (data[1:] != LF)).any()
    return re.sub(rb"\r(?!\r?(?:\n|\Z))", b"\n", content) if has_lone_cr else content
