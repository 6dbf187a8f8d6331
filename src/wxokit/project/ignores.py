"""What git ignores, by the .gitignore files from a repository's top down."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .files import matcher


class Ignores(NamedTuple):
    """The rules in force in one folder. Each has the length of the path of the folder that gives it."""

    rules: tuple[tuple[Callable[[str], bool | None], int], ...] = ()

    @classmethod
    def above(cls, folder: Path) -> "Ignores":
        top = next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), folder)
        ignores = cls()
        for parent in reversed(folder.parents):
            ignores = ignores.entering(str(parent)) if parent.is_relative_to(top) else ignores
        return ignores

    def entering(self, folder: str) -> "Ignores":
        try:
            text = Path(folder, ".gitignore").read_text(encoding="utf-8-sig", errors="replace")
        except OSError:
            return self
        return Ignores((*self.rules, (matcher(text.splitlines()), len(os.path.join(folder, "")))))

    def has(self, path: str, *, is_folder: bool = False) -> bool:
        for matches, start in reversed(self.rules):
            if (verdict := matches(path[start:].replace(os.sep, "/") + "/" * is_folder)) is not None:
                return verdict
        return False


def kept_by_git(top: Path) -> Callable[[Path], bool]:
    """Tells which files below a folder are not ignored. A folder that is asked for counts, even if it is ignored."""
    outer = Ignores.above(top)
    is_ignored = outer.has(str(top), is_folder=True)
    known: dict[str, Ignores | None] = {str(top): (Ignores() if is_ignored else outer).entering(str(top))}

    def in_force(folder: str) -> Ignores | None:
        if folder not in known:
            above = in_force(os.path.dirname(folder))
            known[folder] = None if above is None or above.has(folder, is_folder=True) else above.entering(folder)
        return known[folder]

    return lambda path: (ignores := in_force(os.path.dirname(path))) is not None and not ignores.has(str(path))
