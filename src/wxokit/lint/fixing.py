"""Applies fixes to files' bytes, and saves them."""

from collections.abc import Callable, Iterable
from pathlib import Path

from wxokit.project.errors import ProjectError
from wxokit.project.saving import save_file

from .documents import BOM
from .files import File
from .findings import Edit, Fix


def fixed(file: File, fixes: Iterable[Fix], faults: Callable[[bytes], int]) -> bytes | None:
    """The file with as many of the fixes as fit together. None that would raise its count of `faults` is kept."""
    assert file.data
    # Many findings may share one large fix.
    chosen = _disjoint({id(fix): fix for fix in fixes}.values())
    before = faults(file.data)
    if faults(data := _applied(file, chosen)) <= before:
        return data
    kept: list[Fix] = []
    pending = [chosen]
    while pending:
        batch = pending.pop()
        if faults(_applied(file, kept + batch)) <= before:
            kept += batch
        elif len(batch) > 1:
            pending += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
    return _applied(file, kept) if kept else None


def _disjoint(fixes: Iterable[Fix]) -> list[Fix]:
    """Those that touch no earlier one. The others get their turn in the next round."""
    chosen, taken = [], set[int]()
    for fix in fixes:
        touched = {offset for edit in fix.edits for offset in range(edit.start, max(edit.end, edit.start + 1))}
        if taken.isdisjoint(touched):
            chosen.append(fix)
            taken |= touched
    return chosen


def _applied(file: File, fixes: list[Fix]) -> bytes:
    # The byte order mark stands at offset -1.
    mark = BOM if file.data and file.data.startswith(BOM.encode()) else ""
    text, parts, position = mark + file.text, [], 0
    edits: list[Edit] = sorted(edit for fix in fixes for edit in fix.edits)
    for start, end, new in edits:
        parts += [text[position : start + len(mark)], new]
        position = end + len(mark)
    return "".join([*parts, text[position:]]).encode(errors="backslashreplace")


def save(path: Path, shown: str, before: bytes, after: bytes) -> None:
    try:
        if path.read_bytes() != before:
            raise ProjectError(
                f"{shown}: changed while it was being fixed, so it was left alone. Run the command again."
            )
        save_file(path, after)
    except OSError as error:
        raise ProjectError(f"{shown}: cannot be written: {error.strerror}.") from None
