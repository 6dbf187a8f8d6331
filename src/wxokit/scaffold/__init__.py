"""The example project."""

import os
from pathlib import Path

from wxokit.project.errors import ProjectError
from wxokit.project.interrupts import uninterrupted

from .wheel import NAME, files_in, own_wheel

_REQUIREMENTS = f"""\
# What working on this project needs. wxokit is on no package index. To upgrade it, name another wheel or a git URL.
./vendor/{NAME}
-r wxo/tools/python/requirements.txt
"""


@uninterrupted()
def create(folder: Path) -> list[Path]:
    """Write the project into a folder, which may exist. No file is ever replaced."""
    files = files_in(Path(__file__).with_name("template"))
    # Under its real name it would apply to this package's own files.
    files[".gitignore"] = files.pop("gitignore")
    files |= {"requirements-dev.txt": _REQUIREMENTS.encode(), f"vendor/{NAME}": own_wheel()}
    targets = {folder / name: data for name, data in files.items()}
    if taken := [target for target in targets if os.path.lexists(target)]:
        raise ProjectError(f"{taken[0]} exists already, so nothing was written. Choose another folder.")
    try:
        for target, data in targets.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
            if data.startswith(b"#!"):
                # Whoever may read a script may run it. A wheel need not keep that bit.
                target.chmod((mode := target.stat().st_mode) | (mode & 0o444) >> 2)
    except OSError as error:
        for written in filter(os.path.lexists, targets):
            written.unlink()
        raise ProjectError(f"{target}: cannot be written: {error.strerror}. Choose another folder.") from None
    return list(targets)
