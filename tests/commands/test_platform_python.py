"""What is built here runs on the platform's Python, which has the ADK and no wxokit."""

import json
import subprocess
import sys
from pathlib import Path

from wxokit.lint.python.novelties import NOVELTIES

PYTHON = Path(__file__).parents[2] / ".venv/platform/bin/python"
TOOL = '''
from wxokit import observable_tool, step, write_audit

@step
def first[T](items: list[T]) -> T:
    return items[0]

@observable_tool
def pick(numbers: list[int], password: str) -> int:
    """Pick the first number."""
    write_audit(None, "picked", {"count": len(numbers)})
    return first(numbers)
'''
CALL = """
import sys, picking
print(sys.version_info[:2], repr(picking.pick(numbers='["7", 8]', password="hunter2-hunter2").content))
"""


def test_a_built_tool_repairs_and_traces_there(program, root, write, wxokit, events):
    python = program(str(PYTHON))
    write({"picking.py": TOOL})
    wxokit("build")
    done = subprocess.run([python, "-c", CALL], cwd=root / "dist/picking", capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("(3, 12) 7\n", "")
    traced = json.dumps(events())
    assert ("quoted-scalar" in traced, "picked" in traced, "hunter2" in traced) == (True, True, False)


FOUND = """
import contextlib, pkgutil, sys
for name in sys.argv[1:]:
    with contextlib.suppress(AttributeError, ImportError):
        print(pkgutil.resolve_name(name) and name)
"""


def test_what_lint_calls_newer_is_missing_there_and_is_in_the_newest_python(program):
    def found(python):
        return set(subprocess.check_output([python, "-c", FOUND, *NOVELTIES], text=True).split())

    assert found(program(str(PYTHON))) == set()
    assert sys.version_info < (3, 14) or found(sys.executable) == NOVELTIES
