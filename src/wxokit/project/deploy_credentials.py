"""The credentials that `deploy` sends: the `draft` and `live` ones, and never those for local runs."""

import os
import re
from collections.abc import Collection

from wxokit.runtime.connections import sanitize

from .config import Project
from .connections import file_credentials

ENVIRONMENTS = ("draft", "live")
_VARIABLE = re.compile(r"WXOKIT_(DRAFT|LIVE)_(\w+?_?)__(.+)")


def misspelt_variables() -> list[str]:
    prefixes = tuple(f"WXOKIT_{each.upper()}_" for each in ENVIRONMENTS)
    return sorted(name for name in os.environ if name.startswith(prefixes) and not _VARIABLE.fullmatch(name))


def variable(app_id: str, environment: str, key: str) -> str:
    return f"WXOKIT_{environment.upper()}_{sanitize(app_id).upper()}__{key}"


class Credentials:
    """Entries from the secrets file, and over them from the environment. An empty variable counts as not set."""

    def __init__(self, project: Project) -> None:
        self._files = {environment: file_credentials(project, environment) for environment in ENVIRONMENTS}
        self._variables = [
            (match[1].lower(), match[2].upper(), match[3], value)
            for name, value in os.environ.items()
            if value and (match := _VARIABLE.fullmatch(name))
        ]

    def entries(self, app_id: str, environment: str) -> dict[str, str]:
        owner = environment, sanitize(app_id).upper()
        given = {key: value for *place, key, value in self._variables if tuple(place) == owner}
        replaced = {key.lower() for key in given}
        saved = self._files[environment].get(app_id, {})
        return {key: value for key, value in saved.items() if key.lower() not in replaced} | given

    def values(self) -> set[str]:
        saved = {value for file in self._files.values() for table in file.values() for value in table.values()}
        return saved | {value for *_, value in self._variables}

    def strays(self, app_ids: Collection[str]) -> list[str]:
        """The tables and variables that name none of these connections."""
        tables = [f"[{app}.{each}]" for each, file in self._files.items() for app in file if app not in app_ids]
        known = {sanitize(app_id).upper() for app_id in app_ids}
        return tables + sorted({variable(app, each, "*") for each, app, *_ in self._variables if app not in known})
