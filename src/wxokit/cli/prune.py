import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

import click

from wxokit.backend.runs import open_runs
from wxokit.backend.settings import database_setting
from wxokit.project.history import open_history

from .console import progress, result
from .place import project_with_events

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


@click.command("prune")
@click.option("--older-than", "age", metavar="AGE", required=True, help="Hours, days or weeks: 12h, 90d or 4w.")
@click.option("--keep-runs", is_flag=True, help="Delete only events, so that no meta-tool's key can run again.")
@click.option("--dry-run", is_flag=True, help="Count, and delete nothing.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
def command(age: str, keep_runs: bool, dry_run: bool, yes: bool) -> None:
    """Delete the cases and calls that have had no event for AGE, from the project's database or WXOKIT_TRACE.

    A case goes whole, with its meta-tools' runs, or stays whole. It stays while a run of it is at work or waiting.
    """
    if not (match := re.fullmatch(r"([0-9]{1,4})([hdw])", age)):
        raise click.UsageError(f"{age!r} is not an age. Write up to four digits and h, d or w, such as 90d.")
    before = datetime.now(UTC) - timedelta(**{_UNITS[match[2]]: int(match[1])})
    with (
        open_history(project_with_events(), progress) as store,
        closing(open_runs(database_setting(store.url))) as runs,
    ):

        def prune(*, dry_run: bool) -> tuple[int, int]:
            forgotten, in_use = runs.prune(store, before, dry_run=dry_run or keep_runs)
            return store.prune(before, keep=in_use, dry_run=dry_run), 0 if keep_runs else forgotten

        def said(events: int, forgotten: int) -> str:
            also = f" and {forgotten:,} runs" if forgotten else ""
            return f"{events:,} events{also} from before {before:%Y-%m-%d %H:%M} UTC in {store.name}"

        if dry_run:
            result(f"Would delete {said(*prune(dry_run=True))}.")
            return
        if not yes and any(counts := prune(dry_run=True)):
            warning = "The key of a deleted run can start a new one. " if counts[1] else ""
            click.confirm(f"{warning}Delete {said(*counts)}?", abort=True, err=True)
        result(f"Deleted {said(*prune(dry_run=False))}.")
