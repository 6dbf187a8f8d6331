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
from wxokit.project.specs import write_document
from wxokit.project.tool_specs import BUILT_KEY, is_built_spec

from . import AnyBuilt
from .proof import Built
from .specs import BuiltSpec
from .toolkits import BuiltToolkit, write_toolkit


def write(built: AnyBuilt, out: Path, root: Path) -> Path:
    """Write into `out`, replacing only what an earlier build wrote, and give the path of the file to import."""
    if isinstance(built, BuiltToolkit):
        return write_toolkit(built.toolkit, out, root)
    return _write_bundle(built, out, root) if isinstance(built, Built) else _write_spec(built, out)


def _write_spec(built: BuiltSpec, out: Path) -> Path:
    file = out / f"{built.settings.name}.openapi.json"
    if file.exists() and not is_built_spec(file):
        raise ProjectError(f"{shown(file)}: is not a file that wxokit built. Choose another --out.")
    write_document(file, {BUILT_KEY: True} | built.conversion.spec)
    write_document(file.with_suffix(".report.json"), built.conversion.report)
    return file


def _write_bundle(built: Built, out: Path, root: Path) -> Path:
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


def import_command(built: AnyBuilt, file: Path) -> str:
    """The `orchestrate` command that imports a built file, quoted for this system's shell."""
    words = ["orchestrate", *_import_words(built, file)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _import_words(built: AnyBuilt, file: Path) -> list[str]:
    if isinstance(built, BuiltToolkit):
        return ["toolkits", "import", "-f", shown(file)]
    words = ["tools", "import", "-k", "python" if isinstance(built, Built) else "openapi", "-f", shown(file)]
    if isinstance(built, Built):
        words += ["-r", shown(file.with_name("requirements.txt"))]
        words += ["-p", shown(file.parent)] if built.bundle.has_data else []
    for app_id in built.connections:
        words += ["--app-id", app_id]
    return words
