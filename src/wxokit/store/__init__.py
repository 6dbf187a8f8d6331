"""Keeps events in SQLite or PostgreSQL, and reads them back.

SQLAlchemy takes a quarter of a second to import, so it is loaded only when a store is opened.
"""

from typing import TYPE_CHECKING

from .batching import flush
from .urls import StoreError, is_database, normalise_url

if TYPE_CHECKING:
    from .database import Store

__all__ = ["StoreError", "flush", "is_database", "normalise_url", "open_store"]


def open_store(url: str) -> "Store":
    """The store at a database URL. Its tables are made, or brought up to date, when it is first used."""
    from .database import Store

    return Store(url)
