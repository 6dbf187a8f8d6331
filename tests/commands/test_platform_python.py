"""What is built here runs on the platform's Python, which has the ADK and no wxokit."""

import json
import subprocess
from pathlib import Path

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
