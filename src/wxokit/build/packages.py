"""Folders that are uploaded whole: a local MCP server, a Python toolkit or a custom agent."""

from collections.abc import Mapping
from pathlib import Path

from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError

from .archives import zipped
from .data import MAX_DATA_BYTES, is_private


def package_files(file: Path, folder: Path, out: Path, root: Path) -> dict[str, Path]:
    """The files of the folder that `file` names. IBM's CLI would upload all of it, `.env` and `.git` included."""
    if not folder.is_relative_to(root):
        raise ProjectError(f"{shown(file)}: package_root is outside the project. Move the code into it.")
    files = {
        path.relative_to(folder).as_posix(): path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.resolve().is_relative_to(root) and not is_private(path, root)
        if not (out.is_relative_to(folder) and path.is_relative_to(out))
    }
    if sum(path.stat().st_size for path in files.values()) > MAX_DATA_BYTES:
        raise ProjectError(f"{shown(file)}: its package is over the platform's 50 MB. Leave out what it installs.")
    return files


def packed(files: Mapping[str, Path]) -> bytes:
    programs = {name for name, path in files.items() if path.stat().st_mode & 0o100}
    return zipped({name: path.read_bytes() for name, path in files.items()}, programs)
