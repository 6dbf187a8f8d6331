"""The cost of a meta-tool's step, with its events going to the same database, against a bare DBOS step.

With no argument it uses SQLite. Give it the URL of an empty PostgreSQL database to use that.
"""

import os
import sys
import time

from dbos import DBOS
from harness import Table, duration, main, medians, ratio, seconds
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


@meta_tool
def short(case_id: str) -> list[Company]:
    return [get_company(number) for number in range(5)]


# It runs in the DBOS that the meta-tool starts, so the database, its settings and the serializer are the same.
bare_step = DBOS.step()(company)


@DBOS.workflow()
def bare():
    return timed(bare_step)


def benchmark(folder):
    database = os.environ["WXOKIT_TRACE"] = sys.argv[1] if sys.argv[1:] else str(folder / "wxokit.db")
    rounds = [(ours(f"C-{number}").result, bare()) for number in range(ROUNDS + 1)][1:]
    with open_store(database) as store:
        assert sum(event["kind"] == "step" for event in store.case(f"C-{ROUNDS}")) == 2 * STEPS
    table, cost = Table("Steps", "Database", "wxokit", "Bare DBOS", "Ratio", "Target"), ratio(rounds, 0, 1)
    label = "SQLite" if store.path else "PostgreSQL"
    table.row(label, *map(duration, medians(rounds)), f"{cost:.2f}x", f"at most {TARGET:g}x", met=cost <= TARGET)
    calls = medians((seconds(short, f"S-{number}"), seconds(short.status, f"S-{number}")) for number in range(ROUNDS))
    Table("Runs", "A call that runs five steps", "Its status").row(*map(duration, calls))
    lifecycle.stop()
    return table.met


if __name__ == "__main__":
    main(benchmark)
