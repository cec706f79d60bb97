"""The input files that a spec names, so that no output overwrites them."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from evalcli._utils.errors import InputError
from evalcli._utils.limits import MAX_SPEC_BYTES
from evalcli.config.task import TaskConfig
from evalcli.io.options import FileSet
from evalcli.io.paths import STDIN_PATH, expand_pattern


def iter_data_paths(config: TaskConfig) -> Iterator[str]:
    """Yield the existing train, test and data files."""
    return (path for path in _iter_existing_paths(config.data.file_sets.values()) if path != STDIN_PATH)


def iter_input_paths(config: TaskConfig) -> Iterator[str]:
    """Yield the existing data, prediction and cost files, and "-" for standard input."""
    file_sets = [*config.data.file_sets.values(), *(model.file for model in config.models if model.file)]
    if isinstance(config.target.cost_matrix, FileSet):
        file_sets.append(config.target.cost_matrix)
    return _iter_existing_paths(file_sets)


def iter_mentioned_paths(spec_path: str) -> Iterator[str]:
    """Yield the existing files that any value or word of an invalid spec names."""
    with suppress(OSError), open(spec_path, errors="replace") as file:
        text = re.sub(r"(?m)(^|\s)#.*", "", file.read(MAX_SPEC_BYTES))
        values = re.split(r"""[][{},:'"\n]|- """, text)
        words = {word for value in values for word in (value.strip(), *value.split())}
        patterns = tuple(word for word in words if re.search(r"\.[a-zA-Z]", word))
        yield from _iter_existing_paths([FileSet(patterns, os.path.dirname(spec_path), "", "")])


def _iter_existing_paths(file_sets: Iterable[FileSet]) -> Iterator[str]:
    for files in file_sets:
        for pattern in files.patterns:
            with suppress(InputError):
                yield from expand_pattern(files, pattern)
