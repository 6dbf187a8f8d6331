"""Connections."""

import re

from . import edits
from .findings import Edit, Fix
from .nodes import Node
from .shapes import Shapes, expect, facts, is_true, wrong_value
from .specs import check_version

#: For each environment, the types that a tool's `expected_credentials` could name to match it.
Connection = dict[str, set[str]]

_MODEL = "ConnectionConfiguration"
_TUTORIAL_KEYS = ("name", "auth_type", "display_name", "schema_version", "identifier", "preference")
_comment = re.compile(r"""(?:(?<!\S)"[^"]*"|(?<!\S)'[^']*'|[^#]|(?<=\S)#)*+(#.*)""").match


def check_connection(root: Node) -> None:
    if root["auth_type"].text.lower() == "mcp" and "environments" not in root:
        return _for_mcp(root)
    shapes, environments = Shapes("connection.schema.json"), root["environments"]
    check_version(root)
    if "app_id" in root and not root["app_id"]:
        root["app_id"].refuse("empty-value", "`app_id` is empty.", "Name the connection.")
    settled = {
        "spec_version",
        "environments",
        *(key for key in ("app_id", "resource") if key in root and not root[key]),
    }
    shapes.model(root, "Connection", settled)
    for key, held in root["resource"].items():
        if type(key) is not str:
            held.refuse("wrong-type", "This key must be text.", "Put it in quotes.", on_key=True)
    found: Connection = {}
    if not environments:
        remedy = "Add `environments`, with `draft` and `live`, each with a `kind` and a `type`."
        environments.refuse("missing-key", "The connection has no `environments`.", remedy)
    elif expect(environments, "object"):
        known = list(shapes.models["Connection"]["properties"]["environments"]["properties"])
        for name, configuration in environments.items():
            if name not in known:
                is_same = str(name).lower() in known and str(name).lower() not in environments
                fix = edits.rename(configuration, name.lower(), safe=True) if is_same else None
                problem, remedy = f"There is no environment `{name}`.", f"The choices are {', '.join(known)}."
                configuration.refuse("wrong-value", problem, remedy, fix=fix, on_key=True)
            if expect(configuration, "object"):
                found[name] = _check_configuration(configuration, shapes)
        if "draft" in environments and len(environments.value) == 1:
            problem = "The connection has no `live` configuration, which a deployed agent needs."
            environments.report("no-live-configuration", problem, "Add `live` beside `draft`.")
    return root["app_id"].define("connection", found)


def _check_configuration(node: Node, shapes: Shapes) -> set[str]:
    kind, scheme, auth = node["kind"], node["security_scheme"], node["auth_type"]
    preference = node["preference" if "preference" in node else "type"]
    schemes, auth_types = facts()["connection_schemes"], facts()["connection_auth_types"]
    # IBM's CLI overwrites the first two, and derives the last two from `kind` where they are empty.
    settled = {"app_id", "environment", "kind"} | {
        key for key in ("security_scheme", "auth_type") if kind and not node[key]
    }
    if auth and auth.text not in auth_types.values():
        settled.add("auth_type")
        remedy = "Remove it: `kind` says how the connection signs in."
        auth.report("ignored-value", "IBM's CLI does not know this `auth_type`, and drops it.", remedy)
    shapes.model(node, _MODEL, settled)
    if "preference" not in node and "type" not in node:
        node.refuse("missing-key", f"{node.label} has no `type`.", "Add `type: team`, or `type: member`.")
    if not kind and "security_scheme" not in node:
        node.refuse("missing-key", f"{node.label} has no `kind`.", f"Add one of {', '.join(schemes)}.")
    elif kind and kind.text not in schemes:
        if not scheme or (type(kind.value) in (list, dict) and not auth):
            wrong_value(kind, list(schemes))
        else:
            kind.report("ignored-value", "IBM's CLI does not know this `kind`, and drops it.", "Remove it.")
    if not (own_scheme := scheme.text or schemes.get(kind.text)):
        return set()
    own_auth = auth.text if auth else auth_types.get(kind.text)
    own_type = own_auth if own_scheme == "oauth2" else own_scheme
    _check_sign_in(node, own_type, preference)
    if own_scheme == "key_value_creds" and preference.value == "member":
        preference.refuse("conflicting-keys", "A key_value connection belongs to the team.", "Write `type: team`.")
    return {own_scheme, str(own_type)}


def _check_sign_in(node: Node, own_type: str | None, preference: Node) -> None:
    uses_sso = is_true(node["sso"])
    if own_type not in facts()["sso_types"]:
        if uses_sso:
            problem = "`sso` goes only with the on-behalf-of, token-exchange and direct-access flows."
            node["sso"].refuse("conflicting-keys", problem, "Remove it, or change `kind`.")
        return
    if not uses_sso:
        node["sso"].refuse("missing-key", "This kind of connection needs `sso: true`.", "Add it.")
    if preference.value == "team":
        preference.refuse("conflicting-keys", "With single sign-on each user has credentials.", "Write `member`.")
    provider = node["idp_config_data" if "idp_config_data" in node else "idp_config"]
    if own_type == "oauth_on_behalf_of_flow" and provider.value is None:
        remedy = "Add it, with `requested_token_use` and `requested_token_type` under `body`."
        node.refuse("missing-key", "The on-behalf-of flow needs `idp_config`.", remedy)


def _for_mcp(root: Node) -> None:
    """A form that tutorials print, and that the ADK has never read."""
    name = root["app_id"] or root["name"]
    remedy = "Make it a bearer connection, and give the server's URL in a toolkit file: `wxokit add mcp` writes one."
    root["auth_type"].refuse("mcp-connection", "WxO has no connection of type mcp.", remedy, fix=_rewritten(root, name))
    name.define("connection")
    name.define("toolkit")


def _rewritten(root: Node, name: Node) -> Fix | None:
    """What the entries under `preference` say is kept, and so is every comment."""
    file, newline = root.file, root.file.newline
    if (
        not file.chosen
        or not name.text
        or root["auth_type"].place.flow
        or (margin := root["auth_type"].place.key) is None
    ):
        return None
    margin_text = file.text[file.line_span(file.line_of(margin[0]))[0] : margin[0]]
    block = ["environments:"]
    for entry in [each.value for each in root["preference"]] or [{"environment": "draft"}, {"environment": "live"}]:
        if type(entry) is not dict or not all(type(each) is str for each in (*entry, *entry.values())):
            return None
        fields = {"kind": "bearer", "type": "team"} | entry
        block.append(f"  {fields.pop('environment', 'draft')}:")
        block += [f"    {key}: {edits.spelled(root, value)}" for key, value in fields.items() if key != "schema_id"]
    changes = []
    for key, node in root.items():
        place = node.place
        assert place.key
        if key == name.route[-1]:
            changes.append(Edit(*place.key, "app_id"))
        elif key in _TUTORIAL_KEYS:
            first, last = file.line_of(place.key[0]), file.line_of(place.value[1])
            lines = [file.text[slice(*file.line_span(line))] for line in range(first, last + 1)]
            kept = [found[1] for found in map(_comment, lines) if found] + (block if key == "auth_type" else [])
            start, end = file.line_span(first)[0], min(file.line_span(last)[1] + len(newline), len(file.text))
            changes.append(Edit(start, end, "".join(margin_text + line + newline for line in kept)))
    return Fix("rewrite it as the ADK's connection", tuple(changes), True)
