"""`wxokit deploy` beside the script of `orchestrate` commands that does the same, on the tests' fake tenant."""

import os
import sys
from pathlib import Path

from harness import ROOT, Table, duration, main, run, write_files

sys.path.insert(0, str(ROOT / "tests" / "deploy"))

import samples
from fake_tenant import Server

COLD_TARGET, UNCHANGED_TARGET, LATENCY = 10, 20, 0.05
TOOLS = [f"count_{number}" for number in range(20)]
CONNECTIONS = [f"api_{number}" for number in range(3)]
AGENTS = [f"agent_{number}" for number in range(3)]


def write_project():
    """Write the project, and give the script's commands. Its tools use plain `@tool`, which IBM's CLI takes unbuilt."""
    files = {"wxokit.toml": "", "wxokit.secrets.toml": "", "tools/requirements.txt": ""}
    script = []
    for app_id in CONNECTIONS:
        files[f"connections/{app_id}.yaml"] = samples.connection(app_id)
        files["wxokit.secrets.toml"] += samples.secrets(app_id, environments=["draft"])
        script.append(f"connections import -f connections/{app_id}.yaml")
        script.append(f"connections set-credentials -a {app_id} --env draft --token {samples.SECRET}")
    for number, name in enumerate(TOOLS):
        file, app_id = f"tools/{name}.py", CONNECTIONS[number % 3]
        files[file] = samples.tool(name)
        files["wxokit.toml"] += f'[tools."{file}"]\nconnections = ["{app_id}"]\n'
        script.append(f"tools import -k python -f {file} -r tools/requirements.txt -a {app_id}")
    for number, name in enumerate(AGENTS):
        files[f"agents/{name}.yaml"] = samples.agent(
            name, f"llm: ibm/usual\ninstructions: Count.\ntools: {TOOLS[number::3]}"
        )
        script.append(f"agents import -f agents/{name}.yaml")
    write_files(Path(), files)
    return [line.split() for line in script]


def seconds(program, commands):
    return sum(run([Path(sys.executable).with_name(program), *words]) for words in commands)


def empty(tenant):
    tenant.clear()
    # IBM's CLI would not survive the failure of a new tenant's first upload.
    tenant.has_executor, tenant.latency = True, LATENCY


def benchmark(folder):
    (folder / "project").mkdir()
    os.chdir(folder / "project")
    script = write_project()
    with Server(folder) as server:
        os.environ["REQUESTS_CA_BUNDLE"], tenant = str(server.certificate), server.tenant
        seconds("orchestrate", server.activation)
        empty(tenant)
        # Each has a first run and then, with nothing changed, a second.
        theirs = [seconds("orchestrate", script) for _ in range(2)]
        expected = sorted(tenant.snapshot())
        empty(tenant)
        ours = [seconds("wxokit", [["deploy", "--yes"]]) for _ in range(2)]
        if sorted(tenant.snapshot()) != expected:
            sys.exit("The two did not make the same things.")
    table = Table("Deploying", "Run", "`wxokit deploy`", "Script", "Ratio", "Target")
    titles, targets = ("empty tenant, cold build cache", "nothing changed"), (COLD_TARGET, UNCHANGED_TARGET)
    for title, their, our, target in zip(titles, theirs, ours, targets, strict=True):
        table.row(title, duration(our), duration(their), f"{their / our:.0f}x", f"{target}x", met=their / our >= target)
    return table.met


if __name__ == "__main__":
    main(benchmark)
