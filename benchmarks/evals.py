"""One run of `wxokit eval` over 1,000 scripted scenarios, and one that is interrupted. It reads Linux's /proc."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

SCENARIOS = 1_000
BLOCK = SCENARIOS // 10
CALL_TARGET, TIME_TARGET, MEMORY_TARGET = 0.1, 1.25, 1.05
WXOKIT = [sys.executable, "-m", "wxokit"]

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
    environment = {name: value for name, value in os.environ.items() if not name.startswith("WXO")}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([*WXOKIT, "eval"], cwd=folder, env=environment | {"TMPDIR": str(folder)}, **options)


def cold_call(folder, url):
    variables = {"WXO_SECURITY_SCHEMA_directory": "key_value_creds", "WXO_CONNECTION_directory_url": url}
    began = time.perf_counter()
    environment = os.environ | variables | {"WXOKIT_TRACE": "off"}
    subprocess.run([sys.executable, "-B", "-c", COLD], cwd=folder / "dist/directory_tools", env=environment, check=True)
    return time.perf_counter() - began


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


def main():
    print(f"\n{SCENARIOS:,} scripted scenarios, each an agent's turn with one Python tool call to a mock")
    if sys.platform != "linux":
        print("  not measured: this needs Linux")
        return False
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "evals").mkdir()
        for path, text in FILES.items():
            (folder / path).write_text(text, encoding="utf-8")
        subprocess.run([*WXOKIT, "build"], cwd=folder, check=True, capture_output=True)
        blocks = measure(folder)
        before, left = left_after_ctrl_c(folder)
    each, cold, memory = zip(*blocks, strict=True)
    # Ratios are taken within each tenth, since a shared machine's speed drifts.
    ratios = [ours / theirs for ours, theirs, _ in blocks]
    call, growth = statistics.median(ratios), statistics.median(ratios[-3:]) / statistics.median(ratios[:3])
    times = f"{statistics.median(each) * 1e3:.0f} ms, a new interpreter's call {statistics.median(cold) * 1e3:.0f} ms"
    print(f"  a scenario {times}: {call:.3f}x (target: at most {CALL_TARGET}x)")
    print(f"  time of the last scenarios over the first: {growth:.2f}x (target: at most {TIME_TARGET}x)")
    print(f"  memory of all processes: {memory[0]:.0f} MB, then {memory[-1]:.0f} MB (target: at most {MEMORY_TARGET}x)")
    print(f"  processes left after Ctrl-C: {left} of {before} (target: none)")
    return call > CALL_TARGET or growth > TIME_TARGET or memory[-1] > MEMORY_TARGET * memory[0] or left > 0


if __name__ == "__main__":
    sys.exit(main())
