"""The tables as they are now. A change here needs a migration, and a new `rows.FORMAT`."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, MetaData, Table, Text, text

# Ordered by bytes in both databases, whatever the server's language.
_KEY = Text().with_variant(Text(collation="C"), "postgresql")

# Spelled out, since a query gets a partial index only if it repeats the index's own words.
IS_ERROR = "status IN ('failed', 'refused')"
HAS_ENDED = "status IN ('completed', 'failed', 'refused')"

metadata = MetaData()

#: `body` is the whole event. The other columns repeat what is searched for.
events = Table(
    "wxokit_events",
    metadata,
    Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("id", _KEY, nullable=False),
    Column("ts", _KEY, nullable=False),
    Column("trace_id", _KEY, nullable=False),
    Column("span_id", _KEY, nullable=False),
    Column("case_id", Text),
    Column("tool", Text),
    Column("kind", Text, nullable=False),
    Column("status", Text),
    Column("duration_ms", Double),
    Column("repaired", Text),
    Column("body", Text, nullable=False),
    Index("wxokit_events_id", "id", unique=True),
    Index("wxokit_events_case", "case_id", "ts"),
    Index("wxokit_events_trace", "trace_id", "span_id"),
    Index("wxokit_events_tool", "tool", "ts"),
    Index("wxokit_events_time", "ts"),
    Index("wxokit_events_errors", "ts", sqlite_where=text(IS_ERROR), postgresql_where=text(IS_ERROR)),
    # All that `figures` reads, in the order in which it groups. PostgreSQL could not hold a long `repaired` here.
    Index(
        "wxokit_events_figures", "kind", "tool", "status", "repaired", "ts", "duration_ms", sqlite_where=text(HAS_ENDED)
    ).ddl_if(dialect="sqlite"),
)
#: For a query that has a better index than that of time, which the database would take.
UNINDEXED_TIME = events.c.ts.concat("")

#: How far each `.jsonl` file has been read in, so that what was pruned does not come back.
imports = Table(
    "wxokit_imports",
    metadata,
    Column("file", Text, primary_key=True),
    Column("position", BigInteger, nullable=False),
)
