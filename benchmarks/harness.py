"""What the benchmarks share: scratch folders, processes, timing, and the tables that docs/performance.md holds."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WXOKIT = [sys.executable, "-m", "wxokit"]
PEER = "fastmcp==4.2.12"


def main(benchmark):
    """Give a benchmark a scratch folder, and exit 1 unless it says that its targets were met.

    Nothing that it starts sees the user's settings, proxies or IBM login.
    """
    for name in [name for name in os.environ if name.upper().startswith("WXO") or name.upper().endswith("_PROXY")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        os.environ.update(HOME=name, USERPROFILE=name, FASTMCP_CHECK_FOR_UPDATES="off", PYTHONDONTWRITEBYTECODE="")
        sys.exit(0 if benchmark(Path(name).resolve()) else 1)


def peer_python():
    """FastMCP has an environment of its own, since what it installs slows pydantic's import.

    Call this before `main`, which hides pip's settings too.
    """
    home = ROOT / ".venv" / "peer"
    python = home / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (home / PEER).exists():
        venv.create(home, with_pip=True, clear=True, symlinks=os.name != "nt")
        subprocess.run([python, "-m", "pip", "install", "--quiet", PEER], check=True)
        (home / PEER).touch()
    return python


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def seconds(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began


def run(command, folder=None, variables=None, codes=(0,)):
    """How many seconds a whole process takes. One that fails ends the benchmark."""
    options = {"cwd": folder, "env": os.environ | (variables or {}), "encoding": "utf-8", "errors": "replace"}
    began = time.perf_counter()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, **options)
    if done.returncode not in codes or "Traceback" in done.stderr:
        sys.exit(f"{done.stdout}{done.stderr}Exit code {done.returncode}.")
    return time.perf_counter() - began


@contextmanager
def serving(command, folder=None, variables=None):
    """A server, and the first line that it prints."""
    options = {"cwd": folder, "env": os.environ | (variables or {}), "text": True}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, **options) as process,
    ):
        try:
            if not (line := process.stdout.readline().strip()):
                log.seek(0)
                sys.exit(f"{log.read()}The server did not start.")
            yield process, line
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
            process.kill()


def medians(rounds):
    """Of each column."""
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def ratio(rounds, over, under):
    """Of two columns. It is taken within each round, since a shared machine's speed drifts by the second."""
    return statistics.median(each[over] / each[under] for each in rounds)


def duration(taken):
    """Three digits of a time in seconds."""
    scale, unit = (1, "s") if taken >= 1 else (1e3, "ms") if taken >= 1e-3 else (1e6, "µs")
    taken *= scale
    return f"{taken:.{0 if taken >= 100 else 1 if taken >= 10 else 2}f} {unit}"


class Table:
    """Prints Markdown, a row at a time. `met` is false once a row has missed its target."""

    def __init__(self, title, *columns):
        self.met = True
        print(f"\n## {title}\n")
        self.row(*columns)
        print("|" + "---|" * len(columns), flush=True)

    def row(self, *cells, met=True):
        self.met &= met
        print(f"| {' | '.join(cells)} |{'' if met else ' MISSED'}", flush=True)
