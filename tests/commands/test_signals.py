"""A command that is cancelled, or whose terminal closes, cleans up as it does after Ctrl-C."""

import json
import os
import signal
import subprocess
import sys
from xml.etree import ElementTree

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
PROGRAM = """
import signal, time, weakref
from wxokit.cli import signals

def send():
    signal.raise_signal(signal.SIGTERM)

with signals.ending_as_on_ctrl_c():
    try:
        {}
        time.sleep(50)
    except KeyboardInterrupt:
        send()
        print("cleaned up", flush=True)
        {}
"""
# The signal comes as a file with this in its name is being made.
WHILE_WRITING = """
import os, signal, sys, wxokit.cli

def send(event, arguments):
    if event == "open" and arguments[2] & os.O_CREAT and sys.argv[1] in str(arguments[0]):
        signal.raise_signal(signal.SIGTERM)

sys.addaudithook(send)
wxokit.cli.main(sys.argv[2:])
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
    [
        ("call hang", "SIGTERM", 1),
        ("eval --junit report.xml", "SIGHUP", 1),
        ("ui --port 0 --log events.jsonl", "SIGHUP", 0),
    ],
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
    if "--junit" in arguments:
        assert ElementTree.parse(project / "report.xml").find(".//failure").text == "It was interrupted."


@pytest.mark.parametrize(
    ("work", "clean_up", "said", "code"),
    [
        ("send()", "", "cleaned up\n", 0),
        ("signal.raise_signal(signal.SIGHUP); print('went on'); send()", "", "went on\ncleaned up\n", 0),
        ("weakref.finalize(set(), send)", "", "cleaned up\n", 0),
        ("signals.GRACE = 1; send()", "time.sleep(50)", "cleaned up\n", -14),
        ("send()", "raise OSError(5, 'Input/output error')", "cleaned up\n", 1),
    ],
    ids=["twice", "nohup", "in a finaliser", "a clean-up that hangs", "a terminal that has gone"],
)
def test_one_signal_is_enough_and_a_second_does_no_harm(work, clean_up, said, code):
    with python("-c", PROGRAM.format(work, clean_up), ignored=["SIGHUP"]) as process:
        assert (*process.communicate(timeout=40), process.returncode) == (said, "", code)


def test_what_is_being_written_is_written_whole(tmp_path, wxokit):
    def interrupted(name, *arguments):
        with python("-c", WHILE_WRITING, name, *arguments, ignored=[], cwd=tmp_path) as process:
            return process.communicate(timeout=60)[1].endswith("Aborted!\n")

    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    wxokit("new", tmp_path / "whole")
    assert interrupted("helpdesk.yaml", "new", "cut")
    assert files(tmp_path / "cut") == files(tmp_path / "whole")
    wxokit("build", tmp_path / "whole/wxo/tools/python", "--out", tmp_path / "whole/dist")
    assert interrupted("new/requirements.txt", "build", "cut/wxo/tools/python")
    assert files(tmp_path / "cut/dist/ad_tools") == files(tmp_path / "whole/dist/ad_tools") != {}


def test_a_report_file_is_written_though_the_terminal_has_closed(root, write):
    write({"wxokit.toml": "", "slow.py": HANGING, "evals/hang.yaml": "calls: [{tool: hang, expect: {status: failed}}]"})
    terminal, side = os.openpty()
    command = [sys.executable, "-m", "wxokit", "eval", "--format", "json", "--junit", "report.xml"]
    with subprocess.Popen(command, stdout=side, stderr=subprocess.PIPE, text=True) as process:
        os.close(side)
        assert "hanging\n" in process.stderr
        os.close(terminal)
        process.terminate()
        process.communicate(timeout=60)
    assert ElementTree.parse("report.xml").find(".//failure").text == "It was interrupted."


def test_a_report_that_nobody_reads_does_not_hold_a_signal_back(root, write):
    # Each is a failure in the report, which so outgrows a pipe.
    write({"wxokit.toml": ""} | {f"evals/{number}.yaml": "unknown: 1" for number in range(400)})
    command = [sys.executable, "-m", "wxokit", "eval", "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as process:
        try:
            assert process.stdout.read(1) == b"{"
            process.terminate()
            assert process.wait(40) == 1
            assert not process.stdout.read().endswith(b"]}\n")
        finally:
            process.kill()
