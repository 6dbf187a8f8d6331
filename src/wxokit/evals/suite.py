"""Runs many scenarios, and keeps the score."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from wxokit.project.documents import shown
from wxokit.project.scenario_parts import Json
from wxokit.sandbox.conversation import Model

from .bench import Bench
from .runner import Run, run_scenario


def run_suite(
    paths: Sequence[Path],
    bench: Bench,
    model: Model | None,
    progress: Callable[[str], None],
    *,
    repeat: int = 1,
    mangles: bool = False,
) -> Iterator[Run]:
    """Each round has new mocks. A run is kept only if it is to be mangled, so memory does not grow with the suite."""
    yield from (Run("build", chosen_by="", problems=[error]) for error in bench.report.errors)
    kept = []
    for number in range(1, repeat + 1):
        if number > 1:
            bench.reset()
            bench.warm(paths)
        for place, path in enumerate(paths, (number - 1) * len(paths) + 1):
            progress(f"[{place}/{len(paths) * repeat}] {shown(path)}")
            run = run_scenario(path, bench, model)
            run.variant = f"run {number}" if repeat > 1 else ""
            kept += [run] if mangles and number == 1 else []
            yield run
    if mangles:
        from .mangling import mangle

        yield from mangle(kept, bench, progress)


class Score:
    """A tool is covered once a call of it has completed in a run that passed. With no `tools`, that is not told."""

    def __init__(self, tools: Iterable[str] = ()) -> None:
        self.passed = self.failed = 0
        self.seconds = 0.0
        self.choosers = Counter[str]()
        self._completed = dict.fromkeys(tools, 0)
        self._rates: dict[str, tuple[int, int]] = {}

    def add(self, run: Run) -> None:
        has_passed = not run.problems
        self.passed += has_passed
        self.failed += not has_passed
        self.seconds += run.seconds
        self.choosers.update([run.chosen_by] if run.chosen_by else [])
        for call in run.log if has_passed else ():
            if call.entry.name in self._completed:
                self._completed[call.entry.name] += call.outcome.failure is None
        if run.variant.startswith("run "):
            passed, runs = self._rates.get(run.name, (0, 0))
            self._rates[run.name] = passed + has_passed, runs + 1

    @property
    def uncovered(self) -> list[str]:
        return [tool for tool, count in self._completed.items() if not count]

    def lines(self) -> Iterator[str]:
        for name, (passed, runs) in self._rates.items():
            yield f"{passed}/{runs} ({passed / runs:4.0%})  {name}"
        tools, rest = len(self._completed), f" Not covered: {', '.join(self.uncovered)}." * bool(self.uncovered)
        if tools:
            yield f"Coverage: {tools - len(self.uncovered)} of {tools} tools.{rest}"
        yield "Calls chosen by: " + ", ".join(f"{who} in {count}" for who, count in self.choosers.items()) + "."
        yield f"{self.passed} passed, {self.failed} failed"

    def as_json(self) -> Json:
        return {
            "passed": self.passed,
            "failed": self.failed,
            "chosen_by": dict(self.choosers),
            "pass_rates": {name: {"passed": passed, "runs": runs} for name, (passed, runs) in self._rates.items()},
            "coverage": {"calls": self._completed, "uncovered": self.uncovered} if self._completed else None,
        }
