"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "wxokit_events",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, key, nullable=False) for name in ("id", "ts", "trace_id", "span_id")),
        sa.Column("case_id", sa.Text),
        sa.Column("tool", sa.Text),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("status", sa.Text),
        sa.Column("duration_ms", sa.Double),
        sa.Column("repaired", sa.Text),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_index("wxokit_events_id", "wxokit_events", ["id"], unique=True)
    op.create_index("wxokit_events_case", "wxokit_events", ["case_id", "ts"])
    op.create_index("wxokit_events_trace", "wxokit_events", ["trace_id", "span_id"])
    op.create_index("wxokit_events_tool", "wxokit_events", ["tool", "ts"])
    op.create_index("wxokit_events_time", "wxokit_events", ["ts"])
    op.create_table(
        "wxokit_imports",
        sa.Column("file", sa.Text, primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False),
    )
