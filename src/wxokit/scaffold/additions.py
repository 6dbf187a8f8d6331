"""What `wxokit add` puts into a project: new files, and tables at the end of `wxokit.toml`."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from wxokit.project.config import CONFIG_FILE, Project
from wxokit.project.connections import declared_connection
from wxokit.project.documents import read_text, shown
from wxokit.project.errors import ProjectError, UsageError
from wxokit.project.interrupts import uninterrupted


@dataclass
class Addition:
    """`files` are by their paths from the root, and `tables` by their dotted names. `advice` is what to do next."""

    project: Project
    files: dict[str, str] = field(default_factory=dict)
    tables: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    advice: list[str] = field(default_factory=list)

    def connect(self, app_id: str, kind: str, comment: str, **more: str) -> None:
        """Add a connection, unless the project has one of that name."""
        if declared_connection(self.project, app_id):
            self.advice.append(f"It uses the connection {app_id} that the project has already.")
        else:
            environments = {name: {"kind": kind, "type": "team", **more} for name in ("draft", "live")}
            document = {"spec_version": "v1", "kind": "connection", "app_id": app_id, "environments": environments}
            self.files[f"wxo/connections/{app_id}.yaml"] = f"# {comment}\n{as_yaml(document)}"

    def check(self) -> None:
        for name in self.files:
            if os.path.lexists(self.project.root / name):
                raise ProjectError(
                    f"{shown(self.project.root / name)} exists already, so nothing was written. Choose another name."
                )

    @uninterrupted()
    def write(self) -> list[Path]:
        """All or nothing. No file is replaced, and nothing that `wxokit.toml` holds is changed."""
        self.check()
        root, appendix = self.project.root, self._appendix()
        written: list[Path] = []
        try:
            for name, text in self.files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                with (root / name).open("x", encoding="utf-8", newline="\n") as file:
                    written.append(root / name)
                    file.write(text)
            if appendix:
                with (root / CONFIG_FILE).open("a", encoding="utf-8", newline="") as file:
                    file.write(appendix)
        except OSError as error:
            for path in written:
                path.unlink()
            raise ProjectError(f"{error.filename}: cannot be written: {error.strerror}. Nothing was added.") from None
        return written + [root / CONFIG_FILE] * bool(appendix)

    def _appendix(self) -> str:
        if not self.tables:
            return ""
        path = self.project.root / CONFIG_FILE
        before = read_text(path) if path.exists() else ""
        text = "\n" * (not before.endswith("\n") and bool(before))
        for name, table in self.tables.items():
            text += f"\n[{name}]\n" + "".join(
                f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items()
            )
            try:
                tomllib.loads(before + text)
            except tomllib.TOMLDecodeError:
                raise ProjectError(
                    f"{shown(path)} has {name} already, so nothing was written. Choose another name."
                ) from None
        if not path.exists():
            self.advice.append(
                f"With a {CONFIG_FILE}, a spec outside wxo/tools/openapi/ is a tool only if it is listed there."
            )
        return (text if before else text.lstrip()).replace("\n", "\r\n" if "\r\n" in before else "\n")


class _Indented(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


# Scenarios read `1e+3` as JSON does. YAML 1.1 takes it for text, and would leave such text out of quotes.
_Indented.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"-?[0-9.]+[eE][-+]?[0-9]+$"), "-0123456789")


def as_yaml(document: Mapping[str, Any]) -> str:
    # Through JSON, so that what is shared is not written as an alias.
    return yaml.dump(json.loads(json.dumps(document)), Dumper=_Indented, sort_keys=False, width=120, allow_unicode=True)


def checked_name(name: str, *, hyphens: bool = False) -> str:
    if not re.fullmatch(rf"[A-Za-z][A-Za-z0-9_{'-' * hyphens}]{{0,63}}", name):
        allowed = "digits, `_` and `-`" if hyphens else "digits and `_`"
        raise UsageError(f"{name!r} cannot be a name. Start with a letter, and use up to 64 ASCII letters, {allowed}.")
    return name
