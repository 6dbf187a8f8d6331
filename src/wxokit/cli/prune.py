import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from wxokit.project.config import find_project
from wxokit.project.history import open_history

from .console import progress, result

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


@click.command("prune")
@click.option("--older-than", "age", metavar="AGE", required=True, help="Hours, days or weeks: 12h, 90d or 4w.")
@click.option("--dry-run", is_flag=True, help="Count the events, and delete none.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def command(age: str, dry_run: bool, yes: bool) -> None:
    """Delete the cases and calls that have had no event for AGE, from the project's database or WXOKIT_TRACE.

    A case goes whole or stays whole.
    """
    if not (match := re.fullmatch(r"([0-9]{1,4})([hdw])", age)):
        raise click.UsageError(f"{age!r} is not an age. Write up to four digits and h, d or w, such as 90d.")
    before = datetime.now(UTC) - timedelta(**{_UNITS[match[2]]: int(match[1])})
    with open_history(find_project(Path()), progress) as store:
        what = f"from before {before:%Y-%m-%d %H:%M} UTC in {store.name}"
        if dry_run:
            result(f"Would delete {store.count_old(before):,} events {what}.")
            return
        if not yes and (count := store.count_old(before)):
            click.confirm(f"Delete {count:,} events {what}?", abort=True, err=True)
        result(f"Deleted {store.prune(before):,} events {what}.")
