"""One run of `wxokit eval` over 1,000 scripted scenarios, and one that is interrupted. It reads Linux's /proc."""

import os
import signal
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from harness import WXOKIT, Table, duration, main, medians, ratio, run, write_files

SCENARIOS = 1_000
BLOCK = SCENARIOS // 10
CALL_TARGET, TIME_TARGET, MEMORY_TARGET = 0.1, 1.25, 1.05

TOOL = '''
from wxokit import observable_tool, service

@observable_tool(connections=["directory"])
def reset(username: str, notify: bool = True) -> dict:
    """Reset a password."""
    return service("directory").post("/users/{name}/reset", path={"name": username}, json={"notify": notify})
'''
MOCK = """
from fastapi import FastAPI
app = FastAPI()

@app.post("/users/{name}/reset")
async def reset(name: str):
    return {"username": name, "temp_password": "Xk29-vT4qLm8"}
"""
SCENARIO = """
agent: desk
turns:
  - user: Reset the password of user-N.
    calls: [{tool: reset, args: {username: user-N, notify: "false"}, expect: {result: {username: user-N}}}]
"""
FILES = {
    "directory_tools.py": TOOL,
    "mock.py": MOCK,
    "desk.yaml": "spec_version: v1\nkind: native\nname: desk\ndescription: Resets passwords.\ntools: [reset]",
    "wxokit.toml": '[mocks.directory]\napp = "mock:app"\nconnection = "directory"',
    **{f"evals/{number:04}.yaml": SCENARIO.replace("-N", f"-{number}") for number in range(SCENARIOS)},
}
COLD = "import directory_tools; assert directory_tools.reset(username='a', notify='false').content['username'] == 'a'"


def processes(folder):
    """Those at work in the project, and its temporary folders: the command, the worker, a tool, the mock."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found += [process] * (process / "cwd").readlink().is_relative_to(folder)
    return found


def megabytes(lasting):
    return sum(int((each / "statm").read_text().split()[1]) for each in lasting) * os.sysconf("SC_PAGE_SIZE") / 1e6


def start(folder):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([*WXOKIT, "eval"], cwd=folder, env=os.environ | {"TMPDIR": str(folder)}, **options)


def cold_call(folder, url):
    variables = {"WXO_SECURITY_SCHEMA_directory": "key_value_creds", "WXO_CONNECTION_directory_url": url}
    return run([sys.executable, "-B", "-c", COLD], folder / "dist/directory_tools", variables | {"WXOKIT_TRACE": "off"})


def measure(folder):
    """For each tenth of the run: a scenario's median time, a new interpreter's time just after, and the memory."""
    blocks, moments, lasting = [], [], None
    with start(folder) as command:
        for line in command.stdout:
            if line.startswith("mock "):
                url = line.split()[-1]
            if line.startswith("ok "):
                moments.append(time.perf_counter())
            if len(moments) == BLOCK - 1 and line.startswith("ok "):
                # Paused, so that the interpreter has the machine to itself. A tool in progress ends meanwhile.
                command.send_signal(signal.SIGSTOP)
                cold = statistics.median(cold_call(folder, url) for _ in range(3))
                lasting = lasting or processes(folder)
                each = statistics.median(later - earlier for earlier, later in pairwise(moments))
                blocks.append((each, cold, megabytes(lasting)))
                moments = []
                command.send_signal(signal.SIGCONT)
    assert (command.returncode, line) == (0, f"{SCENARIOS} passed, 0 failed\n"), line
    return blocks


def left_after_ctrl_c(folder):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on SIG_IGN
    with start(folder) as command:
        next(line for line in command.stdout if line.startswith("ok "))
        before = len(processes(folder))
        command.send_signal(signal.SIGINT)
        command.communicate()
    return before, len(processes(folder))


def benchmark(scratch):
    if sys.platform != "linux":
        print("\nScenarios are measured only on Linux.")
        return True
    folder = write_files(scratch / "project", FILES)
    run([*WXOKIT, "build"], folder)
    blocks = measure(folder)
    before, left = left_after_ctrl_c(folder)
    (each, cold, _), first, last = medians(blocks), blocks[0][2], blocks[-1][2]
    call, growth = ratio(blocks, 0, 1), ratio(blocks[-3:], 0, 1) / ratio(blocks[:3], 0, 1)
    table = Table("Scenarios", "Measure", "Figure", "Target")
    for label, figure, value, target in (
        (
            "a scenario, against a new interpreter",
            f"{duration(each)} against {duration(cold)}: {call:.3f}x",
            call,
            CALL_TARGET,
        ),
        ("time of the last 300 over the first 300", f"{growth:.2f}x", growth, TIME_TARGET),
        (
            "memory of all processes, after 100 and after 1,000",
            f"{first:.0f} MB and {last:.0f} MB",
            last / first,
            MEMORY_TARGET,
        ),
    ):
        table.row(label, figure, f"at most {target}x", met=value <= target)
    table.row("processes left after Ctrl-C", f"{left} of {before}", "0", met=not left)
    return table.met


if __name__ == "__main__":
    main(benchmark)
