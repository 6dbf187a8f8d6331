"""Indexes for the list of errors, and for each tool's figures."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    is_error = sa.text("status IN ('failed', 'refused')")
    op.create_index("wxokit_events_errors", "wxokit_events", ["ts"], sqlite_where=is_error, postgresql_where=is_error)
    if op.get_bind().dialect.name == "sqlite":
        op.create_index(
            "wxokit_events_figures",
            "wxokit_events",
            ["kind", "tool", "status", "repaired", "ts", "duration_ms"],
            sqlite_where=sa.text("status IN ('completed', 'failed', 'refused')"),
        )
