"""Upstreams that are down, die or come back, and the gateway's own start and end."""

import os
import signal
import subprocess
import sys

import anyio
import pytest
from harness import TOKEN, Far, Gateway, clean_environment, eventually, lines, said, stdio_command
from mcp import MCPError

pytestmark = pytest.mark.anyio

REMOTE = ("http", "old", "sse")


@pytest.fixture
def fragile(tmp_path):
    with Far(tmp_path) as far:
        settings = f"""
            [gateway.http]
            url = "{far.url}/mcp"
            [gateway.old]
            url = "{far.url}/old/mcp"
            [gateway.sse]
            url = "{far.url}/sse"
            transport = "sse"
            [gateway.stdio]
            command = {stdio_command(far.log)}
        """
        with Gateway(tmp_path, settings) as gateway:
            yield far, gateway


async def test_upstreams_that_are_killed_in_mid_call_and_come_back(fragile):
    far, gateway = fragile
    results = {}

    async def hang(name):
        results[name] = await gateway.call(name, "hang", {"note": name})

    async def works(name):
        return (await gateway.call(name, "order", {"quantity": "1"})).structured_content == {"quantity": 1}

    async with anyio.create_task_group() as tasks:
        for name in (*REMOTE, "stdio"):
            tasks.start_soon(hang, name)
        await eventually(lambda: len(far.notes(tool="hang")) == 4)
        far.stop()
        await eventually(lambda: len(results) == 3)
        # The others' death has left this one's call in progress, and it takes more.
        assert await works("stdio")
        os.kill(far.notes(arguments={"note": "stdio"})[0]["pid"], getattr(signal, "SIGKILL", signal.SIGTERM))
    for name, result in results.items():
        assert result.is_error
        assert (
            said(result)
            == f"{name} broke off its answer. The call may have been carried out: check before you repeat it."
        )
        assert [event["status"] for event in gateway.events(input={"note": name})] == ["started", "failed"]

    assert await works("stdio")
    for name in REMOTE:
        result = await gateway.call(name, "order", {"quantity": 1, "pin": "4242-x"})
        assert said(result) == f"{name} could not be reached. Nothing was run."
        assert [event["status"] for event in gateway.last_call()] == ["started", "failed"]
    assert "4242-x" not in gateway.trace.read_text()
    far.revive()
    assert [name for name in REMOTE if not await works(name)] == []
    assert len(far.notes(tool="hang")) == 4

    # A restart between calls costs no call, and runs none twice.
    before = len(far.notes(tool="order"))
    far.stop()
    far.revive()
    assert [name for name in REMOTE if not await works(name)] == []
    assert len(far.notes(tool="order")) == before + 3
    assert "Traceback" not in gateway.log.read_text()

    # A tool that a server gains is found, though the gateway holds a recent list.
    far.log.with_suffix(".tools").write_text('[{"name": "refund", "inputSchema": {"type": "object"}}]')
    assert not (await gateway.call("http", "refund")).is_error


@pytest.mark.parametrize("status", [303, 307, 400, 404, 429, 502])
async def test_a_call_that_may_have_run_is_never_repeated(gateway, far, status):
    arguments = {"quantity": 1, "tags": [f"sour-{status}"]}
    assert said(await gateway.call("sour", "order", arguments)).startswith(f"sour answered {status}. The call may have")
    assert len(far.notes(arguments=arguments)) == 1
    assert not (await gateway.call("sour", "order", {"quantity": 1})).is_error


async def test_a_redirect_that_every_message_meets_is_followed(gateway):
    assert (await gateway.call("moved", "order", {"quantity": 1})).structured_content == {"quantity": 1}


@pytest.mark.parametrize(
    ("name", "message"), [("lost", "lost answered 404. Check its URL, transport"), ("broken", "broken hung up")]
)
async def test_an_upstream_that_never_worked_says_why(gateway, name, message):
    async with gateway.client(name) as client:
        with pytest.raises(MCPError, match=message):
            await client.list_tools()
        result = await client.call_tool("order", {"quantity": 1})
    assert message in said(result)
    assert "127.0.0.1" not in said(result)
    assert gateway.last_call()[1]["input"] == {"quantity": 1}
    await eventually(lambda: f"warning: gateway.{name}: {message}" in gateway.log.read_text())


posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")


@posix
async def test_a_server_that_hangs_is_replaced(tmp_path):
    log = tmp_path / "far.jsonl"
    with Gateway(tmp_path, f"[gateway.local]\ncommand = {stdio_command(log)}\ntimeout = 2") as gateway:
        assert not (await gateway.call("local", "order", {"quantity": 1})).is_error
        os.kill(lines(log)[0]["pid"], signal.SIGSTOP)
        assert "did not answer within 2 s" in said(await gateway.call("local", "order", {"quantity": 2}))
        assert "did not list its tools in time" in said(await gateway.call("local", "order", {"quantity": 3}))
        assert not (await gateway.call("local", "order", {"quantity": 4})).is_error
    assert [note["arguments"]["quantity"] for note in lines(log)] == [1, 4]


@posix
async def test_stopping_lets_calls_end_and_leaves_no_server_behind(tmp_path):
    log, results = tmp_path / "far.jsonl", []

    async def hang(mode):
        async with gateway.client("local", mode=mode) as client:
            await client.list_tools()
            results.append((await client.call_tool("hang", {"note": "stop"})).structured_content)

    with Gateway(tmp_path, f"[gateway.local]\ncommand = {stdio_command(log)}") as gateway:
        async with anyio.create_task_group() as tasks:
            for mode in ("auto", "legacy", "sse"):
                tasks.start_soon(hang, mode)
            await eventually(lambda: len(lines(log)) == 3)
            gateway.process.terminate()
            # Past the half second in which the SDK's streams notice a signal.
            await anyio.sleep(1)
            (tmp_path / "stop").touch()
        assert gateway.process.wait(30) == 0
    assert results == [{"note": "stop"}] * 3
    assert "Traceback" not in gateway.log.read_text()
    with pytest.raises(ProcessLookupError):
        os.kill(lines(log)[0]["pid"], 0)


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
async def test_a_server_that_never_answered_is_not_left_behind(tmp_path, name):
    if signal.getsignal(number := getattr(signal, name)) == signal.SIG_IGN and name == "SIGHUP":
        pytest.skip("runs under nohup")
    (tmp_path / "deaf.py").write_text(
        "import os, time\nprint(os.getpid(), file=open('pid', 'w'), flush=True)\ntime.sleep(90)"
    )
    with Gateway(tmp_path, '[gateway.deaf]\ncommand = "python deaf.py"') as gateway:
        (pid,) = await eventually(lambda: lines(tmp_path / "pid"))
        gateway.process.send_signal(number)
        assert gateway.process.wait(60) == 0
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


URL = '[gateway.a]\nurl = "http://127.0.0.1:1/mcp"\n'


@pytest.mark.parametrize(
    ("settings", "token", "message"),
    [
        (URL, "", "Callers must authenticate. Set WXOKIT_GATEWAY_TOKEN"),
        (URL, "short", "16 or more"),
        (URL + 'headers = {Authorization = "Bearer ${UNSET_HERE}"}', TOKEN, "reads ${UNSET_HERE}, which is not set"),
        (URL + 'connection = "crm"', TOKEN, "Fill [crm.local] in wxokit.secrets.toml"),
        ('[gateway.a]\nurl = "http://me:hunter2@127.0.0.1:1"', TOKEN, "gateway.a.url must be an http or https address"),
        ('[gateway.a]\nurl = "http://127.0.0.1:99999"', TOKEN, "gateway.a.url must be an http or https address"),
        ('[gateway.a]\nopenapi = "gone.yaml"', TOKEN, "gateway.a.openapi: gone.yaml is not a file"),
        ("", TOKEN, "has no [gateway.NAME] table"),
    ],
)
def test_it_does_not_start_on_a_mistake(tmp_path, settings, token, message):
    (tmp_path / "wxokit.toml").write_text(settings)
    command = [sys.executable, "-m", "wxokit", "gateway", "--port", "0"]
    environment = clean_environment(WXOKIT_GATEWAY_TOKEN=token)
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert [text for text in ("Traceback", "hunter2") if text in done.stderr] == []
