"""Walks a project's own files."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .config import CONFIG_FILE
from .documents import MAX_FILE_BYTES, read_bytes

#: In a project with settings, the specs here are built without being listed.
SPECS_FOLDER = "wxo/tools/openapi/"
FOREIGN = frozenset({"__pycache__", "node_modules", "site-packages"})
#: A folder that holds one of these is an environment.
ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})
_BOUNDARIES = ENVIRONMENT_MARKS | {CONFIG_FILE}


def walk(top: Path, *suffixes: str, skip: tuple[str, ...] = ("test", "tests")) -> Iterator[Path]:
    """The files with these suffixes, in a fixed order, but for those that start with `_` or are hidden."""
    for folder, folders, names in os.walk(top):
        if Path(folder) != top and not _BOUNDARIES.isdisjoint([*folders, *names]):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name not in (*FOREIGN, *skip) and not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(suffixes) and not name.startswith(("_", ".")):
                yield Path(folder, name)


def glance(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """Bytes in which to look for a key, so that a file that is meant but unreadable gets its error, and is not missed.

    In UTF-16 every other byte of a key is zero. What is too large, or is no file, gives nothing.
    """
    return read_bytes(path, limit).replace(b"\0", b"") if os.path.isfile(path) and path.stat().st_size <= limit else b""


def matcher(patterns: Iterable[str]) -> Callable[[str], bool | None]:
    """Matches paths as .gitignore does. It gives False where a `!` pattern has the last word, and None for no match."""
    from pathspec import GitIgnoreSpec

    compiled: list[Any] = []
    for pattern in patterns:
        # Git passes over a pattern that it cannot read.
        with suppress(ValueError, re.error):
            compiled += GitIgnoreSpec.from_lines([pattern]).patterns
    spec = GitIgnoreSpec(compiled)
    return lambda path: spec.check_file(path).include
