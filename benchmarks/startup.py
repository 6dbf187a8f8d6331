"""`wxokit --help` beside `orchestrate --help`, and each command's whole process on the example project."""

import itertools
import statistics
import sys
import time
from pathlib import Path

from harness import ROOT, Table, duration, main, medians, ratio, run, serving

sys.path.insert(0, str(ROOT / "tests" / "deploy"))

from fake_tenant import Server

TARGET, HELP_ROUNDS, ROUNDS = 0.2, 11, 3
WXOKIT, ORCHESTRATE = (Path(sys.executable).with_name(name) for name in ("wxokit", "orchestrate"))
#: In an order in which each finds what it needs. N differs for each run. Those that add files come last.
COMMANDS = [
    "lint",
    "schemas ../schemas",
    "openapi app.main:app --server https://cases.example.com",
    "build",
    "show reset_password",
    "call reset_password username=jperez notify=false",
    "eval",
    "check",
    "chat helpdesk",
    "trace",
    "prune --older-than 90d --yes",
    "ui --port 0",
    "gateway --port 0",
    "deploy --plan",
    "add python toolN",
    "new ../projectN",
]
SECRETS = """
ad_demo.draft.BASE_URL = "https://directory.example.com"
cases.draft.api_key = "a-key-for-the-benchmark"
crm.draft.token = "a-token-for-the-benchmark"
"""


def helping():
    rounds = [[run([program, "--help"]) for program in (WXOKIT, ORCHESTRATE)] for _ in range(HELP_ROUNDS + 1)][1:]
    table = Table("Start-up", "`wxokit --help`", "`orchestrate --help`", "Ratio", "Target")
    share = ratio(rounds, 0, 1)
    table.row(*map(duration, medians(rounds)), f"{share:.3f}x", f"at most {TARGET}x", met=share <= TARGET)
    return table.met


def commands(folder):
    project, numbers = folder / "example", itertools.count()
    run([WXOKIT, "new", project])
    (project / "wxokit.secrets.toml").write_text(SECRETS)

    def once(line, variables):
        words = [WXOKIT, *line.replace("N", str(next(numbers))).split()]
        if "--port" not in words:
            # A plan that differs from the tenant exits 3.
            return run(words, project, variables, codes=(3,) if "--plan" in words else (0,))
        began = time.perf_counter()
        with serving(words, project, {"WXOKIT_GATEWAY_TOKEN": "a-token-for-the-benchmark"}):
            return time.perf_counter() - began

    table = Table("Commands", "Command", "First run", "Later runs")
    with Server(folder) as tenant:
        for line in COMMANDS:
            first, *later = (once(line, tenant.variables) for _ in range(ROUNDS + 1))
            table.row(f"`{line.split()[0]}`", duration(first), duration(statistics.median(later)))


def benchmark(folder):
    met = helping()
    commands(folder)
    return met


if __name__ == "__main__":
    main(benchmark)
