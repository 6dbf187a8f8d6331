"""Builds a Python toolkit. Its folder travels as it is, so that its tools share their modules and what those hold."""

import os
import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wxokit.adk.preparation import runtime_files
from wxokit.project.adk_files import read_adk_file
from wxokit.project.config import Project
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError
from wxokit.project.resources import Resource
from wxokit.project.saving import write_files
from wxokit.runtime.secrets import is_secret_name

from .packages import python_package
from .proof import QUOTE_IT, Tool, without_connections
from .requirements import Requirements

Json = dict[str, Any]

_USES_WXOKIT = re.compile(rb"(?m)^\s*(?:from|import)\s+wxokit\b")
# IBM's CLI takes no tools from `scripts`. Tests need packages that the platform lacks.
_NO_TOOLS = re.compile(r"(?:^|/)(?:scripts/|tests?/|test_[^/]*$|conftest\.py$|setup\.py$|__main__\.py$)")
# A setting that is a word or is short is no secret.
_PLAIN = re.compile(r"[A-Za-z][a-z]{,15}|.{,7}")
# As a built tool file does first. A key_value connection is the team's, so all threads see the same entries.
_EXPORT = b'\nimport_module(".runtime.connections", __name__).export_key_values()\n'


@dataclass(frozen=True)
class PythonToolkit:
    """`connections` are those that its file lists, that its tools expect, or that wxokit.toml gives their files.

    `secrets` are the values in its `environment` that may be.
    """

    resource: Resource
    files: dict[str, bytes]
    requirements: Requirements
    tools: list[Tool]
    connections: list[str]
    secrets: frozenset[str]
    warnings: list[str]
    cached: bool = False

    @property
    def label(self) -> str:
        return self.resource.label

    @property
    def specs(self) -> list[Json]:
        """Its tools as a toolkit's file lists them."""
        lines = self.requirements.lines
        return [tool.spec | {"binding": tool.spec["binding"] | {"requirements": lines}} for tool in self.tools]


def build_python_toolkit(project: Project, resource: Resource) -> PythonToolkit:
    # It loads pydantic, which no other build needs.
    from wxokit.adk.refusals import AdkError

    where, folder, table = resource.label, resource.package, read_adk_file(resource.path)
    table.require("name", str)
    if not folder or not folder.is_dir():
        raise ProjectError(f"{where}: needs `package_root`, the folder of its tools. Write its path from this file's.")
    paths, warnings = python_package(project, resource.path, folder)
    requirements = Requirements(paths.pop("requirements.txt", None))
    files = {name: path.read_bytes() for name, path in paths.items()}
    sources = [name for name in files if name.endswith(".py") and not _NO_TOOLS.search(name)]
    if any(_USES_WXOKIT.search(files[name]) for name in sources):
        files |= {path: source.encode() for path, source in runtime_files().items()}
        files["wxokit/__init__.py"] += _EXPORT
    modules = [name.removesuffix(".py").replace("/", ".") for name in sources]
    if odd := next((name for name in sources if not re.fullmatch(r"[\w/]+\.py", name)), None):
        raise ProjectError(f"{shown(paths[odd])}: the platform refuses this path. Use letters, digits and underscores.")
    given = {str(key): str(value) for key, value in table.table("environment").values.items()}
    secrets = frozenset(value for key, value in given.items() if is_secret_name(key) or not _PLAIN.fullmatch(value))
    try:
        found = _load(files, modules, requirements, given, secrets)
    except AdkError as error:
        missing = re.search(r"^ModuleNotFoundError.*: No module named '([\w.]+)'$", str(error))
        advice = f" {requirements.explain_missing(missing[1])} Only {shown(folder)} travels." if missing else ""
        advice += f" {QUOTE_IT}" if str(error).startswith("NameError") else ""
        raise ProjectError("\n".join([f"{where}: the toolkit does not load: {error}.{advice}", *warnings])) from None
    tools = [Tool(each["spec"], each["observable"]) for each in found]
    _check(where, [tool.name for tool in tools])
    connections = table.texts("connections") if table.get("connections", list) else []
    connections += [app_id for path in paths.values() for app_id in project.settings(path).connections]
    connections += [app_id for each in found for app_id in each["connections"]]
    return PythonToolkit(resource, files, requirements, tools, connections, secrets, warnings + requirements.warnings)


def _load(
    files: dict[str, bytes],
    modules: list[str],
    requirements: Requirements,
    given: dict[str, str],
    secrets: frozenset[str],
) -> list[Json]:
    from wxokit.adk.python_toolkits import describe_toolkit

    variables = without_connections(dict(os.environ)) | given
    variables |= {"WXOKIT_TRACE": "off", "PYTHON_DOTENV_DISABLED": "1"}
    with tempfile.TemporaryDirectory(prefix="wxokit-", ignore_cleanup_errors=True) as folder:
        write_files(Path(folder), files)
        return describe_toolkit(Path(folder), modules, requirements.modules, variables, secrets)


def _check(where: str, names: list[str]) -> None:
    if not names:
        raise ProjectError(f"{where}: its package_root defines no tool. Put @observable_tool on a function there.")
    for name, count in Counter(names).items():
        if count > 1:
            raise ProjectError(f"{where}: {count} of its tools are named {name}. Rename one.")
        if not re.fullmatch(r"\w+", name):
            raise ProjectError(f"{where}: the platform refuses the name {name!r}. Use letters, digits and `_`.")
