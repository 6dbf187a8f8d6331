"""Reports for programs. Runs wait in a temporary file, since the totals come first and a suite may be large."""

import json
import shutil
import tempfile
from typing import IO
from xml.etree.ElementTree import Element, SubElement, tostring

from wxokit.timeline.text import printable

from .runner import Run
from .suite import Score


class Report:
    """It is ASCII, so no terminal's or file's encoding can harm it."""

    def __init__(self) -> None:
        self._body = tempfile.TemporaryFile("w+", encoding="ascii")  # noqa: SIM115
        self._is_empty = True

    def close(self) -> None:
        self._body.close()

    def add(self, run: Run) -> None:
        self._body.write(self._entry(run))
        self._is_empty = False

    def write(self, score: Score, file: IO[str]) -> None:
        head, tail = self._frame(score)
        self._body.seek(0)
        file.write(head)
        shutil.copyfileobj(self._body, file)
        file.write(tail)

    def _entry(self, run: Run) -> str:
        raise NotImplementedError

    def _frame(self, score: Score) -> tuple[str, str]:
        raise NotImplementedError


class JsonReport(Report):
    def _entry(self, run: Run) -> str:
        entry: dict[str, object] = {"scenario": run.name, "variant": run.variant or None, "passed": not run.problems}
        names = ("chosen_by", "problems", "diff", "notes", "calls", "answers", "trace_id")
        entry |= {name: getattr(run, name) for name in names} | {"seconds": round(run.seconds, 3)}
        return f"{'' if self._is_empty else ','}\n{json.dumps(entry)}"

    def _frame(self, score: Score) -> tuple[str, str]:
        return json.dumps(score.as_json()).removesuffix("}") + ', "runs": [', "\n]}\n"


class JunitReport(Report):
    def _entry(self, run: Run) -> str:
        # XML cannot hold most control characters, even escaped.
        name = printable(f"{run.name} [{run.variant}]" if run.variant else run.name)
        case = Element("testcase", name=name, classname=printable(run.chosen_by), time=f"{run.seconds:.3f}")
        properties = SubElement(case, "properties")
        for key, value in (("chosen_by", run.chosen_by), ("trace_id", run.trace_id or "")):
            SubElement(properties, "property", name=key, value=printable(value))
        if run.problems:
            failure = SubElement(case, "failure", message=printable(run.problems[0].partition("\n")[0]))
            failure.text = printable("\n".join(run.explanation()))
        if run.notes:
            SubElement(case, "system-out").text = printable("\n".join(run.notes))
        return tostring(case, encoding="unicode").encode("ascii", "xmlcharrefreplace").decode() + "\n"

    def _frame(self, score: Score) -> tuple[str, str]:
        totals = (
            f'tests="{score.passed + score.failed}" failures="{score.failed}" errors="0" time="{score.seconds:.3f}"'
        )
        head = f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites {totals}>\n<testsuite name="wxokit" {totals}>\n'
        return head, "</testsuite>\n</testsuites>\n"
