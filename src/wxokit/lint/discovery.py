"""Lists the files to read: those that were asked for, and the rest of their projects, which define names."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wxokit.project.config import CONFIG_FILE
from wxokit.project.documents import is_present
from wxokit.project.errors import UsageError
from wxokit.project.files import FOREIGN, FOREIGN_MARKS
from wxokit.project.ignores import Ignores
from wxokit.project.kinds import depth_of_home


@dataclass
class Listing:
    """One project's files by their path from its root, each with whether it was asked for."""

    root: Path
    files: dict[str, bool] = field(default_factory=dict)
    #: Those that were asked for by their own name.
    named: set[str] = field(default_factory=set)
    #: Whether a .gitignore is in force anywhere in it.
    has_ignored: bool = False


def list_projects(paths: Sequence[Path]) -> list[Listing]:
    asked: dict[Path, set[str]] = {}
    for given in paths:
        if not os.path.lexists(given):
            raise UsageError(f"{given} does not exist.")
        # A link to a file is linted where it stands, among the files that it names.
        path = given.resolve() if given.is_dir() else given.parent.resolve() / given.name
        asked.setdefault(_root(path), set()).add(str(path))
    listings: dict[Path, Listing] = {}
    for root, chosen in asked.items():
        _Walk(chosen, listings).run(root)
    return list(listings.values())


def _root(path: Path) -> Path:
    """The nearest folder with a `wxokit.toml` or a `.git`, or else the one above `agents`, `tools` and the like."""
    folder = path if path.is_dir() else path.parent
    for root in (folder, *folder.parents):
        if is_present(root / CONFIG_FILE) or os.path.lexists(root / ".git"):
            return root
    near = folder.parts[1:][-3:]
    return (folder, *folder.parents)[len(near) - depth_of_home(near)]


class _Walk:
    def __init__(self, chosen: set[str], listings: dict[Path, Listing]) -> None:
        self._chosen, self._listings = chosen, listings
        self._on_the_way = {str(folder) for path in chosen for folder in Path(path).parents} | chosen

    def run(self, root: Path) -> None:
        listing = self._listings.setdefault(root, Listing(root))
        pending = [(str(root), "", listing, str(root) in self._chosen, Ignores.above(root))]
        while pending:
            pending += self._enter(*pending.pop())

    def _enter(
        self, folder: str, prefix: str, listing: Listing, is_chosen: bool, ignores: Ignores
    ) -> Iterator[tuple[str, str, Listing, bool, Ignores]]:
        try:
            entries = {entry.name: entry for entry in os.scandir(folder)}
        except OSError:
            listing.files[prefix] = is_chosen
            return
        if folder not in self._on_the_way:
            if not FOREIGN_MARKS.isdisjoint(entries) or (CONFIG_FILE in entries and not is_chosen):
                return
        elif ignores.has(folder, is_folder=True):
            # What is asked for by name is linted, even if git ignores it.
            ignores = Ignores()
        if prefix and CONFIG_FILE in entries:
            listing, prefix = self._listings.setdefault(Path(folder), Listing(Path(folder))), ""
        ignores = ignores.entering(folder) if ".gitignore" in entries else ignores
        listing.has_ignored |= bool(ignores.rules)
        for name, entry in entries.items():
            is_folder, is_named = entry.is_dir(follow_symlinks=False), entry.path in self._chosen
            is_passed_over = name[0] == "." or name in FOREIGN or ignores.has(entry.path, is_folder=is_folder)
            if is_passed_over and entry.path not in self._on_the_way:
                continue
            if is_folder:
                yield entry.path, f"{prefix}{name}/", listing, is_chosen or is_named, ignores
            else:
                listing.files[prefix + name] = is_chosen or is_named or listing.files.get(prefix + name, False)
                listing.named |= {prefix + name} if is_named else set()
