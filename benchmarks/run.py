"""Runs the benchmarks, or those named, and exits 1 if one misses its target. docs/performance.md has the method."""

import compileall
import os
import platform
import re
import subprocess
import sys
import time

from harness import ROOT

BENCHMARKS = "startup call cold_start scaling convert lint backend store steps gateway evals deploy".split()

if __name__ == "__main__":
    names = sys.argv[1:] or BENCHMARKS
    if unknown := [name for name in names if name not in BENCHMARKS]:
        sys.exit(f"There is no benchmark {unknown[0]}. Choose from {', '.join(BENCHMARKS)}.")
    # As an installation by pip does.
    compileall.compile_dir(ROOT / "src", rx=re.compile(r"scaffold.template"), quiet=1)
    print(
        f"Python {platform.python_version()} on {platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        flush=True,
    )
    began = time.monotonic()
    # Each in a process of its own, so that what one imports does not weigh on the next.
    missed = [name for name in names if subprocess.call([sys.executable, "-X", "utf8", ROOT / f"benchmarks/{name}.py"])]
    outcome = f"Missed a target, or failed: {', '.join(missed)}" if missed else "Every target in these tables was met"
    print(f"\n{outcome}. It took {(time.monotonic() - began) / 60:.1f} minutes.")
    sys.exit(bool(missed))
