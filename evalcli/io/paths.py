"""Expansion of paths, globs and directories to the files that they name."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import suggest_choice
from evalcli.io.options import FileSet

STDIN_PATH = "-"
_WORKBOOK_LOCK_PREFIX = "~$"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Hidden files, the markers of Spark and Hadoop, and documentation. Any other file must be readable as data.
_NON_DATA_NAME = re.compile(r"(?i)\.|_[^=]*$|~\$|(readme|license)\b|(thumbs\.db|desktop\.ini)$|.*\.(crc|md|ya?ml)$")


class DataFile(NamedTuple):
    """A file, the values of the Hive partitions on its path, and whether it was found through a directory or a glob."""

    path: str
    partitions: tuple[tuple[str, str], ...] = ()
    is_part: bool = False


def list_data_files(files: FileSet) -> list[DataFile]:
    """Return the files of all patterns of `files`. Raises InputError if a file is missing or named twice."""
    data_files = [data_file for pattern in files.patterns for data_file in _match_pattern(files, pattern)]
    real_paths: set[str] = set()
    for path, _, _ in data_files if len(data_files) > 1 else ():
        real_path = os.path.realpath(path)
        if real_path in real_paths:
            hint = "Its rows would count double. Keep one."
            raise InputError(files.location, f"{files.key} names {path} twice", hint)
        real_paths.add(real_path)
    return data_files


def expand_file_set(files: FileSet) -> list[str]:
    """Return the paths of `list_data_files`."""
    return [data_file.path for data_file in list_data_files(files)]


def expand_pattern(files: FileSet, pattern: str) -> list[str]:
    """Return the paths that one `pattern` of `files` matches, in natural sort order."""
    return [data_file.path for data_file in _match_pattern(files, pattern)]


def _match_pattern(files: FileSet, pattern: str) -> list[DataFile]:
    if pattern == STDIN_PATH:
        return [DataFile(pattern)]
    path = os.path.join(files.directory, os.path.expanduser(pattern))
    if os.path.isdir(path):
        root, matches = path, list(_iter_directory(path))
        if not matches:
            raise InputError(files.location, f"the directory {path} has no data files", "Name a file or a glob.")
    elif os.path.exists(path):
        return [DataFile(path)]
    else:
        fixed_prefix = re.split(r"[*?[]", os.path.expanduser(pattern))[0]
        root, matches = os.path.join(files.directory, os.path.dirname(fixed_prefix)), _match_glob(files, pattern)
        if not matches:
            raise _make_missing_file_error(files, path)
    directories = dict.fromkeys(map(os.path.dirname, matches))
    for directory in directories:
        _reject_delta_table(files, directory)
    partitions = {directory: _parse_partitions(directory, root) for directory in directories}
    matches.sort(key=lambda match: re.sub(r"\d+", lambda digits: digits[0].zfill(20), match))
    return [DataFile(match, partitions[os.path.dirname(match)], is_part=True) for match in matches]


def _iter_directory(root: str) -> Iterator[str]:
    def raise_error(error: OSError) -> None:
        raise InputError(error.filename, f"cannot read this directory ({error.strerror})")

    visited: set[str] = set()
    for directory, subdirectories, names in os.walk(root, onerror=raise_error, followlinks=True):
        if os.path.realpath(directory) in visited:
            raise InputError(directory, "this link leads to a directory that was already read", "Remove the link.")
        visited.add(os.path.realpath(directory))
        subdirectories[:] = [name for name in subdirectories if not re.match(r"\.|_[^=]*$", name)]
        yield from (os.path.join(directory, name) for name in names if not _NON_DATA_NAME.match(name))


def _match_glob(files: FileSet, pattern: str) -> list[str]:
    matches = glob.glob(os.path.join(glob.escape(files.directory), os.path.expanduser(pattern)), recursive=True)
    return [path for path in matches if os.path.isfile(path) and not Path(path).name.startswith(_WORKBOOK_LOCK_PREFIX)]


def _parse_partitions(directory: str, root: str) -> tuple[tuple[str, str], ...]:
    """Return the `key=value` components of `directory` below `root`."""
    components = (part.partition("=") for part in Path(os.path.relpath(directory or ".", root or ".")).parts)
    return tuple(
        (unquote(key), "" if value == _HIVE_NULL else unquote(value)) for key, sign, value in components if key and sign
    )


def _reject_delta_table(files: FileSet, directory: str) -> None:
    path = Path(os.path.abspath(directory))
    for parent in path, *path.parents:
        if os.path.isdir(parent / "_delta_log"):
            message = f"{files.key} names files of the Delta table {parent.name}, which include its deleted rows"
            raise InputError(files.location, message, "Export the table to Parquet, or pass it as a DataFrame.")


def _make_missing_file_error(files: FileSet, path: str) -> InputError:
    directory = os.path.dirname(path) or "."
    hint = suggest_choice(os.path.basename(path), os.listdir(directory) if os.path.isdir(directory) else [], "files")
    if not hint.startswith("Did"):
        hint = "Paths in a spec are relative to the spec, others to the working directory."
    return InputError(files.location, f"there is no file {path}", hint)
