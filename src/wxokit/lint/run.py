"""Lints one project: each file on its own, and then all of them together."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib.util import decode_source
from itertools import islice
from pathlib import Path

from wxokit.project.adk_files import SUFFIXES
from wxokit.project.config import CONFIG_FILE, Project, find_project
from wxokit.project.documents import MAX_FILE_BYTES, read_toml
from wxokit.project.errors import ProjectError
from wxokit.project.files import SPECS_FOLDER, walk
from wxokit.project.python_files import looks_like_tool
from wxokit.project.tool_specs import SCRIPT_SUFFIXES, ToolSpecs, lists_specs

from . import documents, links, scripts, teams
from .agents import Agent
from .discovery import Listing
from .files import Definition, File, Reference, Scope, Spot
from .names import ANY, Names
from .python import PythonFiles
from .scenarios import check_scenario, check_test_case, report_error
from .settings import Settings, read_settings
from .toolkits import Toolkit

# What git ignores is read only to explain an unknown name, and may be gigabytes of data.
_MOST_IGNORED, _MOST_IGNORED_BYTES = 2000, 200_000


class Run:
    """`options` applies the command line to the project's settings. `unsaved` stands in for files' bytes on disk."""

    def __init__(
        self, listing: Listing, options: Callable[[Settings], Settings], unsaved: Mapping[Path, bytes]
    ) -> None:
        self._listing, self._unsaved = listing, unsaved
        self._prefix = _shown(listing.root)
        self._files: dict[str, File] = {}
        self._guessed: list[Definition] = []
        self._specs: list[File] = []
        self._read: set[File] = set()
        self._documents, self._python = documents.Documents(), PythonFiles(self._opened)
        #: The files that were asked for and turned out to be lint's business.
        self.checked: set[File] = set()
        self.scope = Scope(Project(listing.root), options(Settings()), os.path.lexists(listing.root / CONFIG_FILE))
        if self.scope.configured:
            self._configure(options)
        for local in listing.files:
            self.scope.modules.update(local[:-3].split("/") if local.endswith(".py") else ())

    def _configure(self, options: Callable[[Settings], Settings]) -> None:
        root = self._listing.root
        # Its faults change what every other finding means, so they are shown whichever files were asked for.
        file = self._files[CONFIG_FILE] = File(self.scope, CONFIG_FILE, self._prefix + CONFIG_FILE, chosen=True)
        documents.decode(file, documents.read(file, MAX_FILE_BYTES) or b"")
        try:
            self.scope.settings = options(read_settings(read_toml(root / CONFIG_FILE).table("lint")))
            self.scope.project = project = find_project(root)
        except ProjectError as error:
            _may_define_any_tool(file)
            return report_error(file, "invalid-config", error)
        file.chosen = self._listing.files.get(CONFIG_FILE, False)
        for path in _always_built(project):
            self._listing.files.setdefault(path.relative_to(root).as_posix(), file.chosen)
        named = [name for tool in project.tools.values() for name in tool.connections]
        named += [spec.connection for spec in project.specs if spec.connection]
        for name in dict.fromkeys([*named, *(mock.connection for mock in project.mocks)]):
            at = re.search(rf"""connections?\s*=[^=]*?["']({re.escape(name)})["']""", file.text)
            file.references.append(
                Reference("connection", name.rpartition("=")[2], Spot(file, at.span(1) if at else (0, 0)))
            )
        for spec in project.specs:
            if not (re.search(r":|\$\{", spec.source) or os.path.isfile(root / spec.source)):
                at = re.search(re.escape(spec.source), file.text)
                problem, remedy = f"There is no spec `{spec.source}`.", "Write its path from the folder of this file."
                file.add(at.span() if at else (0, 0), "missing-file", problem, remedy)
        if any("://" in spec.source or "${" in spec.source for spec in project.specs):
            _may_define_any_tool(file)
        return None

    def files(self) -> list[File]:
        """Run every check, and give the files that may have findings."""
        for local in sorted(self._listing.files):
            self.check(local)
        files = list(self._files.values())
        self._leave_out_documentation(files)
        definitions = [each for file in files for each in file.definitions]
        agents = [each for each in definitions if isinstance(each.detail, Agent)]
        names = Names([*definitions, *self._guessed])
        _spare_python_toolkits(files, definitions)
        linked = links.Links(names, self._from_scripts, self._from_ignored)
        for file in filter(lambda file: file.chosen, files):
            for reference in file.references:
                linked.check(reference)
            for definition in filter(lambda each: isinstance(each.detail, Agent), file.definitions):
                teams.check_agent(definition, names)
            vars(file).pop("document", None)
        links.check_duplicates(definitions)
        teams.check_cycles(sorted(agents, key=lambda each: each.subject.file.chosen), names)
        teams.check_coverage(definitions, agents, self._documents.covered)
        return [file for file in self._files.values() if file.chosen]

    def _leave_out_documentation(self, files: list[File]) -> None:
        """A spec that only documents an API is no fault of the project, and defines no tool."""
        project, is_listed = self.scope.project, lists_specs(self.scope.project)
        sources = {posixpath.normpath(spec.source) for spec in project.specs}
        used = {reference.name for file in files for reference in file.references}
        meant = ToolSpecs(project.root, lambda: _tools_of_agents(files))
        for file in self._specs:
            if file.local in self._listing.named or not used.isdisjoint(each.name for each in file.definitions):
                continue
            if (file.local in sources or file.local.startswith(SPECS_FOLDER)) if is_listed else file.path in meant:
                continue
            refuses = any(raw.refuses for raw in file.raw)
            file.raw, file.definitions = [], []
            self.checked.discard(file)
            if not is_listed:
                problem = "No agent uses this spec, so it is taken for documentation, and is neither linted nor built."
                remedy = "If it is a tool's, give its path to the command, or move it to a `tools` folder."
                file.add((0, 0), "unused-spec", problem, remedy, refuses=refuses)

    def check(self, local: str) -> File | None:
        """Make the checks that need only this file, and what it imports."""
        name, is_named = local.rpartition("/")[2].lower(), local in self._listing.named
        if name and not name.endswith((*SUFFIXES, ".py", ".txt")):
            return None
        is_test = name.endswith(".py") and (
            name.startswith("test_") or not {"test", "tests"}.isdisjoint(local.split("/"))
        )
        if (is_test or name.startswith("_")) and not is_named:
            if name.endswith(".py") and not self.scope.configured:
                self._define_only(local)
            return None
        file = self._file(local)
        try:
            is_ours = self._check(file, name, is_named=is_named)
        except RecursionError:
            is_ours = True
            file.add((0, 0), "unreadable-file", "This is nested too deeply to check.", "Flatten it, or exclude it.")
        self.checked |= {file} if is_ours and file.chosen else set()
        if not (is_ours or file.raw or file.definitions or file in self._read):
            del self._files[local]
        return file

    def _define_only(self, local: str) -> None:
        """`wxokit build` takes no tool from this file, and IBM's CLI would."""
        file = File(self.scope, local, self._prefix + local, chosen=False)
        with suppress(RecursionError):
            if self._load(file):
                PythonFiles(lambda _: None).check(file)
        self._guessed += [each._replace(sure=False, detail=None) for each in file.definitions]

    def _check(self, file: File, name: str, *, is_named: bool) -> bool:
        if name.endswith(".py"):
            return self._load(file) and self._python.check(file)
        if name.endswith(".txt"):
            if is_named and "requirements" in name:
                self._python.packages_in(file.path)
            return False
        if not name:
            return documents.read(file) is not None
        if (data := self._bytes(file)) is None:
            return False
        kind, in_evals = self._documents.check(file, data), self.scope.configured and file.local.startswith("evals/")
        if in_evals and file.is_json and b"goal_details" in data.replace(b"\0", b""):
            check_test_case(file)
            return True
        if kind:
            self._specs += [file] * (kind == "openapi")
            return True
        is_scenario = "evals" in file.local.split("/")[:-1] and not file.is_json
        if is_scenario and (in_evals or re.search(rb"(?m)^(?:calls|turns):", data)):
            if self._load(file) or not data:
                self._documents.covered.update(check_scenario(file))
            return True
        return False

    def _file(self, local: str) -> File:
        if local not in self._files:
            exclude, listing = self.scope.settings.exclude, self._listing
            is_excluded = exclude is not None and local not in listing.named and exclude(local)
            chosen = listing.files.get(local, False) and not is_excluded
            self._files[local] = File(self.scope, local, self._prefix + local, chosen=chosen)
        return self._files[local]

    def _bytes(self, file: File) -> bytes | None:
        return (self._unsaved and self._unsaved.get(file.path)) or documents.read(file)

    def _load(self, file: File) -> bool:
        """Give a file that is not one of IBM's documents its text. False if there is none to check."""
        if file not in self._read:
            self._read.add(file)
            data, is_python = self._bytes(file) or b"", file.local.endswith(".py")
            is_ours = not is_python or looks_like_tool(data[:MAX_FILE_BYTES].replace(b"\0", b"")) is not None
            if len(data) > MAX_FILE_BYTES:
                if is_ours:
                    documents.report_size(file, MAX_FILE_BYTES)
            elif (bad_byte := documents.decode(file, data)) is not None:
                with suppress(SyntaxError, UnicodeDecodeError):
                    # Python reads a file that declares its encoding.
                    is_ours = is_ours and not (is_python and decode_source(data))
                file.text = file.text if b"\0" not in data else ""
                if is_ours:
                    documents.report_encoding(file, bad_byte if file.text else 0, refuses=is_python)
                    if is_python and not file.text:
                        _may_define_any_tool(file)
        return bool(file.text)

    def _opened(self, path: Path) -> File | None:
        root = os.path.join(self._listing.root, "")
        if not str(path).startswith(root) or not path.is_file():
            return None
        file = self._file(str(path).removeprefix(root).replace(os.sep, "/"))
        self._load(file)
        self.checked |= {file} if file.chosen else set()
        return file

    def _from_ignored(self) -> Iterator[Definition]:
        root = self._listing.root
        run = Run(Listing(root), lambda _: Settings(), {})
        found = walk(root, *SUFFIXES, ".py", ignored=True) if self._listing.has_ignored else ()
        unlisted = (path for path in found if path.relative_to(root).as_posix() not in self._listing.files)
        for path in islice(unlisted, _MOST_IGNORED):
            if (
                path.is_file()
                and path.stat().st_size < _MOST_IGNORED_BYTES
                and (file := run.check(path.relative_to(root).as_posix()))
            ):
                yield from file.definitions

    def _from_scripts(self) -> Iterator[Definition]:
        for local in filter(lambda local: local.lower().endswith(SCRIPT_SUFFIXES), self._listing.files):
            file = File(self.scope, local, self._prefix + local, chosen=False)
            if b"orchestrate" in (data := documents.read(file, MAX_FILE_BYTES) or b""):
                documents.decode(file, data)
                yield from scripts.created_in(file)


def _may_define_any_tool(file: File) -> None:
    file.definitions.append(Definition("tool", ANY, Spot(file, (0, 0)), sure=False))


def _always_built(project: Project) -> Iterator[Path]:
    """The files that are built and deployed even if git ignores them."""
    sources = [Path(os.path.normpath(project.root / spec.source)) for spec in project.specs]
    for path in (*project.tools, *sources, *walk(project.root / SPECS_FOLDER, *SUFFIXES, ignored=True)):
        if path.is_relative_to(project.root) and os.path.isfile(path):
            yield path


def _tools_of_agents(files: list[File]) -> Iterator[tuple[Path, list[str]]]:
    for file in files:
        for agent in filter(lambda each: isinstance(each.detail, Agent), file.definitions):
            yield file.path, [node.text for node in agent.detail.tools]


def _spare_python_toolkits(files: list[File], definitions: list[Definition]) -> None:
    """A toolkit's whole folder is uploaded, with an environment of its own."""
    roots = {each.detail.source for each in definitions if isinstance(each.detail, Toolkit) and each.detail.is_python}
    for file in files if roots else ():
        if file.raw and not roots.isdisjoint(map(str, file.path.parents)):
            file.raw = [raw for raw in file.raw if raw.rule not in ("local-import", "environment-variable")]


def _shown(root: Path) -> str:
    """What goes before a path from the root, so that it leads from the working directory."""
    here = Path.cwd()
    if root.is_relative_to(here) or here.is_relative_to(root):
        return f"{Path(os.path.relpath(root, here)).as_posix()}/".removeprefix("./")
    return f"{root.as_posix().rstrip('/')}/"
