"""`wxokit openapi` on two large public specs, beside `FastMCP.from_openapi`, and at ten times their size."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

TARGET, MOST_GROWTH, ROUNDS = 2.0, 12, 5
ROOT = Path(__file__).resolve().parents[1]
CORPUS = ROOT.parent / "shared/corpus/openapi"
SPECS = {"Box": CORPUS / "box+box-openapi/openapi.json", "OpenAI": CORPUS / "openai+openai-openapi/openapi.json"}
PEER = "fastmcp==4.2.12"
# The client is never used.
PEER_CODE = """
import json, sys, httpx2
from fastmcp import FastMCP
FastMCP.from_openapi(json.load(open(sys.argv[1], "rb")), client=httpx2.AsyncClient(base_url="http://127.0.0.1"))
"""


def peer_python():
    """The peer has an environment of its own, since what it installs slows pydantic's import."""
    home = ROOT / ".venv" / "peer"
    python = home / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (home / PEER).exists():
        venv.create(home, with_pip=True, clear=True, symlinks=os.name != "nt")
        subprocess.run([python, "-m", "pip", "install", "--quiet", PEER], check=True)
        (home / PEER).touch()
    return python


def seconds(*command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"FASTMCP_CHECK_FOR_UPDATES": "off"})
    return time.perf_counter() - began


def tenfold(path):
    """Ten copies that share no path, name or component."""
    text = path.read_text(encoding="utf-8")
    whole = json.loads(text) | {"paths": {}}
    schemas = whole["components"]["schemas"] = {}
    for number in range(10):
        part = json.loads(
            text.replace("#/components/schemas/", f"#/components/schemas/c{number}").replace(
                '"operationId": "', f'"operationId": "c{number}'
            )
        )
        whole["paths"] |= {f"/c{number}{path}": item for path, item in part["paths"].items()}
        schemas |= {f"c{number}{name}": schema for name, schema in part["components"]["schemas"].items()}
    return json.dumps(whole, indent=2)


def main(folder):
    def ours(spec):
        options = ["--server", "https://api.example.com", "-o", folder / "out.json", "--report", folder / "report.json"]
        return seconds(sys.executable, "-m", "wxokit", "openapi", spec, *options)

    met, python = True, peer_python()
    print(f"\nConversion, whole process, median of {ROUNDS} (target: {TARGET}x the peer, and linear)")
    for name, spec in SPECS.items():
        (large := folder / "large.json").write_text(tenfold(spec))
        times = [(ours(spec), seconds(python, "-c", PEER_CODE, spec), ours(large)) for _ in range(ROUNDS)]
        small, peer, ten = (statistics.median(each) for each in zip(*times, strict=True))
        met &= peer / small >= TARGET and ten / small <= MOST_GROWTH
        print(f"  {name:7} {spec.stat().st_size / 1e6:.1f} MB   wxokit {small:.2f} s   FastMCP {peer:.2f} s", end="")
        print(f"   {peer / small:.1f}x   at {large.stat().st_size / 1e6:.0f} MB {ten:.2f} s, {ten / small:.1f}x")
    return not met


if __name__ == "__main__":
    if not CORPUS.is_dir():
        sys.exit(f"The conversion benchmark needs the public specs in {CORPUS}.")
    with tempfile.TemporaryDirectory() as name:
        sys.exit(main(Path(name)))
