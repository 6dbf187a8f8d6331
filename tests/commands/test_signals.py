"""A command that is cancelled, or whose terminal closes, cleans up as it does after Ctrl-C."""

import json
import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="POSIX signals")

HANGING = """
import sys, time
from wxokit import observable_tool

@observable_tool
def hang():
    "Hang."
    print("hanging", file=sys.stderr, flush=True)
    time.sleep(100)
"""
TWICE = """
import signal
from wxokit.cli.signals import end_as_on_ctrl_c

end_as_on_ctrl_c()
try:
    signal.raise_signal(signal.SIGHUP)
    print("went on")
    signal.raise_signal(signal.SIGTERM)
except KeyboardInterrupt:
    signal.raise_signal(signal.SIGTERM)
    print("cleaned up")
"""


def python(*arguments, ignored, **options):
    """A process that inherits these signals as ignored, and the others as they are by default."""
    settings = "".join(
        f"signal.signal(signal.{name}, signal.{'SIG_IGN' if name in ignored else 'SIG_DFL'}); "
        for name in ("SIGINT", "SIGTERM", "SIGHUP")
    )
    code = f"import os, signal, sys; {settings}os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize(
    ("arguments", "name", "code"),
    [("call hang", "SIGTERM", 1), ("eval", "SIGHUP", 1), ("ui --port 0 --log events.jsonl", "SIGHUP", 0)],
)
def test_no_temporary_file_is_left(tmp_path, make_event, arguments, name, code):
    project, temporary = tmp_path / "project", tmp_path / "temporary"
    (project / "evals").mkdir(parents=True)
    temporary.mkdir()
    (project / "wxokit.toml").touch()
    (project / "slow.py").write_text(HANGING)
    (project / "evals/hang.yaml").write_text("calls: [{tool: hang, expect: {status: completed}}]")
    (project / "events.jsonl").write_text(json.dumps(make_event()) + "\n")
    options = {"cwd": project, "env": os.environ | {"TMPDIR": str(temporary)}}
    with python("-m", "wxokit", *arguments.split(), ignored=["SIGINT"], **options) as process:
        assert "hanging\n" in process.stderr if code else process.stdout.readline().startswith("http://")
        held = list(temporary.iterdir())
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert held
    assert (process.returncode, list(temporary.iterdir())) == (code, [])


@pytest.mark.parametrize(("ignored", "said"), [([], "cleaned up\n"), (["SIGHUP"], "went on\ncleaned up\n")])
def test_a_second_signal_lets_the_clean_up_finish_and_nohup_holds(ignored, said):
    with python("-c", TWICE, ignored=ignored) as process:
        assert process.communicate(timeout=60) == (said, "")
