"""Lints and builds a project for deploying. Nothing here loads the ADK into this process, or reaches a tenant."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from wxokit.adk.client import Worker
from wxokit.adk.refusals import AdkError
from wxokit.build import Importable, build
from wxokit.build.packages import packed, python_package, server_package
from wxokit.build.toolkits import BuiltToolkit
from wxokit.lint import lint
from wxokit.lint.output.text import counted, render
from wxokit.project.config import Project, SpecSettings
from wxokit.project.deploy_credentials import Credentials
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError, UsageError
from wxokit.project.ignores import matcher
from wxokit.project.python_files import import_roots
from wxokit.project.resources import Resource, find_resources
from wxokit.project.targets import Target, find_targets
from wxokit.project.toolkits import checked_url

from .parallel import in_parallel

_READ = ("connection", "agent", "custom_agent", "knowledge_base", "flow")
#: How many of the project's files are run at once, each in a process with the ADK.
_PROCESSES = 4


@dataclass(frozen=True)
class Prepared:
    project: Project
    credentials: Credentials
    built: list[Importable]
    resources: list[Resource]
    #: The upload of each custom agent, by its file.
    packages: dict[Path, bytes]
    warnings: list[str]
    #: Each file that cannot be deployed, and what it holds.
    unsupported: dict[str, str]


def prepare(project: Project, backend: str | None = None) -> Prepared:
    """`backend` is the URL of the running backend, which then supplies the specs that have `served_at`."""
    matches = matcher(project.deploy.exclude)

    def is_excluded(path: Path) -> bool:
        return path.is_relative_to(project.root) and bool(matches(path.relative_to(project.root).as_posix()))

    credentials = Credentials(project)
    warnings = _lint(project, is_excluded)
    found = list(find_resources(project, is_excluded))
    targets = find_targets(_with_backend(project, backend) if backend else project)
    targets = [target for target in targets if not is_excluded(_file(target, project))]
    found, targets, carried = _without_carried(found, targets)
    unsupported = {each.label: _held(each) for each in found if each.kind == "other"}
    warnings += carried + [f"{each.label} is not deployed. {_advice(each)}" for each in found if each.kind == "stray"]
    agents = [each.path for each in found if each.kind == "custom_agent"]
    custom = {file: python_package(project, file, file.parent) for file in agents}
    defined = _run(project, found)
    resources = [each for each in (*found, *defined) if each.kind in _READ and not is_excluded(each.path)]
    if not (targets or resources or unsupported):
        nothing = f"There is nothing to deploy in {project.root}. `wxokit new DIR` starts a project."
        raise ProjectError("\n".join([nothing, *warnings]))
    with Worker() as worker:
        report = build(project, targets, worker, for_import=True)
    if report.errors:
        raise ProjectError("\n".join([*report.errors, "The project does not build."]))
    servers = [built.toolkit for built in report.built if isinstance(built, BuiltToolkit)]
    folders = [
        server_package(each.path, each.package_root, project.root / "dist", project.root)
        for each in servers
        if each.package_root
    ]
    for parts in (report.built, custom.values(), folders):
        warnings += [warning for part in parts for warning in part.warnings]
    warnings += [
        f"{spec.label}: its server is still {spec.server}. Pass --backend, or set `server` in wxokit.toml."
        for spec in targets
        if isinstance(spec, SpecSettings) and spec.served_at and (spec.server or "").endswith(".example.com")
        if not backend
    ]
    packages = {file: packed(package.files) for file, package in custom.items()}
    return Prepared(project, credentials, report.built, resources, packages, warnings, unsupported)


def _lint(project: Project, is_excluded: Callable[[Path], bool]) -> list[str]:
    # `Path.resolve` raises at a loop of links, before Python 3.13.
    findings = [each for each in lint([project.root]).findings if not is_excluded(Path(os.path.realpath(each.path)))]
    if errors := [each for each in findings if each.severity == "error"]:
        lines = [f"lint found {counted(len(errors), 'error')}.", *map(render, errors)]
        if not all(Path(os.path.abspath(each.path)).is_relative_to(Path.cwd()) for each in errors):
            lines.append(f"The project is all of {project.root}. An empty wxokit.toml makes a folder one of its own.")
        raise ProjectError("\n".join(lines))
    warnings = sum(each.severity == "warning" for each in findings)
    return [f"lint has {counted(warnings, 'warning')}. See `wxokit lint`."] * bool(warnings)


def _without_carried(found: list[Resource], targets: list[Target]) -> tuple[list[Resource], list[Target], list[str]]:
    """Less the tool files and other code that travel with a custom agent.

    That is never run here. It may well be meant for deploying too, so each such file gets a warning.
    """
    files = {target for target in targets if isinstance(target, Path)}
    code = [each for each in found if each.path.suffix == ".py"]
    definitions = files | {each.path for each in code if each.kind != "stray"}
    warnings = []
    for holder in [each for each in found if each.kind == "custom_agent"]:
        folder = holder.path.parent
        files = {file for file in files if not file.is_relative_to(folder)}
        found = [each for each in found if each not in code or not each.path.is_relative_to(folder)]
        warnings += [
            f"{shown(file)} only travels with {holder.label}. To deploy what it defines, move it elsewhere."
            for file in sorted(definitions)
            if file.is_relative_to(folder)
        ]
    return found, [target for target in targets if not isinstance(target, Path) or target in files], warnings


def _run(project: Project, found: list[Resource]) -> list[Resource]:
    """The agents and knowledge bases that are written in Python."""
    files = [each for each in found if each.kind == "definitions"]
    defined = in_parallel(partial(_defined, project), files, _PROCESSES)
    # What one file imports from another comes from both.
    once = {(each.path, each.kind, each.document["name"]): each for some in defined for each in some}
    return list(once.values())


def _defined(project: Project, code: Resource) -> list[Resource]:
    from wxokit.adk.definitions import read_definitions

    if "." in code.path.stem:
        raise ProjectError(f"{code.label}: Python cannot import a file with a dot in its name. Rename it.")
    try:
        made = read_definitions(code.path, import_roots(code.path, project.root))
    except AdkError as error:
        raise ProjectError(f"{code.label}: does not load: {error}.") from None
    for (at, _, name), count in Counter((at, each["kind"], each["name"]) for at, each in made).items():
        if count > 1:
            raise ProjectError(f"{shown(at)}: defines {name} {count} times. Rename all but one.")
    return [Resource("knowledge_base" if each["kind"] == "knowledge_base" else "agent", at, each) for at, each in made]


def _held(other: Resource) -> str:
    return f"a file of kind {other.document['kind']}" if other.document else "a toolkit or model written in Python"


def _advice(stray: Resource) -> str:
    if stray.path.suffix == ".md":
        remedy = "If it is a skill for agents, import it with `orchestrate skills import`"
    elif stray.path.suffix == ".py":
        remedy = "If it defines an agent or a knowledge base, write `NAME = Agent(...)` at its top level"
    elif stray.document:
        remedy = "Add its `spec_version` and `kind`, or if it is a voice or a model, import it with `orchestrate`"
    else:
        remedy = "It is too large to read. If it is one of the ADK's files, import it with `orchestrate`"
    return f"{remedy}. To silence this, list it in `exclude` under [deploy] in wxokit.toml."


def _file(target: Target, project: Project) -> Path:
    if isinstance(target, SpecSettings):
        return project.root / target.source
    return target if isinstance(target, Path) else target.path


def _with_backend(project: Project, backend: str) -> Project:
    url = checked_url(backend, "--backend").rstrip("/")
    if not any(spec.served_at for spec in project.specs):
        raise UsageError("--backend has no spec to fetch. Give one `served_at` under [openapi.NAME] in wxokit.toml.")
    specs = [
        replace(spec, source=url + spec.served_at, server=url) if spec.served_at else spec for spec in project.specs
    ]
    return replace(project, specs=tuple(specs))
