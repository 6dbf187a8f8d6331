"""Alembic runs this. The version has a table of its own, since the database may hold an app's migrations too."""

from alembic import context

from wxokit.store.rows import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
