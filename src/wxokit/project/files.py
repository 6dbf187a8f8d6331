"""Walks a project's own files."""

import os
from collections.abc import Iterator
from pathlib import Path

from .config import CONFIG_FILE
from .documents import MAX_FILE_BYTES, read_bytes
from .ignores import kept_by_git

#: In a project with settings, the specs here are built without being listed.
SPECS_FOLDER = "wxo/tools/openapi/"
FOREIGN = frozenset({"__pycache__", "node_modules", "site-packages"})
BUILT_FOLDER_MARK = ".built-by-wxokit"
#: A folder that holds one of these is an environment, or a copy that `wxokit build` made.
FOREIGN_MARKS = frozenset({"pyvenv.cfg", "conda-meta", BUILT_FOLDER_MARK})
_BOUNDARIES = FOREIGN_MARKS | {CONFIG_FILE}


def walk(top: Path, *suffixes: str, skip: tuple[str, ...] = ("test", "tests"), ignored: bool = False) -> Iterator[Path]:
    """The files with these suffixes, in a fixed order, but for those that start with `_` or are hidden.

    What git ignores is left out too, as lint leaves it out, unless `ignored` asks for it.
    """
    is_kept = bool if ignored else kept_by_git(top)
    for folder, folders, names in os.walk(top):
        if Path(folder) != top and not _BOUNDARIES.isdisjoint([*folders, *names]):
            folders.clear()
            continue
        entered = (name for name in sorted(folders) if name not in (*FOREIGN, *skip) and not name.startswith("."))
        folders[:] = [name for name in entered if is_kept(os.path.join(folder, name, ""))]
        for name in sorted(names):
            if (
                name.lower().endswith(suffixes)
                and not name.startswith(("_", "."))
                and is_kept(os.path.join(folder, name))
            ):
                yield Path(folder, name)


def glance(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """Bytes in which to look for a key, so that a file that is meant but unreadable gets its error, and is not missed.

    In UTF-16 every other byte of a key is zero. What is too large, or is no file, gives nothing.
    """
    return read_bytes(path, limit).replace(b"\0", b"") if os.path.isfile(path) and path.stat().st_size <= limit else b""
