"""Seeded damage to valid files, of the kinds that people do."""

import copy
import json
import random
from pathlib import Path

import yaml

VALID = sorted(Path(__file__).with_name("valid").glob("*.yaml"))
VALUES = [
    *(None, True, False, 0, 1, 5, -1, 1.5, 2.0, "", " ", "5", "1.0", "yes", "text", "a, b", "twelve chars"),
    *([], {}, [None], [1], ["a"], [""], [["a"]], [{"name": "a"}], {"a": "b"}, {1: 2}, list("abcdefghijk")),
    *("member", "parallel", "planner", "experimental_customer_care", "sse", "python", "oauth2", "kv", "null", "cookie"),
    *(
        '["a", 1]',
        '["a b"]',
        "[]",
        {"$ref": "#/paths"},
        {"$ref": "#/nowhere"},
        {"$ref": "other.yaml"},
        {"$ref": "#/info"},
    ),
]
KEYS = """tool toolkits is_schedulable structured_output coordination collaborators guidelines config hidden app_id id crn
kind sso auth_type security_scheme preference credentials url transport command package package_root args metadata
documents content_source parameters options head 2XX x-extra $ref type required schema callbacks security self""".split()
SLIPS = [
    ("  ", "\t"),
    (": ", ":\t"),
    (": ", ":"),
    ("  ", " "),
    ("\n", "\n---\n"),
    ("\n", "\t\n"),
    (": ", ": *"),
    ('"', ""),
]
SLIPS += [(": ", ": a: "), ("- ", "-"), (": ", ": !x "), ("]", ""), ("]", "?]"), ("\n", " # a\tb\n"), (": ", ": &a ")]


def _holders(value):
    if isinstance(value, dict | list):
        yield value
        for each in value.values() if isinstance(value, dict) else value:
            yield from _holders(each)


def _damage(document, rng):
    holders = list(_holders(document))
    holder = rng.choice([document, rng.choice(holders), rng.choice(holders), rng.choice(holders)])
    value = copy.deepcopy(rng.choice(VALUES))
    key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder))) if holder else None
    action = rng.choice(["set", "set", "set", "delete", "add", "rename", "case", "wrap"])
    if isinstance(holder, dict) and (key is None or action == "add"):
        holder[rng.choice([*KEYS, 200, True])] = value
    elif key is None:
        holder.append(value)
    elif action == "delete":
        del holder[key]
    elif action == "rename" and isinstance(holder, dict):
        holder[rng.choice([f"{key}s", str(key)[:-1], str(key).title(), 200])] = holder.pop(key)
    elif action == "case" and isinstance(holder[key], str):
        holder[key] = rng.choice([str.title, str.upper, lambda text: text[:-1]])(holder[key])
    elif action == "wrap":
        holder[key] = holder[key][0] if isinstance(holder[key], list) and holder[key] else [holder[key]]
    else:
        holder[key] = value


def mutations(seed, count, sources=VALID):
    """Each is a suffix and a file's bytes."""
    rng = random.Random(seed)
    documents = [json.loads(json.dumps(yaml.safe_load(path.read_bytes()), default=str)) for path in sources]
    for _ in range(count):
        document = copy.deepcopy(rng.choice(documents))
        form = rng.choice(["yaml"] * 6 + ["json", "slip", "slip"])
        for _ in range(0 if form == "slip" else rng.choice([1, 1, 2])):
            _damage(document, rng)
        if form == "json":
            yield ".json", json.dumps(document, indent=rng.choice([None, 2, "\t"])).encode()
            continue
        text = yaml.dump(
            document, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=rng.choice([False, None])
        )
        if form == "slip":
            old, new = rng.choice(SLIPS)
            at = text.find(old, rng.randrange(len(text)))
            text = text if at < 0 else text[:at] + new + text[at + len(old) :]
        yield ".yaml", text.replace("\n", rng.choice(["\n", "\r\n"])).encode()
