"""The example project."""

import os
from pathlib import Path

from wxokit.project.errors import ProjectError

_TEMPLATE = Path(__file__).with_name("template")
# Under its real name it would apply to this package's own files.
_RENAMED = {"gitignore": ".gitignore"}


def create(folder: Path) -> list[Path]:
    """Write the project into a folder, which may exist. No file is ever replaced."""
    sources = [path for path in sorted(_TEMPLATE.rglob("*")) if path.is_file() and "__pycache__" not in path.parts]
    targets = {
        folder / source.relative_to(_TEMPLATE).with_name(_RENAMED.get(source.name, source.name)): source
        for source in sources
    }
    if taken := [target for target in targets if os.path.lexists(target)]:
        raise ProjectError(f"{taken[0]} exists already, so nothing was written. Choose another folder.")
    try:
        for target, source in targets.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data := source.read_bytes())
            if data.startswith(b"#!"):
                # Whoever may read a script may run it. A wheel need not keep that bit.
                target.chmod((mode := target.stat().st_mode) | (mode & 0o444) >> 2)
    except OSError as error:
        raise ProjectError(f"{error.filename}: cannot be written: {error.strerror}. Choose another folder.") from None
    return list(targets)
