"""Runs the benchmarks, or those named, and exits 1 if one misses its target. docs/performance.md has the method."""

import platform
import subprocess
import sys
from pathlib import Path

BENCHMARKS = "call cold_start scaling convert deploy backend lint store steps gateway evals".split()

if __name__ == "__main__":
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}", flush=True)
    # Each in a process of its own, so that what one imports does not weigh on the next.
    codes = [
        subprocess.call([sys.executable, Path(__file__).with_name(f"{name}.py")]) for name in sys.argv[1:] or BENCHMARKS
    ]
    sys.exit(max(codes))
