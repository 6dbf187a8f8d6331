"""Applies a plan, a stage at a time, with each stage's steps in parallel."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import groupby

from wxokit.adk.refusals import AdkError
from wxokit.adk.transport import expecting_answers

from .parallel import WIDTH
from .steps import Plan, Step


def apply(plan: Plan, ended: Callable[[Step], None] = lambda _: None) -> bool:
    """Give each step its outcome, and say whether all were applied. After a failure, no further step begins."""
    if plan.problems:
        raise ValueError("a plan with problems cannot be applied")
    stopped = threading.Event()

    def run(step: Step) -> Step:
        if step.run and not stopped.is_set():
            step.outcome, step.error = "failed", "It was interrupted."
            try:
                with expecting_answers():
                    step.run()
                step.outcome, step.error = "applied", None
            except (AdkError, OSError) as error:
                step.error = str(error)
                stopped.set()
        return step

    for step in plan.writes:
        step.outcome = "not applied"
    pool = ThreadPoolExecutor(WIDTH)
    try:
        for _, stage in groupby(plan.writes, lambda step: step.stage):
            for future in as_completed([pool.submit(run, step) for step in stage]):
                if (step := future.result()).outcome != "not applied":
                    ended(step)
    finally:
        # After Ctrl-C, nothing waits for a release or an index.
        stopped.set()
        plan.interrupted.set()
        pool.shutdown(wait=False)
    return all(step.outcome == "applied" for step in plan.writes)
