"""`wxokit openapi` on large specs, beside `FastMCP.from_openapi`, and at ten times their size."""

import json
from functools import partial

from harness import ROOT, WXOKIT, Table, duration, main, medians, peer_python, run

TARGET, MOST_GROWTH, ROUNDS = 2.0, 12, 3
CORPUS = ROOT.parent / "shared/corpus/openapi"
#: Measured where they are at hand.
SPECS = {"Box": CORPUS / "box+box-openapi/openapi.json", "OpenAI": CORPUS / "openai+openai-openapi/openapi.json"}
# The client is never used.
PEER_CODE = """
import json, sys, httpx2
from fastmcp import FastMCP
FastMCP.from_openapi(json.load(open(sys.argv[1], "rb")), client=httpx2.AsyncClient(base_url="http://127.0.0.1"))
"""


def generated(resources=150):
    """Four operations for each resource, whose schema refers to two others."""

    def content(name):
        return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}}

    words = "The value as the billing system holds it, which only an administrator may change."
    fields = {f"field_{number}": {"type": ["string", "null"], "description": words} for number in range(40)}
    paths, schemas = {}, {"Error": {"type": "object", "properties": {"message": {"type": "string"}}}}
    for number in range(resources):
        name = f"Item{number}"
        links = {"parent": f"Item{number // 10}", "problem": "Error"}
        references = {key: {"$ref": f"#/components/schemas/{target}"} for key, target in links.items()}
        schemas[name] = {"type": "object", "properties": fields | references}
        answers = {"200": {"description": words, **content(name)}, "404": {"description": words, **content("Error")}}
        paths[f"/items{number}/{{id}}"] = {
            method: {
                "operationId": f"{method}_item_{number}",
                "description": words,
                "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}],
                "responses": answers,
                **({"requestBody": content(name)} if method in ("put", "patch") else {}),
            }
            for method in ("get", "put", "patch", "delete")
        }
    spec = {"openapi": "3.1.0", "info": {"title": "Items", "version": "1"}, "paths": paths}
    return json.dumps(spec | {"components": {"schemas": schemas}}, indent=2)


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


def benchmark(folder, python):
    def ours(spec):
        options = ["--server", "https://api.example.com", "-o", "out.json", "--report", "report.json"]
        return run([*WXOKIT, "openapi", spec, *options], folder)

    (made := folder / "generated.json").write_text(generated())
    table = Table(
        "Converting a spec", "Spec", "wxokit", "FastMCP", "Ratio", "Ten copies in one spec", "Growth", "Target"
    )
    for name, spec in {"generated": made, **{name: spec for name, spec in SPECS.items() if spec.exists()}}.items():
        (large := folder / "large.json").write_text(tenfold(spec))
        small, peer, ten = medians(
            (ours(spec), run([python, "-c", PEER_CODE, spec]), ours(large)) for _ in range(ROUNDS)
        )
        table.row(
            f"{name}, {spec.stat().st_size / 1e6:.1f} MB",
            *map(duration, (small, peer)),
            f"{peer / small:.1f}x",
            duration(ten),
            f"{ten / small:.1f}x",
            f"{TARGET:g}x; growth at most {MOST_GROWTH}x",
            met=peer / small >= TARGET and ten / small <= MOST_GROWTH,
        )
    return table.met


if __name__ == "__main__":
    main(partial(benchmark, python=peer_python()))
