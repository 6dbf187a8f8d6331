"""The ways in which people name a database."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

_SQLITE = re.compile(r"(?i)sqlite(?:\+\w+)?:///([^?]+)").match
_POSTGRES = re.compile(r"(?is)postgres(?:ql)?(?:\+\w+)?://(.*)").match
_SUFFIXES = (".db", ".sqlite", ".sqlite3")


class StoreError(Exception):
    """A database cannot be used. The message says why, and holds no password."""


def is_database(setting: str) -> bool:
    """Whether it is meant as one. `normalise_url` says whether it is well written."""
    setting = setting.strip().lower()
    return bool(re.match(r"(sqlite|postgres(ql)?)(\+\w+)?:", setting)) or _is_file(setting)


def _is_file(setting: str) -> bool:
    return "://" not in setting and setting.lower().endswith(_SUFFIXES) and not setting.lower().startswith("sqlite:")


def normalise_url(setting: str) -> str:
    """A SQLAlchemy URL that means the same in any process: `sqlite:///ABSOLUTE` or `postgresql+psycopg://...`."""
    setting = setting.strip()
    if match := _POSTGRES(setting):
        return f"postgresql+psycopg://{match[1]}"
    path = unquote(match[1]) if (match := _SQLITE(setting)) else setting if _is_file(setting) else None
    if path is None or path == ":memory:" or "\0" in path:
        raise StoreError(
            "A database is named as sqlite:///PATH, as a path ending in .db, or as postgresql://USER:PASSWORD@HOST/NAME."
        )
    return "sqlite:///" + os.path.abspath(os.path.expanduser(path)).replace("%", "%25").replace("?", "%3F")


def sqlite_path(url: str) -> Path | None:
    """The file that a normalised URL names, if it names one."""
    match = _SQLITE(url)
    return Path(unquote(match[1])) if match else None
