"""Walks a project's own files."""

import os
from collections.abc import Iterator
from pathlib import Path

from .config import CONFIG_FILE

_FOREIGN = frozenset({"__pycache__", "node_modules", "site-packages"})
# A folder that holds one of these is an environment, or another project.
_BOUNDARIES = frozenset({"pyvenv.cfg", "conda-meta", CONFIG_FILE})


def walk(top: Path, *suffixes: str, skip: tuple[str, ...] = ("test", "tests")) -> Iterator[Path]:
    """The files with these suffixes, in a fixed order, but for those that start with `_` or are hidden."""
    for folder, folders, names in os.walk(top):
        if Path(folder) != top and not _BOUNDARIES.isdisjoint([*folders, *names]):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name not in (*_FOREIGN, *skip) and not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(suffixes) and not name.startswith(("_", ".")):
                yield Path(folder, name)
