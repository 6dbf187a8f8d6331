"""Builds an MCP toolkit from its file and its snapshot. No server is asked."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from wxokit.gateway.schemas import faults
from wxokit.project.config import Project, expand
from wxokit.project.documents import shown
from wxokit.project.errors import ProjectError, suggest
from wxokit.project.gateway_settings import GatewaySettings
from wxokit.project.toolkit_snapshots import read_snapshot, snapshot_path
from wxokit.project.toolkits import BUILT_LINE, Toolkit, checked_url, read_toolkit

from .packages import packed, server_package
from .proof import Tool

Json = dict[str, Any]


@dataclass(frozen=True)
class BuiltToolkit:
    """`gateway` is set where the toolkit's server is the project's own gateway. `saved` is its snapshot."""

    toolkit: Toolkit
    gateway: GatewaySettings | None
    saved: list[Json] | None
    connections: list[str]
    cached: bool = False

    @property
    def label(self) -> str:
        return shown(self.toolkit.path)

    @property
    def tools(self) -> list[Tool]:
        return [self._tool(each) for each in self.saved or () if self.toolkit.takes(each["name"])]

    @property
    def warnings(self) -> list[str]:
        name = self.toolkit.name
        if self.saved is None:
            return [f"{self.label}: has no snapshot, so its tools are unknown. Save one with `wxokit add mcp {name}`."]
        names = [each["name"] for each in self.saved]
        snapshot = snapshot_path(self.toolkit.path).name
        lines = [
            f"{each} is not in {snapshot}. {suggest(each, names)}" for each in self.toolkit.tools if each not in names
        ]
        if risky := {tool.name: found for tool in self.tools if (found := faults(tool.spec["input_schema"]))}:
            first, more = next(iter(risky)), f" So may {len(risky) - 1} more tools." * (len(risky) > 1)
            lines.append(f"WxO may misread {first}, whose schema has {risky[first][0]}.{more} The gateway mends that.")
        return [f"{self.label}: {line}" for line in lines]

    def _tool(self, listed: Json) -> Tool:
        spec = {
            "name": f"{self.toolkit.name}:{listed['name']}",
            "description": listed.get("description") or "",
            "permission": "read_only" if (listed.get("annotations") or {}).get("readOnlyHint") else "read_write",
            "input_schema": listed["inputSchema"],
            "output_schema": listed.get("outputSchema") or {},
            "binding": {"mcp": {"transport": self.toolkit.transport or "stdio"}},
        }
        return Tool(spec, observable=self.gateway is not None)


def build_toolkit(project: Project, path: Path) -> BuiltToolkit:
    toolkit = read_toolkit(path)
    if toolkit.url and "${" not in toolkit.url:
        address(toolkit)
    return BuiltToolkit(toolkit, toolkit.gateway(project), read_snapshot(path), list(toolkit.connections))


def address(toolkit: Toolkit) -> str:
    """A remote toolkit's URL, with each `${NAME}` read from the environment."""
    return checked_url(expand(toolkit.url or "", "url", shown(toolkit.path)), f"{shown(toolkit.path)}: url")


def write_toolkit(toolkit: Toolkit, out: Path, root: Path) -> Path:
    file = out / (re.sub(r"[^\w-]+", "_", toolkit.name) + ".toolkit.yaml")
    package = file.with_suffix(".zip")
    is_ours = file.read_bytes().startswith(BUILT_LINE.encode()) if file.exists() else not package.exists()
    if not is_ours:
        raise ProjectError(
            f"{shown(file if file.exists() else package)}: is not a file that wxokit built. Choose another --out."
        )
    document = dict(toolkit.document) | ({"url": address(toolkit)} if toolkit.url else {})
    archive = package_archive(toolkit, out, root)
    if archive is not None:
        document["package_root"] = package.name
    out.mkdir(parents=True, exist_ok=True)
    text = yaml.dump(_plain(document), Dumper=yaml.CSafeDumper, sort_keys=False)
    file.write_text(f"{BUILT_LINE}\n{text}", encoding="utf-8", newline="\n")
    if archive is not None:
        package.write_bytes(archive)
    return file


def package_archive(toolkit: Toolkit, out: Path, root: Path) -> bytes | None:
    """A local toolkit's `package_root`, zipped. What is built into `out` stays out of it."""
    if not toolkit.package_root:
        return None
    files = server_package(toolkit.path, toolkit.package_root, out, root).files
    return toolkit.package_root.read_bytes() if toolkit.package_root.is_file() else packed(files)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(held) for key, held in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value
