"""The cost of a meta-tool's step, with its events going to the same database, against a bare DBOS step.

With no argument it uses SQLite. Give it the URL of an empty PostgreSQL database to use that.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from dbos import DBOS
from pydantic import BaseModel

from wxokit.backend import lifecycle, meta_tool, step
from wxokit.store import flush, open_store

TARGET, ROUNDS, STEPS = 2.0, 15, 200


class Company(BaseModel):
    id: int
    name: str
    tags: list[str]


def company(number):
    return {"id": number, "name": "Example Freight", "tags": ["a", "b"]}


@step
def get_company(number: int) -> Company:
    return Company(**company(number))


def timed(each):
    began = time.perf_counter()
    for number in range(STEPS):
        each(number)
    # Writing the events that are still queued is part of the cost.
    flush()
    return (time.perf_counter() - began) / STEPS


@meta_tool(wait=600)
def ours(case_id: str) -> float:
    return timed(get_company)


# It runs in the DBOS that the meta-tool starts, so the database, its settings and the serializer are the same.
bare_step = DBOS.step()(company)


@DBOS.workflow()
def bare():
    return timed(bare_step)


def main(database):
    os.environ["WXOKIT_TRACE"] = database
    rounds = [(ours(f"C-{number}").result, bare()) for number in range(ROUNDS + 1)][1:]
    own, plain = (statistics.median(each) for each in zip(*rounds, strict=True))
    ratio = statistics.median(one / other for one, other in rounds)
    with open_store(database) as store:
        assert sum(event["kind"] == "step" for event in store.case(f"C-{ROUNDS}")) == 2 * STEPS
        label = "SQLite" if store.path else "PostgreSQL"
    print(f"\nOne step, median of {ROUNDS} interleaved rounds of {STEPS} (target: at most {TARGET:g}x bare DBOS)")
    print(f"  {label:12} wxokit {own * 1e3:5.2f} ms   bare {plain * 1e3:5.2f} ms   {ratio:.2f}x")
    return ratio > TARGET


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        missed = main(sys.argv[1] if sys.argv[1:] else str(Path(folder, "wxokit.db")))
        lifecycle.stop()
    sys.exit(missed)
