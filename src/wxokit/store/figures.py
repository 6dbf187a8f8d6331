"""Each tool's calls, errors, times and repairs over a period."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from pydantic_core import from_json
from sqlalchemy import BigInteger, Text, func, select, text

from .database import Store
from .queries import LONGEST_QUERY
from .tables import HAS_ENDED, UNINDEXED_TIME, events


@dataclass
class ToolFigures:
    """Over the calls that have ended. `repairs` counts calls by argument and rule."""

    name: str
    kind: str
    calls: int = 0
    failed: int = 0
    refused: int = 0
    p50: float | None = None
    p95: float | None = None
    repaired: int = 0
    repairs: Counter[tuple[str, str]] = field(default_factory=Counter)


def tool_figures(store: Store, since: str) -> list[ToolFigures]:
    """Each tool and step, busiest first. Percentiles are by nearest rank, and leave out refusals, which never ran."""
    columns = events.c.kind, events.c.tool, events.c.status, events.c.repaired
    # One text of whole microseconds for each group is several times cheaper than rows, or than fractions.
    took = func.round(events.c.duration_ms * 1000).cast(BigInteger)
    query = select(*columns, func.count(), func.aggregate_strings(took.cast(Text), ",")).where(text(HAS_ENDED))
    # SQLite would take the index of time, visit the table for each event, and sort.
    recent = (UNINDEXED_TIME if store.path else events.c.ts) >= since
    with store.transaction(LONGEST_QUERY) as connection:
        rows = connection.execute(query.where(recent).group_by(*columns)).all()
    figures: dict[tuple[str, str], ToolFigures] = {}
    times: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for kind, name, status, repaired, count, listed in rows:
        tool = figures.setdefault(key := (name or "", kind), ToolFigures(*key))
        tool.calls += count
        tool.failed += count * (status == "failed")
        tool.refused += count * (status == "refused")
        if listed and status != "refused":
            times[key] += from_json(f"[{listed}]")
        if repaired:
            tool.repaired += count
            tool.repairs.update(dict.fromkeys(map(tuple, json.loads(repaired)), count))
    for key, timed in times.items():
        timed.sort()
        figures[key].p50, figures[key].p95 = (timed[(len(timed) * percent - 1) // 100] / 1e3 for percent in (50, 95))
    return sorted(figures.values(), key=lambda each: (-each.calls, each.name))
