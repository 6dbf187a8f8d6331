"""The same project, deployed by wxokit and by IBM's CLI, leaves the same tenant."""

import os
import re
import shlex

from samples import API, FLOW, OBSERVABLE, PLAIN, RARER, SECRET, agent, secrets, tool


def without_marks(snapshot):
    """Less what wxokit adds on purpose: a tool's tags, and the marks that end some descriptions."""
    for key, row in snapshot.items():
        if key.startswith("tools ") and "toolkit_id" not in row:
            assert [tag.partition(":")[0] for tag in row.pop("tags")] == ["wxokit-owner", "wxokit-hash"]
        if key.startswith(("knowledge-bases ", "toolkits ")):
            row["description"] = re.sub(r" \[wxokit:\w+\]$", "", row["description"])
    return snapshot


def built(project):
    return [shlex.split(line)[1:] for line in project.wxokit("build").stdout.splitlines()]


def test_the_scaffold(project, tenant, orchestrate):
    project.wxokit("new", ".")
    given = {
        "ad_demo": ('BASE_URL = "https://ad.example.com"', ["-e", "BASE_URL=https://ad.example.com"]),
        "cases": (f'api_key = "{SECRET}"', ["--api-key", SECRET]),
        "crm": (f'token = "{SECRET}"', ["--token", SECRET]),
    }
    project.write({"wxokit.secrets.toml": "".join(secrets(app, entries) for app, (entries, _) in given.items())})
    project.deploy("--live")
    ours = without_marks(tenant.snapshot())
    assert (len(ours), ours["agents helpdesk"]["status"]) == (26, "success")

    # IBM's CLI neither repeats an upload nor makes a live environment.
    tenant.clear()
    tenant.has_executor = True

    def with_live_environments(request, serve):
        for id in tenant.rows["agents"]:
            tenant.live.setdefault(id, {"versions": [], "status": "none"})
        return serve()

    tenant.fault = with_live_environments
    orchestrate(
        *(["connections", "import", "-f", str(file)] for file in project.root.glob("wxo/connections/*")),
        *(
            ["connections", "set-credentials", "-a", app, "--env", environment, *flags]
            for app, (_, flags) in given.items()
            for environment in ("draft", "live")
        ),
        *built(project),
        ["agents", "import", "-f", "wxo/agents/helpdesk.yaml"],
        ["agents", "deploy", "-n", "helpdesk"],
    )
    assert ours == tenant.snapshot()

    # What IBM's CLI made needs no change. This also goes through the environment that it activated.
    for name in ("WXO_URL", "WXO_API_KEY"):
        del os.environ[name]
    assert {step["action"] for step in project.plan(code=0).values()} == {"resend"}


def test_a_plain_repository(project, tenant, orchestrate):
    project.write(PLAIN)
    oauth = {"CLIENT_ID": "me", "CLIENT_SECRET": SECRET, "TOKEN_URL": "https://sso.example.com/token"}
    os.environ.update({f"WXOKIT_DRAFT_SSO__{key}": value for key, value in oauth.items()})
    project.deploy()
    ours = without_marks(tenant.snapshot())
    assert ours["agents boss"]["tools"] == ["<count_twice>", "<local:get_contact>"]
    assert ours["agents boss"]["collaborators"] == ["<helper>", "<abroad>", "<elder>"]
    tenant.shows_credentials = True
    assert project.plan(code=0) == {}

    tenant.clear()
    tenant.has_executor = True
    orchestrate(
        ["connections", "import", "-f", "connections/sso.yaml"],
        ["connections", "set-credentials", "-a", "sso", "--env", "draft"]
        + [f"--{key.lower().replace('_', '-')}={value}" for key, value in oauth.items()],
        *built(project),
        ["tools", "import", "-k", "flow", "-f", "flows/twice.py"],
        ["knowledge-bases", "import", "-f", "knowledge/manual.yaml"],
        *(["agents", "import", "-f", f"agents/{name}.yaml"] for name in ("abroad", "elder", "helper", "boss")),
    )
    theirs = tenant.snapshot()
    for snapshot in (ours, theirs):
        # Each names its own file.
        del snapshot["toolkits local"]["mcp"]["package_root"]
    assert ours == theirs


def test_a_flow_that_holds_ibms_own_objects(project, tenant, orchestrate):
    schema = {
        "document_type": "Bill",
        "document_description": "A bill.",
        "fields": {"sum": {"description": "Due.", "example": "1"}},
    }
    node = f'aflow.docproc(name="read", task="text_extraction", kvp_schemas=[{schema}])'
    project.write({"flows/read.py": re.sub("START, .*, END", f"START, {node}, END", FLOW)})
    project.deploy()
    ours = without_marks(tenant.snapshot())
    tenant.clear()
    orchestrate(["tools", "import", "-k", "flow", "-f", "flows/read.py"])
    assert ours == tenant.snapshot()


def test_the_rarer_kinds(project, tenant, orchestrate):
    def start():
        tenant.clear()
        tenant.has_executor = True
        tenant.add("skills", {"name": "sums"})
        speech = {"provider": "watson_stt", "watson_stt_config": {"api_url": "u", "api_key": "k", "model": "m"}}
        voice = {"provider": "watson_tts", "watson_tts_config": {"api_url": "u", "api_key": "k", "voice": "v"}}
        tenant.add("voice_configurations", {"name": "calm", "speech_to_text": speech, "text_to_speech": voice})

    settings = "".join(f'[tools."{file}"]\nconnections = ["api"]\n' for file in ("flows/news.json", "graph/agent.yaml"))
    project.write(RARER | API | {"wxokit.toml": settings, "kit/code/third.py": tool("third", imports=OBSERVABLE)})
    project.write({"agents/speaker.yaml": agent("speaker", "skills: [sums]\nvoice_configuration: calm")})
    start()
    project.deploy()
    ours = without_marks(tenant.snapshot())
    assert [key for key in ours if key.startswith("tools ") and ":" not in key] == ["tools news"]
    assert [ours["agents speaker"][key] for key in ("skills", "voice_configuration_id")] == [["<sums>"], "<calm>"]
    tenant.shows_credentials = True
    tenant.writes()
    project.deploy()
    assert tenant.writes() == []

    start()
    os.environ["PYTHONPATH"] = str(project.root)
    orchestrate(
        ["connections", "import", "-f", "connections/api.yaml"],
        *(
            ["connections", "set-credentials", "-a", "api", "--env", each, "--token", SECRET]
            for each in ("draft", "live")
        ),
        ["toolkits", "import", "-f", "kit/kit.yaml", "-a", "api"],
        ["tools", "import", "-k", "langflow", "-f", "flows/news.json", "-a", "api"],
        *(["knowledge-bases", "import", "-f", f"knowledge/{name}"] for name in ("notes.py", "drive.yaml")),
        *(["agents", "import", "-f", f"agents/{name}"] for name in ("team.py", "speaker.yaml")),
        ["agents", "import", "--package-root", "graph"],
        ["agents", "connect", "-n", "graph", "-a", "api"],
    )
    theirs = tenant.snapshot()
    upload = ours["toolkits kit"]["upload"]
    assert "wxokit/runtime/tool/decorator.py" in upload
    ours["toolkits kit"]["upload"] = {name: each for name, each in upload.items() if not name.startswith("wxokit/")}
    for kit in (ours["toolkits kit"], theirs["toolkits kit"]):
        # IBM's CLI gives the path from the working directory, and takes files in the disk's order.
        del kit["python"]["package_root"]
        kit["tools"].sort()
        kit["python"]["tools"].sort(key=lambda each: each["name"])
    assert ours == theirs
