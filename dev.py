"""Runs this repository's tasks, in a virtual environment that it sets up itself. It needs only Python.

python dev.py demo           scaffold the example into demo/, check it, and print a call's timeline
python dev.py test [ARG...]  run the tests; the arguments go to pytest
python dev.py lint           ruff, mypy and import-linter
python dev.py bench          the benchmarks
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
WITH_TOOLS = ".[dev]"


def run(program: str, *arguments: str, cwd: Path = ROOT) -> None:
    print(f"\n$ {program} {' '.join(arguments)}", flush=True)
    if code := subprocess.call([SCRIPTS / program, *arguments], cwd=cwd):
        sys.exit(code)


def set_up(target: str) -> None:
    """Install the package, unless this checkout has it already with the same dependencies."""
    inputs = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    stamp = VENV / f"installed-{hashlib.sha256(inputs + bytes(ROOT)).hexdigest()[:16]}"
    if not stamp.exists() or stamp.read_text() not in (target, WITH_TOOLS):
        if not shutil.which("pip", path=SCRIPTS):
            venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        run("python", "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", "--editable", target)
        stamp.write_text(target)


def demo() -> None:
    project = ROOT / "demo"
    if not project.exists():
        run("wxokit", "new", "demo")
    run("wxokit", "check", cwd=project)
    run("wxokit", "call", "reset_password", "username=jperez", "notify=false", cwd=project)


def test(*arguments: str) -> None:
    # The tests start hundreds of processes, and where bytecode is not written each would compile the package anew.
    run("python", "-m", "compileall", "-q", "-x", "template", "src")
    run("python", "-m", "pytest", "--quiet", "--numprocesses", "auto", *arguments)


def mypy(folder: Path, *arguments: str) -> bool:
    """Whether it passes. Several run at once, so each prints when it has ended."""
    done = subprocess.run([SCRIPTS / "mypy", *arguments], cwd=folder, stdout=subprocess.PIPE, text=True)
    print(f"\n$ mypy {' '.join(arguments)}\n{done.stdout}", end="", flush=True)
    return not done.returncode


def typed_on_linux() -> bool:
    options = "--platform=linux", "--python-version=3.12", f"--cache-dir={ROOT / '.mypy_cache/linux'}"
    # The example is a project of its own, with its own top-level names.
    return all([mypy(ROOT, *options), mypy(TEMPLATE, *options, "--strict", "--explicit-package-bases", ".")])


def typed_elsewhere() -> bool:
    # What macOS lacks Windows lacks too, so only the files that tell platforms apart can fail there alone.
    forked = [str(path.relative_to(ROOT)) for path in ROOT.glob("src/**/*.py") if b"sys.platform" in path.read_bytes()]
    alone = "--config-file=", "--follow-imports=skip", "--ignore-missing-imports", *forked
    return all(
        [
            mypy(ROOT, "--platform=win32", "--cache-dir=.mypy_cache/win32"),
            mypy(ROOT, "--platform=darwin", "--cache-dir=.mypy_cache/darwin", *alone),
        ]
    )


def lint() -> None:
    run("ruff", "check", ".")
    run("ruff", "format", "--check", ".")
    with ThreadPoolExecutor() as pool:
        checks = [pool.submit(typed_on_linux), pool.submit(typed_elsewhere)]
    if not all(check.result() for check in checks):
        sys.exit(1)
    run("lint-imports")


def bench(*arguments: str) -> None:
    run("python", "benchmarks/run.py", *arguments)


TEMPLATE = ROOT / "src" / "wxokit" / "scaffold" / "template"
TASKS = {"demo": demo, "test": test, "lint": lint, "bench": bench}

if __name__ == "__main__":
    if not (3, 12) <= sys.version_info < (3, 15):
        version = (ROOT / ".python-version").read_text(encoding="utf-8").strip()
        if not (python := shutil.which(f"python{version}")):
            sys.exit(
                f"wxokit needs Python 3.12 to 3.14, as IBM's ADK has no release for 3.15. This is "
                f"{sys.version.split()[0]}. Install {version}, and run this with it."
            )
        sys.exit(subprocess.call([python, __file__, *sys.argv[1:]], cwd=ROOT))
    task, *rest = sys.argv[1:] or [""]
    if task not in TASKS or (rest and task in ("demo", "lint")):
        sys.exit(__doc__)
    set_up("." if task == "demo" else WITH_TOOLS)
    TASKS[task](*rest)
