"""A full disk or a kill leaves what a command would have replaced, and nothing that stops the next run."""

import os
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="POSIX limits and signals")

SPEC = """
openapi: 3.0.3
info: {title: A, version: "1"}
servers: [{url: "https://a.example.com"}]
paths: {/ping: {get: {operationId: ping, description: Ping., responses: {"200": {description: OK}}}}}
"""
# The fault comes as the first file under a folder with this name is made.
FAULTY = """
import os, resource, signal, sys, wxokit.cli

def strike(event, arguments):
    if event == "open" and arguments[2] & os.O_TRUNC and f"/{sys.argv[2]}/" in os.path.abspath(str(arguments[0])):
        if sys.argv[1] == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

sys.addaudithook(strike)
wxokit.cli.main(sys.argv[3:])
"""


def faulty(*arguments):
    return subprocess.run([sys.executable, "-B", "-c", FAULTY, *arguments], capture_output=True, text=True)


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("source", ["wxo/tools/python", "wxo/tools/mcp", "wxo/tools/openapi"])
def test_an_earlier_build_stays_whole(scaffold, wxokit, write, source):
    write({"wxo/tools/openapi/api.yaml": SPEC})
    wxokit("build", source)
    earlier = files(scaffold / "dist")
    done = faulty("full", "dist", "build", source)
    assert (done.returncode, files(scaffold / "dist")) == (1, earlier)
    assert "cannot be written: File too large" in done.stderr
    assert ".wxokit-" not in done.stderr

    assert faulty("kill", "dist", "build", source).returncode == -9
    assert files(scaffold / "dist").items() >= earlier.items()
    wxokit("build", source)


def test_a_new_project_is_whole_or_not_there(root, wxokit):
    done = faulty("full", "made", "new", "made")
    assert (done.returncode, files(root)) == (1, {})
    assert done.stderr.startswith("Error: made/")
    wxokit("new", "made")


def test_a_converted_spec_replaces_a_file_as_a_whole(root, wxokit, write):
    write({"api.yaml": SPEC, "out/kept.json": "earlier"})
    (root / "out/kept.json").chmod(0o640)
    (root / "link.json").symlink_to("out/kept.json")
    command = ["openapi", "api.yaml", "-o"]
    done = faulty("full", "out", *command, "link.json")
    assert (done.returncode, list(files(root / "out").values())) == (1, [b"earlier"])
    assert "link.json" in done.stderr

    wxokit(*command, "link.json")
    assert ((root / "link.json").is_symlink(), (root / "out/kept.json").stat().st_mode & 0o777) == (True, 0o640)


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_a_stream_that_leads_to_a_file_is_written_and_not_replaced(root, write, name):
    write({"api.yaml": SPEC})
    with open("log.txt", "a") as log:
        subprocess.run([sys.executable, "-m", "wxokit", "openapi", "api.yaml", "-o", name], stdout=log, check=True)
        log.write("tail")
    assert re.fullmatch(r'(?s)\{.*"/ping".*\}\ntail', (root / "log.txt").read_text())


def test_a_file_keeps_its_owner(root, wxokit, write):
    write({"api.yaml": SPEC, "out.json": ""})
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown("out.json", 1234, 2345)
    wxokit("openapi", "api.yaml", "-o", "out.json")
    assert os.stat("out.json")[4:6] == (1234, 2345)


def test_links_that_lead_nowhere_or_elsewhere_are_left_alone(scaffold, wxokit, write):
    write({"api.yaml": SPEC})
    (scaffold / "loop.json").symlink_to("loop.json")
    assert "loop.json" in wxokit("openapi", "api.yaml", "-o", "loop.json", code=1).stderr
    wxokit("build", "wxo/tools/python")
    (scaffold / "dist/ad_tools").symlink_to((scaffold / "dist/ad_tools").rename(scaffold / "elsewhere"))
    write({"elsewhere/notes.txt": "mine"})
    assert "is a link" in wxokit("build", "wxo/tools/python", code=1).stderr
    assert ((scaffold / "loop.json").is_symlink(), (scaffold / "elsewhere/notes.txt").read_text()) == (True, "mine")
