"""Proves a bundle by loading it with the ADK, as the platform will."""

import hashlib
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wxokit.adk.client import Failure, Worker
from wxokit.project.config import Project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.runtime.connections import ENTRY_PREFIX, SCHEME_PREFIX

from .bundle import Bundle
from .cache import ProofCache

QUOTE_IT = (
    "Import it or define it. If it comes later than an annotation that names it, put the annotation in quotes: "
    "the platform's Python 3.12 evaluates that at once."
)


@dataclass(frozen=True)
class Tool:
    """`spec` is what IBM's import sends. An `observable` tool repairs and traces its own calls.

    The rest is a Python tool's. `credentials` maps each app id that it expects to the types that this may have.
    """

    spec: dict[str, Any]
    observable: bool
    function: str = ""
    is_bound: bool = True
    credentials: dict[str, list[str]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.spec["name"])

    @property
    def run_parameter(self) -> str | None:
        name: str | None = self.spec["binding"].get("python", {}).get("agent_run_paramater")
        return name


@dataclass(frozen=True)
class Built:
    bundle: Bundle
    tools: list[Tool]
    connections: list[str]
    warnings: list[str]
    cached: bool

    @property
    def label(self) -> str:
        return shown(self.bundle.source)


def without_connections(environment: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not name.startswith((ENTRY_PREFIX, SCHEME_PREFIX))}


def prove(project: Project, bundle: Bundle, worker: Worker) -> Built:
    # IBM's CLI loads the file on this machine too, with the developer's variables and no credentials.
    environment = without_connections(dict(os.environ)) | {"WXOKIT_TRACE": "off"}
    files = {name: hashlib.sha256(content).hexdigest() for name, content in bundle.files.items()}
    versions = {name: each.version for name, each in bundle.requirements.distributions.items()}
    cache = ProofCache(project, str(bundle.source), [files, versions], environment)
    proof = cache.get()
    cached = proof is not None
    if proof is None:
        cache.put(proof := _load(bundle, worker, environment))
    tools = [Tool(**tool) for tool in proof["tools"]]
    _check(bundle, tools)
    expected = [app_id for tool in tools for app_id in tool.credentials]
    connections = list(dict.fromkeys([*project.settings(bundle.source).connections, *expected]))
    warnings = [f"{shown(bundle.source)}: the ADK says: {warning}" for warning in proof["warnings"]]
    return Built(bundle, tools, connections, bundle.warnings + warnings, cached)


def _load(bundle: Bundle, worker: Worker, environment: dict[str, str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="wxokit-", ignore_cleanup_errors=True) as folder:
        file = bundle.write(Path(folder, bundle.stem))
        answer = worker.ask(file=str(file), allowed=sorted(bundle.requirements.modules), environment=environment)
    if not isinstance(answer, Failure):
        return answer
    problem = f"{answer.type}: {answer.message}"
    if answer.missing_module and not answer.missing_module.startswith("_wxokit_"):
        problem = bundle.requirements.explain_missing(answer.missing_module)
    elif answer.type == "NameError":
        problem += f". {QUOTE_IT}"
    elif answer.type == "FileNotFoundError":
        problem += ". A file travels only if it is in the tool's `data` in wxokit.toml"
    elif "onnection" in answer.message or answer.type == "KeyError":
        problem += "\nIBM's import loads the file with no credentials. Read settings inside the tool's function."
    raise ProjectError(f"{shown(bundle.source)}: does not load. {problem}\n{answer.traceback()}".rstrip())


def _check(bundle: Bundle, tools: list[Tool]) -> None:
    """Catch what IBM's import lets through with exit code 0, or refuses only once it has a tenant."""
    where = shown(bundle.source)
    found = {tool.function for tool in tools}
    for tool in tools:
        if not tool.is_bound:
            raise ProjectError(
                f"{where}: the platform would call `{tool.function}` in this file, which is not the tool {tool.name}. "
                "Keep a tool under its function's own name, and give any decorator inside it functools.wraps."
            )
        if not tool.name.replace("_", "a").isalnum():
            raise ProjectError(f"{where}: the platform refuses the name {tool.name!r}. Use letters, digits and `_`.")
    for declared in bundle.declared:
        if declared.function not in found and not declared.conditional:
            raise ProjectError(
                f"{where}:{declared.line}: `{declared.function}` is not a tool once the file has loaded, so IBM's "
                "import would skip it. Make the tool decorator the outermost one, and do not reuse the name."
            )
    if not tools:
        raise ProjectError(f"{where}: defines no tool. Put @observable_tool on a function at the top level.")
