"""Replaces a file or a folder in one step, so that a full disk or a killed process leaves no part of one."""

import errno
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from .interrupts import uninterrupted


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """For a folder that nothing reads yet."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def save_file(path: Path, content: bytes) -> None:
    """A file that exists keeps its mode and, if that is allowed, its owner. A symbolic link keeps pointing to it."""
    if not _is_replaceable(path):
        path.write_bytes(content)
        return
    with _drafting(path) as (draft, real):
        draft.touch()
        if real.exists():
            if not os.access(real, os.W_OK):
                raise PermissionError(errno.EACCES, "It is read-only")
            _copy_access(real, draft)
        draft.write_bytes(content)
        draft.replace(real)


def save_folder(path: Path, files: Mapping[str, bytes]) -> None:
    """All that the folder held is removed."""
    with _drafting(path) as (draft, real):
        write_files(draft, files)
        if real.exists():
            _copy_access(real, draft)
            real.rename(draft.with_name("old"))
        draft.rename(real)


def _is_replaceable(path: Path) -> bool:
    """Not a pipe, a device, a file in a read-only folder, or a name such as `/dev/stdout` for one that is open."""
    if re.match("/dev/(?:std|fd/)|/proc/", os.path.abspath(path)):
        return False
    real = Path(os.path.realpath(path))
    return not os.path.lexists(real) or (real.is_file() and os.access(real.parent, os.W_OK))


def _copy_access(source: Path, target: Path) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(target, source.stat().st_uid, source.stat().st_gid)
    shutil.copymode(source, target)


@contextmanager
def _drafting(path: Path) -> Iterator[tuple[Path, Path]]:
    """A hidden place on the same disk as `path`, and what that really names. An error names `path`."""
    real = Path(os.path.realpath(path))
    # Not from `tempfile`: on Windows, what is moved out of its folders stays closed to other users.
    drafts = real.with_name(f".wxokit-{os.urandom(4).hex()}")
    with uninterrupted():
        try:
            drafts.mkdir(parents=True)
            yield drafts / "new", real
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        finally:
            shutil.rmtree(drafts, ignore_errors=True)
