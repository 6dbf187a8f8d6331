"""`wxokit deploy` beside the script of `orchestrate` commands that does the same, on the tests' fake tenant."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "deploy"))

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
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
    return [line.split() for line in script]


def seconds(program, commands):
    began = time.perf_counter()
    for words in commands:
        done = subprocess.run([Path(sys.executable).with_name(program), *words], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - began


def empty(tenant):
    tenant.clear()
    # IBM's CLI would not survive the failure of a new tenant's first upload.
    tenant.has_executor, tenant.latency = True, LATENCY


def main(folder):
    for name in [name for name in os.environ if name.upper().startswith("WXO") or name.upper().endswith("_PROXY")]:
        del os.environ[name]
    os.environ["HOME"] = os.environ["USERPROFILE"] = str(folder)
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
    missed = False
    for title, their, our, target in zip(
        ("cold", "unchanged"), theirs, ours, (COLD_TARGET, UNCHANGED_TARGET), strict=True
    ):
        print(f"deploy, {title}: {our:.2f} s, and {len(script)} orchestrate commands {their:.1f} s")
        print(f"  {their / our:.1f}x as fast. The target is {target}x")
        missed |= their / our < target
    return int(missed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        sys.exit(main(Path(scratch)))
