"""Writes built tools where IBM's CLI can import them."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.python_files import is_built

from .proof import Built


def write(built: Built, out: Path, root: Path) -> Path:
    """Replace `out/<stem>/`, which must be empty or an earlier build's, and give the path of the file to import."""
    folder = out / built.bundle.stem
    try:
        if folder.exists() and any(folder.iterdir()):
            if not is_built(folder / f"{folder.name}.py"):
                raise ProjectError(f"{shown(folder)}: holds files that wxokit did not build. Choose another --out.")
            _check_owner(folder / f"{folder.name}.py", built.bundle.source, root)
            shutil.rmtree(folder)
        return built.bundle.write(folder)
    except OSError as error:
        raise ProjectError(f"{shown(folder)}: cannot be written: {error.strerror}. Choose another --out.") from None


def _check_owner(earlier: Path, source: Path, root: Path) -> None:
    with earlier.open(encoding="utf-8", errors="replace") as file:
        origin = re.search(r'"(?:[^"\\]|\\.)*"', file.readline())
    other = root / json.loads(origin[0]) if origin else source
    if other.exists() and not other.samefile(source):
        raise ProjectError(
            f"{shown(source)}: {shown(earlier)} is built from {shown(other)}, which has the same file name. "
            "Rename one of them, or build this one with another --out."
        )


def import_command(built: Built, file: Path) -> str:
    """The `orchestrate` command that imports a built file, quoted for this system's shell."""
    words = ["orchestrate", "tools", "import", "-k", "python", "-f", shown(file)]
    words += ["-r", shown(file.with_name("requirements.txt"))]
    if built.bundle.has_data:
        words += ["-p", shown(file.parent)]
    for app_id in built.connections:
        words += ["--app-id", app_id]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
