"""The timeline in real Chromium."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from wxokit.store import open_store
from wxokit.timeline.app import create_timeline

TOKEN, AGENT = "the-token-of-the-approver", "the-token-of-the-agent"
MARKUP = """"'></pre></title></option><img src=x onerror="window.ran=1"><script>window.ran=1</script>{{7*7}}"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(program):
    path = program("chromium", "chromium-browser", "google-chrome")
    offline = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=offline)


@pytest.fixture
def page(browser):
    """No script may fail, and the content security policy may have nothing to block."""
    with browser.new_context() as context:
        # So that a live update comes without a wait of two seconds.
        context.add_init_script("{ const wait = setTimeout; setTimeout = (job, ms) => wait(job, ms / 5); }")
        page, problems = context.new_page(), []
        page.on("pageerror", problems.append)
        page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
        yield page
    assert problems == []


@pytest.fixture
def site(serve, tmp_path, page):
    with open_store(str(tmp_path / "events.db")) as store, serve(create_timeline(store, token=TOKEN)) as url:
        page.goto(f"{url}/?token={TOKEN}")
        assert page.url == f"{url}/"
        yield store
        page.goto("about:blank")


def test_markup_stays_text_and_nothing_overflows_a_phone(page, site, make_event):
    shared = dict.fromkeys(("case_id", "tool", "domain", "event"), MARKUP) | {"trace_id": "a" * 32}
    repairs = [dict.fromkeys(("path", "rule", "from"), MARKUP)]
    site.append(
        [
            make_event(**shared, status="failed", error={"type": MARKUP, "message": MARKUP}, repairs=repairs),
            make_event(**shared, input={MARKUP: "x" * 500}, output="pay \u202e001"),
            make_event(**shared, kind="audit", status=None, data=MARKUP),
        ]
    )
    base = page.url
    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("", "calls", "tools?period=all", f"trace?id={'a' * 32}", "case?" + str(httpx.QueryParams(id=MARKUP))):
        page.goto(base + path)
        for summary in page.locator("summary").all():
            summary.click()
        expect(page.locator("main")).to_contain_text(MARKUP[:30])
        assert page.locator("main img, main script").count() == 0
        assert page.evaluate("[window.ran, document.documentElement.scrollWidth]") == [None, 360], path
    expect(page.locator("h1")).to_have_text(f"Case {MARKUP}")
    expect(page.locator("main")).to_contain_text(r"pay \u202e001")


def test_the_keyboard_reaches_a_call_and_live_updates_keep_its_place(page, site, make_event):
    expect(page.get_by_text("No cases yet")).to_be_visible()
    site.append([make_event(case_id="2024/001", input={"user": "jperez"}), make_event(case_id="other")])
    expect(page.locator("tbody tr")).to_have_count(2)
    page.keyboard.type("/jperez\n")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.wait_for_load_state()
    page.keyboard.type("j\n")
    expect(page.locator("h1")).to_have_text("Case 2024/001")
    page.wait_for_load_state()
    page.keyboard.type("j\n")
    site.append([make_event(case_id="2024/001", kind="mcp", tool=MARKUP)])
    expect(page.locator(".name")).to_have_text(["lookup", MARKUP])
    expect(page.get_by_text('"user": "jperez"')).to_be_visible()
    expect(page.locator("summary").first).to_be_focused()
    assert page.locator("main img, main script").count() == 0


def test_the_theme_follows_the_system_until_it_is_chosen(page, site):
    light, dark = "rgb(245, 246, 249)", "rgb(14, 17, 23)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


BACKEND = '''
import socket
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from wxokit import ToolError
from wxokit.backend import approval, expose, meta_tool, mount_timeline, step

@step
def upload(case_id: str) -> str:
    if Path("broken").exists():
        raise ToolError("The storage is full.")
    return "uploaded"

@meta_tool
def run_case(case_id: str, question: str) -> str:
    """Run a case."""
    approval(question, {question: question})
    return upload(case_id)

app = FastAPI()
app.post("/run")(run_case)
mount_timeline(app)
expose(app, ["POST /run"])
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
'''


@pytest.fixture
def agent(tmp_path, database_url):
    """The agent's client of a backend with a meta-tool, in a process of its own."""
    os.environ.update(WXOKIT_TRACE=database_url, WXOKIT_AGENT_TOKEN=AGENT, WXOKIT_APPROVERS=f"reviewer={TOKEN}")
    (tmp_path / "backend.py").write_text(BACKEND)
    with ExitStack() as stack:
        process = stack.enter_context(
            subprocess.Popen([sys.executable, "backend.py"], cwd=tmp_path, stdout=subprocess.PIPE)
        )
        stack.callback(process.kill)
        url = f"http://127.0.0.1:{int(process.stdout.readline())}"
        yield stack.enter_context(httpx.Client(base_url=url, headers={"X-Orchestrate-Token": AGENT}, timeout=60))


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_person_approves_rejects_and_resumes_real_runs(page, agent, start_ui, tmp_path):
    def run(case_id):
        return agent.post("/run", json={"case_id": case_id, "question": MARKUP}).json()

    def span(name, status):
        return page.locator(f".span.{status}", has=page.locator(".name", has_text=name))

    _, url = start_ui()
    assert [run(case)["status"] for case in ("2024/001", "2024/002")] == ["waiting"] * 2
    (tmp_path / "broken").touch()

    page.goto(url)
    page.get_by_role("link", name="2024/001").click()
    expect(page.locator(".run .message")).to_have_text(MARKUP)
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Token").fill(AGENT)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not open")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")

    page.get_by_label("Comment").fill("Checked <twice>")
    stale = page.context.new_page()
    stale.goto(page.url)
    stale.get_by_role("button", name="Live").click()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_contain_text("Approved")
    stale.get_by_role("button", name="Reject").click()
    expect(stale.locator("h1")).to_have_text("Nothing was changed")
    stale.close()

    expect(page.locator(".run.failed")).to_contain_text("The storage is full.")
    (tmp_path / "broken").unlink()
    page.get_by_role("button", name="Resume").click()
    expect(span("upload", "completed")).to_be_visible()
    expect(span("approval.approved", "audit")).to_contain_text('"by": "reviewer"')
    expect(span("approval.approved", "audit")).to_contain_text("Checked <twice>")
    assert run("2024/001")["result"] == "uploaded"

    # The same pages, where the backend has mounted them.
    assert agent.get("/timeline/").status_code == 403
    page.goto(f"{agent.base_url}/timeline/runs?token={TOKEN}")
    expect(page.locator(".run")).to_contain_text("Case 2024/002")
    assert page.locator("main img, main script").count() == 0
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_text("Nothing waits for approval")).to_be_visible()
    assert "rejected" in json.dumps(run("2024/002"))
