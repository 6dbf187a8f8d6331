"""Real public specs: each is accepted, and nothing is missing from a tool unless the report says so."""

import csv
import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
import yaml
from openapi_spec_validator import OpenAPIV30SpecValidator

from wxokit.project.specs import convert_source

pytestmark = [pytest.mark.shared, pytest.mark.corpus]
CORPUS = Path(__file__).parents[3] / "shared/corpus"
ROWS = csv.DictReader((CORPUS / "verdicts.tsv").read_text().splitlines() if CORPUS.exists() else [], delimiter="\t")
METHODS = ("get", "put", "post", "delete", "patch", "options", "head", "trace")


@cache
def read(path):
    text = path.read_text(encoding="utf-8")
    return json.loads(text) if path.suffix == ".json" else yaml.load(text, yaml.CSafeLoader)


def follow(value, file):
    """A reader of references that shares no code with the product's."""
    while isinstance(value, dict) and isinstance(value.get("$ref"), str):
        name, _, pointer = value["$ref"].partition("#")
        file = (file.parent / name).resolve() if name else file
        value = read(file)
        for step in pointer.split("/")[1:]:
            value = value[int(step) if isinstance(value, list) else step.replace("~1", "/")]
    return value, file


def fields(schema, file, depth, seen=()):
    """The paths of the fields that a schema describes, down to a depth."""
    schema, file = follow(schema, file)
    if not isinstance(schema, dict) or id(schema) in seen or not depth:
        return set()
    seen, found = (*seen, id(schema)), set()
    for part in [schema.get("items"), *(each for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, ()))]:
        found |= fields(part, file, depth, seen)
    for name, held in (schema.get("properties") or {}).items():
        found |= {(name,), *((name, *path) for path in fields(held, file, depth - 1, seen))}
    return found


@pytest.mark.parametrize("name", [row["file"] for row in ROWS if row["kind"] == "openapi"])
def test_spec(name, shared, tmp_path):
    source, output = CORPUS / name, tmp_path / "out.json"
    conversion = convert_source(str(source), Path(), None, "https://api.example.com")
    output.write_text(json.dumps(conversion.spec))
    OpenAPIV30SpecValidator(read(output)).validate()
    oracle = [sys.executable, shared / "tools/adk_oracle.py", "--json", output]
    verdict = json.loads(subprocess.run(oracle, capture_output=True, check=True).stdout)
    assert (verdict["accepted"], verdict["error"]) == ("yes", "")

    skipped = {each["operation"] for each in conversion.skipped}
    operations = [
        (path, method, item) for path, item in read(source)["paths"].items() for method in item if method in METHODS
    ]
    assert len(set(verdict["tool_names"])) + len(skipped) == len(operations)
    for path, method, item in operations:
        label, (operation, file) = f"{method.upper()} {path}", follow(item[method], source)
        parameters = [follow(each, file)[0] for each in (*item.get("parameters", ()), *operation.get("parameters", ()))]
        body, file = follow(operation.get("requestBody", {}), file)
        media = [held for kind, held in body.get("content", {}).items() if "json" in kind or "*" in kind]
        if label in skipped:
            has_form = any(each["in"] == "formData" for each in parameters)
            assert method in METHODS[5:] or has_form or (body["content"] and not media), label
            continue
        written = read(output)["paths"][path][method]
        reasons = [each["reason"] for each in conversion.changed if each["operation"] == label]
        report = " ".join(reasons)
        kept = {each["name"] for each in written.get("parameters", ())}
        lost = [each["name"] for each in parameters if each["in"] != "body" and each["name"] not in kept]
        assert [each for each in lost if f"parameter {each} " not in report] == [], label
        for holder in media[:1] or [each for each in parameters if each["in"] == "body"]:
            shown = fields(written["requestBody"]["content"]["application/json"]["schema"], output, 3)
            listed = [
                each.partition("described: ")[2].split(", ") for each in reasons if each.startswith("In its input")
            ]
            cut = {tuple(field.split(".")) for each in listed for field in each}
            missing = fields(holder.get("schema"), file, 3) - shown
            assert [path for path in missing if cut.isdisjoint((path[:1], path[:2]))] == [], label
