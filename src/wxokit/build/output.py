"""Writes built tools where IBM's CLI can import them."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import Any

import yaml

from wxokit.project.adk_files import BUILT_LINE
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.files import BUILT_FOLDER_MARK
from wxokit.project.interrupts import uninterrupted
from wxokit.project.python_files import is_built
from wxokit.project.saving import save_file, save_folder
from wxokit.project.specs import write_document
from wxokit.project.tool_specs import BUILT_KEY, is_built_spec

from . import Importable
from .proof import Built
from .python_toolkits import PythonToolkit
from .specs import BuiltSpec
from .toolkits import BuiltToolkit, address, package_archive


@uninterrupted()
def write(built: Importable, out: Path, root: Path) -> Path:
    """Write into `out`, replacing only what an earlier build wrote, and give the path of the file to import."""
    try:
        if isinstance(built, BuiltToolkit):
            return _write_mcp_toolkit(built, out, root)
        if isinstance(built, PythonToolkit):
            return _write_python_toolkit(built, out)
        return _write_bundle(built, out, root) if isinstance(built, Built) else _write_spec(built, out)
    except OSError as error:
        where = shown(Path(error.filename or out))
        raise ProjectError(f"{where}: cannot be written: {error.strerror}. Choose another --out.") from None


def _not_ours(path: Path) -> ProjectError:
    return ProjectError(f"{shown(path)}: is not a file that wxokit built. Choose another --out.")


def _toolkit_file(document: dict[str, Any], out: Path) -> Path:
    file = out / (re.sub(r"[^\w-]+", "_", document["name"]) + ".toolkit.yaml")
    if file.exists() and not file.read_bytes().startswith(BUILT_LINE.encode()):
        raise _not_ours(file)
    return file


def _write_toolkit(file: Path, document: dict[str, Any]) -> Path:
    text = yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False)
    save_file(file, f"{BUILT_LINE}\n{text}".encode())
    return file


def _write_mcp_toolkit(built: BuiltToolkit, out: Path, root: Path) -> Path:
    toolkit = built.toolkit
    file = _toolkit_file(toolkit.document, out)
    if (package := file.with_suffix(".zip")).exists() and not file.exists():
        raise _not_ours(package)
    document = toolkit.document | ({"url": address(toolkit)} if toolkit.url else {})
    if (archive := package_archive(toolkit, out, root)) is None:
        return _write_toolkit(file, document)
    _write_toolkit(file, document | {"package_root": package.name})
    save_file(package, archive)
    return file


def _write_python_toolkit(built: PythonToolkit, out: Path) -> Path:
    """Its file lists the tools, since IBM's CLI would otherwise run each module in the folder, the runtime's too."""
    document = built.resource.document
    file = _toolkit_file(document, out)
    # Given a zip, IBM's CLI would replace the requirements in it.
    folder = file.with_suffix("")
    _check_replaceable(folder, (folder / BUILT_FOLDER_MARK).exists())
    requirements = "".join(f"{line}\n" for line in built.requirements.lines).encode()
    save_folder(folder, {BUILT_FOLDER_MARK: b"", "requirements.txt": requirements} | built.files)
    tools, connections = document.get("tools") or built.specs, list(dict.fromkeys(built.connections))
    return _write_toolkit(file, document | {"package_root": folder.name, "connections": connections, "tools": tools})


def _write_spec(built: BuiltSpec, out: Path) -> Path:
    file = out / f"{built.settings.name}.openapi.json"
    if file.exists() and not is_built_spec(file):
        raise _not_ours(file)
    write_document(file, {BUILT_KEY: True} | built.conversion.spec)
    write_document(file.with_suffix(".report.json"), built.conversion.report)
    return file


def _write_bundle(built: Built, out: Path, root: Path) -> Path:
    folder = out / built.bundle.stem
    if is_ours := is_built(file := folder / f"{folder.name}.py"):
        _check_owner(file, built.bundle.source, root)
    _check_replaceable(folder, is_ours)
    save_folder(folder, built.bundle.files)
    return file


def _check_replaceable(folder: Path, is_ours: bool) -> None:
    if folder.is_symlink():
        raise ProjectError(f"{shown(folder)}: is a link, and a build would empty its target. Choose another --out.")
    if not is_ours and folder.exists() and any(folder.iterdir()):
        raise ProjectError(f"{shown(folder)}: holds files that wxokit did not build. Choose another --out.")


def _check_owner(earlier: Path, source: Path, root: Path) -> None:
    with earlier.open(encoding="utf-8", errors="replace") as file:
        origin = re.search(r'"(?:[^"\\]|\\.)*"', file.readline())
    other = root / json.loads(origin[0]) if origin else source
    if other.exists() and not other.samefile(source):
        raise ProjectError(
            f"{shown(source)}: {shown(earlier)} is built from {shown(other)}, which has the same file name. "
            "Rename one of them, or build this one with another --out."
        )


def import_command(built: Importable, file: Path) -> str:
    """The `orchestrate` command that imports a built file, quoted for this system's shell."""
    words = ["orchestrate", *_import_words(built, file)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _import_words(built: Importable, file: Path) -> list[str]:
    if isinstance(built, BuiltToolkit | PythonToolkit):
        return ["toolkits", "import", "-f", shown(file)]
    words = ["tools", "import", "-k", "python" if isinstance(built, Built) else "openapi", "-f", shown(file)]
    if isinstance(built, Built):
        words += ["-r", shown(file.with_name("requirements.txt"))]
        words += ["-p", shown(file.parent)] if built.bundle.has_data else []
    for app_id in built.connections:
        words += ["--app-id", app_id]
    return words
