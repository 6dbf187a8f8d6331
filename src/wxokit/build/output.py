"""Writes built tools where IBM's CLI can import them."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.python_files import is_built

from .proof import Built


def write(built: Built, out: Path) -> Path:
    """Replace `out/<stem>/`, which must be empty or an earlier build's, and give the path of the file to import."""
    folder = out / built.bundle.stem
    try:
        if folder.exists() and any(folder.iterdir()):
            if not is_built(folder / f"{folder.name}.py"):
                raise ProjectError(f"{shown(folder)}: holds files that wxokit did not build. Choose another --out.")
            shutil.rmtree(folder)
        return built.bundle.write(folder)
    except OSError as error:
        raise ProjectError(f"{shown(folder)}: cannot be written: {error.strerror}. Choose another --out.") from None


def import_command(built: Built, file: Path) -> str:
    """The `orchestrate` command that imports a built file, quoted for this system's shell."""
    words = ["orchestrate", "tools", "import", "-k", "python", "-f", shown(file)]
    words += ["-r", shown(file.with_name("requirements.txt"))]
    if built.bundle.has_data:
        words += ["-p", shown(file.parent)]
    for app_id in built.connections:
        words += ["--app-id", app_id]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
