"""Folders that are uploaded whole: a local MCP server, a Python toolkit or a custom agent.

IBM's CLI would upload all that such a folder holds, `.env` and `.git` included.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from wxokit.project.config import CONFIG_FILE, Project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.files import FOREIGN
from wxokit.project.ignores import kept_by_git

from .archives import zipped
from .data import MAX_DATA_BYTES, data_files, is_private

_CODE = (".py", ".js", ".mjs", ".cjs", ".ts")
_SECRET_PATH = re.compile(
    r"(?i)(?:^|/)(?:secret|credentials?|client_secret[^/]*|token)(?:\.(?:json|ya?ml|toml|ini|cfg|txt|pickle))?$"
    r"|(?:^|/)secrets/|\.(?:p12|pfx)$"
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----")
_NAMED = 5


class Package(NamedTuple):
    """The warnings name what is left out, but for hidden files and virtual environments."""

    files: dict[str, Path]
    warnings: list[str]


def server_package(file: Path, folder: Path, out: Path, root: Path) -> Package:
    """The folder that an MCP toolkit's `file` names. What git ignores travels, since it may be the compiled server."""
    return _checked(file, _without_secrets(file, folder, out, root))


def python_package(project: Project, file: Path, folder: Path) -> Package:
    """The folder of a Python toolkit or a custom agent, as any clone has it, and with the `data` of its `file`."""
    files, warnings = _without_secrets(file, folder, project.root / "dist", project.root)
    is_kept, wanted = kept_by_git(project.root), set(data_files(project, file))
    if not is_kept(folder / "_"):
        # A folder that is named counts, even if a script makes it.
        is_kept = kept_by_git(folder)
    kept = {name: path for name, path in files.items() if is_kept(path) or path in wanted}
    table = f'[tools."{file.relative_to(project.root).as_posix()}"]'
    remedy = f"To upload one, list it in `data` under {table} in {CONFIG_FILE}"
    warnings += _left_out(file, sorted(files.keys() - kept), "what git ignores", remedy)
    return _checked(file, Package(kept, warnings))


def packed(files: Mapping[str, Path]) -> bytes:
    programs = {name for name, path in files.items() if path.stat().st_mode & 0o100}
    return zipped({name: path.read_bytes() for name, path in files.items()}, programs)


def _without_secrets(file: Path, folder: Path, out: Path, root: Path) -> Package:
    if not folder.is_relative_to(root):
        raise ProjectError(f"{shown(file)}: package_root is outside the project. Move the code into it.")
    found = {path.relative_to(folder).as_posix(): path for path in sorted(_walk(folder, out, root))}
    files = {name: path for name, path in found.items() if path.is_file() and path.resolve().is_relative_to(root)}
    kept = {name: path for name, path in files.items() if not (is_private(path, root) or _is_secret(name, path))}
    links = _left_out(file, sorted(found.keys() - files), "links to folders or out of the project", "Copy them in")
    remedy = "Give the code its secrets through a connection"
    return Package(kept, links + _left_out(file, sorted(files.keys() - kept), "what looks like secrets", remedy))


def _walk(top: Path, out: Path, root: Path) -> Iterator[Path]:
    """All but folders and what is hidden. A virtual environment is large, so it is not entered."""
    for entry in list(os.scandir(top)) if top.is_dir() else ():
        path = Path(entry.path)
        if entry.name.startswith("."):
            continue
        if not entry.is_dir(follow_symlinks=False):
            yield path
        elif path != out and not is_private(path / "_", root):
            yield from _walk(path, out, root)


def _is_secret(name: str, path: Path) -> bool:
    if name.endswith(_CODE) or not FOREIGN.isdisjoint(name.split("/")):
        return False
    with path.open("rb") as file:
        return bool(_SECRET_PATH.search(name) or _PRIVATE_KEY.search(file.read(100_000)))


def _left_out(file: Path, names: list[str], what: str, remedy: str) -> list[str]:
    listed = ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)
    return [f"{shown(file)}: its upload leaves out {what}: {listed}. {remedy}."] * bool(names)


def _checked(file: Path, package: Package) -> Package:
    if sum(path.stat().st_size for path in package.files.values()) > MAX_DATA_BYTES:
        raise ProjectError(f"{shown(file)}: its package is over the platform's 50 MB. Leave out what it installs.")
    return package
