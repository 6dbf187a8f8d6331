"""Meta-tools' runs for the timeline. It needs only their database: a backend acts on a decision when one is up."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count, islice
from typing import TYPE_CHECKING

from wxokit.store import StoreError
from wxokit.store.database import Store
from wxokit.store.engines import Database
from wxokit.timeline.runs import Run, RunState, RunStateError

from .liveness import has_been_used
from .outcomes import RunError

if TYPE_CHECKING:
    from .ledger import Ledger, Record

_PAGE = 200


class StoredRuns:
    def __init__(self, database_url: str) -> None:
        self._database = Database(database_url)
        self._opened: Ledger | None = None
        self._lock = threading.Lock()

    def find(self, state: RunState, *, case_id: str | None = None, limit: int = 50, offset: int = 0) -> Sequence[Run]:
        with self._ledger() as ledger:
            found = _stopped(ledger, state, case_id) if ledger else ()
            return [_shown(each, state) for each in islice(found, offset, offset + limit)]

    def decide(
        self, run_id: str, *, approved: bool, approver: str, comment: str | None = None, approval_id: str | None = None
    ) -> None:
        with self._run(run_id) as (ledger, record):
            ledger.decide(record, approval_id, approved=approved, by=approver, note=comment or "")

    def resume(self, run_id: str, *, by: str) -> None:
        with self._run(run_id) as (ledger, record):
            if not ledger.resume(record, by=by):
                raise RunStateError(f"The run {record.key} has not failed, or has been resumed already.")

    def prune(self, store: Store, before: datetime, *, dry_run: bool) -> tuple[int, set[str]]:
        """Forget the runs that ended before then, in cases with no event since and no run that goes on.

        Gives how many, and the traces that must stay for the sake of the other runs.
        """
        in_use: set[str] = set()
        old: dict[str, tuple[float, set[str]]] = {}
        with self._ledger() as ledger:
            if not ledger:
                return 0, in_use
            ids, own = ledger.everything()
            for page in _pages(ledger, ids):
                of_case = store.traces_of({run.origin["case_id"] or "" for run in page})
                recent = store.traces_since(before, {run.origin["trace_id"] for run in page}.union(*of_case.values()))
                for run in page:
                    traces = {run.origin["trace_id"], *of_case[run.origin["case_id"] or ""]}
                    if run.status in ("running", "waiting") or run.since >= before.timestamp():
                        in_use.update(traces)
                    elif recent.isdisjoint(traces):
                        old[run.id] = run.since, traces
            going = [run_id for run_id, (_, traces) in old.items() if in_use.isdisjoint(traces)]
            if dry_run:
                return len(going), in_use
            count = 0
            # Read again, since one may have been resumed meanwhile.
            for page in _pages(ledger, going):
                ended = [run for run in page if run.status != "running" and run.since == old[run.id][0]]
                ledger.delete([each for run in ended for each in (run.id, *own.get(run.origin["nonce"], ()))])
                count += len(ended)
            return count, in_use

    def close(self) -> None:
        if self._opened:
            self._opened.client.destroy()
        self._database.close()

    @contextmanager
    def _ledger(self) -> Iterator["Ledger | None"]:
        """None until a backend with meta-tools has used the database, which reading must not change."""
        with self._lock:
            if self._opened is None and has_been_used(self._database):
                from .ledger import Ledger

                self._opened = Ledger(self._database.url)
        try:
            yield self._opened
        except RunError as error:
            raise (StoreError if error.status_code == 503 else RunStateError)(str(error)) from None

    @contextmanager
    def _run(self, run_id: str) -> Iterator[tuple["Ledger", "Record"]]:
        with self._ledger() as ledger:
            if not (ledger and run_id.isprintable() and (found := ledger.read([run_id]))):
                raise RunStateError("There is no such run.")
            yield ledger, found[0]


def open_runs(database_url: str) -> StoredRuns:
    """The runs in a database, which need have none yet. Nothing is connected to until it is needed."""
    return StoredRuns(database_url)


def _pages(ledger: "Ledger", ids: list[str]) -> Iterator[list["Record"]]:
    return (ledger.read(ids[start : start + _PAGE]) for start in range(0, len(ids), _PAGE))


def _stopped(ledger: "Ledger", state: RunState, case_id: str | None) -> Iterator["Record"]:
    seen: set[str] = set()
    for offset in count(0, _PAGE):
        ids = ledger.stopped(state, case_id, limit=_PAGE, offset=offset)
        yield from (each for each in ledger.read([*dict.fromkeys(ids)]) if each.status == state and each.id not in seen)
        seen.update(ids)
        if len(ids) < _PAGE:
            return


def _shown(record: "Record", state: RunState) -> Run:
    stop, is_waiting = record.stop, state == "waiting"
    return Run(
        id=record.id,
        tool=record.tool,
        state=state,
        since=datetime.fromtimestamp(record.since, UTC),
        message=stop["question"] if is_waiting else f"{stop['type']}: {stop['message']}",
        step="approval" if is_waiting else stop["step"],
        approval_id=stop["id"] if is_waiting else None,
        case_id=record.origin["case_id"],
        trace_id=record.origin["trace_id"],
        details=stop.get("details"),
        expires=datetime.fromtimestamp(stop["expires"], UTC) if is_waiting else None,
    )
