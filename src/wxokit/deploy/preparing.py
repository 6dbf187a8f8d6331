"""Lints and builds a project for deploying. Nothing here loads the ADK or reaches a tenant."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from wxokit.adk.client import Worker
from wxokit.build import AnyBuilt, build
from wxokit.lint import lint
from wxokit.lint.output.text import counted, render
from wxokit.project.config import Project, SpecSettings
from wxokit.project.deploy_credentials import Credentials
from wxokit.project.errors import ProjectError, UsageError
from wxokit.project.files import matcher
from wxokit.project.resources import Resource, find_resources
from wxokit.project.targets import Target, find_targets
from wxokit.project.toolkits import ToolkitFile, checked_url


@dataclass(frozen=True)
class Prepared:
    project: Project
    credentials: Credentials
    built: list[AnyBuilt]
    resources: list[Resource]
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
    resources, packages, unsupported = [], [], {}
    for resource in find_resources(project, is_excluded):
        if what := _unsupported(resource):
            unsupported[resource.label] = what
            if resource.kind in ("toolkit", "custom_agent"):
                packages.append((resource.path.parent / str(resource.document.get("package_root") or ".")).resolve())
        elif resource.kind in ("connection", "agent", "knowledge_base", "flow"):
            resources.append(resource)
    targets = [
        target
        for target in find_targets(_with_backend(project, backend) if backend else project)
        if not is_excluded(_file(target, project))
        if not (isinstance(target, Path) and any(map(target.is_relative_to, packages)))
    ]
    if not (targets or resources or unsupported):
        raise ProjectError(f"There is nothing to deploy in {project.root}. `wxokit new DIR` starts a project.")
    with Worker() as worker:
        report = build(project, targets, worker, for_import=True)
    if report.errors:
        raise ProjectError("\n".join([*report.errors, "The project does not build."]))
    warnings += [warning for built in report.built for warning in built.warnings]
    warnings += [
        f"{spec.label}: its server is still {spec.server}. Pass --backend, or set `server` in wxokit.toml."
        for spec in targets
        if isinstance(spec, SpecSettings) and spec.served_at and (spec.server or "").endswith(".example.com")
        if not backend
    ]
    return Prepared(project, credentials, report.built, resources, warnings, unsupported)


def _lint(project: Project, is_excluded: Callable[[Path], bool]) -> list[str]:
    findings = [each for each in lint([project.root]).findings if not is_excluded(Path(each.path).resolve())]
    if errors := [render(each) for each in findings if each.severity == "error"]:
        raise ProjectError("\n".join([f"lint found {counted(len(errors), 'error')}.", *errors]))
    warnings = sum(each.severity == "warning" for each in findings)
    return [f"lint has {counted(warnings, 'warning')}. See `wxokit lint`."] * bool(warnings)


def _unsupported(resource: Resource) -> str | None:
    document = resource.document
    if resource.kind == "other":
        return f"a file of kind {document['kind']}"
    if resource.kind in ("agent", "knowledge_base") and not document:
        return "an agent or knowledge base that is written in Python"
    if resource.kind == "toolkit" and document.get("kind") == "python":
        return "a Python toolkit, with the tool files in it,"
    if resource.kind == "knowledge_base" and document.get("content_source"):
        return "a knowledge base with a content_source"
    if resource.kind == "flow" and document and "spec" not in document:
        return "a Langflow flow"
    return "a custom agent" if resource.kind == "custom_agent" else None


def _file(target: Target, project: Project) -> Path:
    if isinstance(target, SpecSettings):
        return project.root / target.source
    return target.path if isinstance(target, ToolkitFile) else target


def _with_backend(project: Project, backend: str) -> Project:
    url = checked_url(backend, "--backend").rstrip("/")
    if not any(spec.served_at for spec in project.specs):
        raise UsageError("--backend has no spec to fetch. Give one `served_at` under [openapi.NAME] in wxokit.toml.")
    specs = [
        replace(spec, source=url + spec.served_at, server=url) if spec.served_at else spec for spec in project.specs
    ]
    return replace(project, specs=tuple(specs))
