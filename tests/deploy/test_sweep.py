"""Each request of a deploy fails in turn, in each way. The command tells the truth, and running it again converges.

For speed, a project is built once, and requests reach the fake tenant with no socket between. Without
`--full-sweep`, a first deploy's reads meet two of the faults each, and its writes five, by a seeded draw. An update
meets two, and only at its writes.
"""

import json
import re
from collections import Counter
from itertools import product
from random import Random
from typing import NamedTuple

import pytest
import requests
from click.testing import CliRunner
from fake_tenant import parse
from samples import API, RARER, WHOLE, agent, connection, tool

from wxokit.cli import deploy as command
from wxokit.cli import main
from wxokit.deploy import sources

FLAGS = ["--yes", "--live", "--replace-toolkits", "--reset-credentials", "--delete-tools", "--delete-documents"]
# To a tenant, a killed deploy is one whose later requests never take effect.
ANSWERS = {
    "500": (500, {"detail": "broken"}),
    "429": (429, {"detail": "slow down"}),
    "dropped": None,
    "killed": (400, {}),
}
#: Where the fake tenant has what each kind of step writes.
PLACES = {
    "connection": r"connections/applications {0}|configuration {0} \w+",
    "credentials": r"credentials {0} \w+",
    "toolkit": r"(toolkits|tools) {0}(_wxokit_spare)?(:\w+)?",
    "tool": "tools {0}",
    "knowledge base": "knowledge-bases {0}",
    "agent": r"agents\S* {0}",
    "release": "release {0}",
}


class Fault(NamedTuple):
    """It comes `after` the tenant has acted or before, and is `lasting` beyond the retries or not."""

    kind: str
    after: bool
    lasting: bool


class Trap:
    """Names each request in a way that does not depend on the order of parallel ones, and fails the chosen one."""

    def __init__(self, tenant, chosen=None, fault=None):
        self.tenant, self.chosen, self.fault = tenant, chosen, fault
        self.seen, self.counts, self.sprung_by = [], Counter(), None
        tenant.fault = self

    def __call__(self, request, serve):
        if self.sprung_by and self.fault.kind == "killed":
            return ANSWERS["killed"]
        subject = re.search(r"""name['"]: ['"](\w+)|'environment': '(\w+)""", str(request.body))
        exact = f"{request.method} {request.path} {request.query} {subject and subject[0]}"
        name = self.tenant.with_names(exact)
        self.counts[name] += 1
        self.seen.append((name, self.counts[name]))
        if self.seen[-1] != self.chosen and not (exact == self.sprung_by and self.fault.lasting):
            return serve()
        self.sprung_by = exact
        if self.fault.after:
            serve()
        return ANSWERS[self.fault.kind]


@pytest.fixture(autouse=True)
def _without_sockets(tenant, monkeypatch):
    def send(session, prepared, **_):
        data = prepared.body.encode() if isinstance(prepared.body, str) else prepared.body
        request = parse(prepared.method, prepared.url, prepared.headers.get("Content-Type", ""), data)
        if (answer := tenant.answer(request, prepared.headers.get("Authorization", ""))) is None:
            raise requests.ConnectionError
        response = requests.Response()
        response.status_code, content = answer
        response._content = content if isinstance(content, bytes) else json.dumps(content).encode()
        response.request, response.url, response.encoding = prepared, prepared.url, "utf-8"
        return response

    monkeypatch.setattr(requests.Session, "send", send)
    monkeypatch.setattr(requests.Session, "merge_environment_settings", lambda *_: {})


def held(tenant):
    """The tenant, with releases apart from their agents. An agent's link to a spare toolkit stands for the real one."""
    found = tenant.snapshot()
    for key in [key for key in found if key.startswith("agents ")]:
        row = found[key] = json.loads(json.dumps(found[key]).replace("_wxokit_spare", ""))
        if "released" in row:
            found[f"release {row['name']}"] = [
                row.pop("status"),
                len(tenant.live[tenant.named("agents", row["name"])["id"]]["versions"]),
            ]
            del row["released"]
    return found


def check_report(output, start, now, end):
    """What is said to be applied is as it will end, and all but that and what failed is as it began."""
    if output.endswith("Nothing was applied.\n"):
        assert now == start
        return
    said = {outcome: re.findall(rf"(?m)^{outcome}: (.+?)\.(?: |$)", output) for outcome in ("Applied", "Not applied")}
    said = {outcome: [each for each in line.split(", ") if each != "nothing"] for outcome, (line,) in said.items()}
    failed = re.findall(r"(?m)^Failed, and perhaps applied in part: (.+?)\. \S", output)
    planned = re.findall(r"(?m)^  (?:create|update|replace|resend) +(.+)", output)
    assert failed
    assert sorted(planned) == sorted([*said["Applied"], *said["Not applied"], *failed])

    def keys(titles):
        parts = [re.fullmatch(rf"({'|'.join(PLACES)}) (.+)", re.sub("[()]", "", each)).groups() for each in titles]
        return {
            key for key in start | now | end for kind, name in parts if re.fullmatch(PLACES[kind].format(name), key)
        }

    begun = [*said["Applied"], *failed]
    for key in keys(said["Applied"]):
        assert now.get(key) == end.get(key), f"{key} is said to be applied"
    for key in (start | now).keys() - keys(begun):
        # The plan shows both of these as part of the earlier step.
        is_reset = key.startswith("credentials ") and key not in now and f"connection {key.split()[1]}" in begun
        is_relinked = f"agent {key.split()[1]} is linked again" in output and any("toolkit" in each for each in begun)
        ignored = {"tools": None} if is_relinked and key.startswith("agents ") else None
        before, after = (each.get(key) | ignored if ignored else each.get(key) for each in (start, now))
        assert is_reset or after == before, f"{key} is not said to be applied"


def first(project, tenant):
    project.write(WHOLE)


def first_of_the_rarer_kinds(project, tenant):
    project.write(RARER | API)


def update(project, tenant):
    project.write(WHOLE | RARER)
    project.deploy("--live")
    tools = [tenant.named("tools", name)["id"] for name in ("crm:update_deal", "kit:second")]
    tenant.add("agents", {"name": "theirs", "tools": tools})
    project.edit("tools/counting.py", "return 1", "return 2")
    project.edit("toolkits/crm.yaml", "crm.example", "new.example")
    project.edit("wxokit.secrets.toml", "token", "api_key")
    project.edit("agents/team.py", "Delegate.", "Delegate well.")
    project.edit("graph/graph.py", "...", "pass")
    project.edit("flows/news.json", "Reads.", "Reads well.")
    project.edit("knowledge/drive.yaml", "/b.pdf", "/c.pdf")
    project.write({"kit/code/more/second.py": tool("third"), "agents/new.yaml": agent("new", "tools: ['kit:third']")})
    project.write({"knowledge/a.txt": "Second.", "connections/api.yaml": connection("api", "api_key")})


def faults(turn, request, setting, is_full):
    every = [Fault(*each) for each in product(ANSWERS, (False, True), (False, True))]
    every = [each for each in every if each.lasting or each.kind != "killed"]
    is_read = request[0].startswith("GET")
    if is_full:
        return every
    if setting is not update:
        # To a client, a read that is done and then fails is one that only fails.
        return Random(turn).sample([each for each in every if not (each.after and is_read)], 2 if is_read else 5)
    return [] if is_read else [Fault("500", after=True, lasting=True), Fault("killed", after=False, lasting=True)]


@pytest.mark.parametrize("setting", [first, first_of_the_rarer_kinds, update])
def test_each_request_in_turn(project, tenant, setting, monkeypatch, pytestconfig):
    is_full = pytestconfig.getoption("--full-sweep", False)
    setting(project, tenant)
    prepared = command.prepare(command.find_project(project.root))
    made = sources.Sources(prepared)
    monkeypatch.setattr(command, "prepare", lambda *_: prepared)
    monkeypatch.setattr(sources, "Sources", lambda _: made)

    def deploy():
        return CliRunner().invoke(main, ["deploy", *FLAGS], catch_exceptions=False)

    saved, start, trap = tenant.copy(), held(tenant), Trap(tenant)
    assert deploy().exit_code == 0
    end, expected = held(tenant), tenant.snapshot()
    for key, row in expected.items():
        is_code = {"python", "langflow"} & {*row, *row.get("binding", ())} and "toolkit_id" not in row
        assert "upload" in row or not (is_code or row.get("style") == "custom"), f"{key} has no code"
    assert setting is not update or expected["agents theirs"]["tools"] == ["<crm:update_deal>"]
    runs = Counter()
    for turn, request in enumerate(sorted(trap.seen)):
        for fault in faults(turn, request, setting, is_full):
            tenant.restore(saved)
            sprung, done = Trap(tenant, request, fault), deploy()
            where = f"{request} {fault}\n{done.output}"
            assert sprung.sprung_by, where
            runs[done.exit_code] += 1
            if done.exit_code:
                assert (done.exit_code, fault.lasting) == (1, True), where
                check_report(done.output, start, held(tenant), end)
            else:
                # A lasting fault is got over only where deploy can see that the request took effect.
                assert not fault.lasting or (fault.after and request[0].startswith("POST")), where
                assert tenant.snapshot() == expected, where
            tenant.fault = lambda request, serve: serve()
            assert deploy().exit_code == 0, where
            assert (tenant.snapshot(), held(tenant)) == (expected, end), where
    print(len(trap.seen), "requests; runs by exit code:", dict(runs))
