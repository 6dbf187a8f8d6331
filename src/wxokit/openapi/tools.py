"""Writes one operation in the form from which IBM's importer makes a whole tool (ADK 2.19.1)."""

import re
from typing import Any

from .bounds import Bounds
from .document import MISSING, Document, Json, copy_data, is_true, mapping, sequence, text
from .operations import METHODS, Operation
from .security import Security, is_credential

#: How many schemas a tool's input and its result may hold once inlined.
INPUT_BUDGET = 1_000
RESULT_BUDGET = 300
# What the results of all the operations of a large file share.
_ALL_RESULTS_BUDGET = 6_000
_JSON = "application/json"
_FORM = "application/x-www-form-urlencoded"
# The importer marks a tool read-only unless its action starts with one of these words.
_ACTIONS = {"post": "create", "put": "update", "patch": "update", "delete": "delete"}
_SWAGGER_STYLES = {"csv": "form", "ssv": "spaceDelimited", "pipes": "pipeDelimited"}
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
}


class Unsendable(Exception):
    """WxO cannot make this request."""


class Writer:
    def __init__(
        self, document: Document, bounds: Bounds, security: Security, *, lean: bool, count: int, relayed: bool
    ) -> None:
        self._relayed = relayed
        self._document = document
        self._bounds = bounds
        self._security = security
        self._lean = lean
        #: Each parameter and media type that was written, for the `schema` that it holds.
        self.holders: list[Json] = []
        self._input_budget = INPUT_BUDGET // 4 if lean else INPUT_BUDGET
        self._result_budget = min(RESULT_BUDGET, max(_ALL_RESULTS_BUDGET // count, 10)) if lean else RESULT_BUDGET

    def write(self, operation: Operation) -> Json:
        if operation.method not in ("get", *_ACTIONS):
            raise Unsendable(f"WxO cannot send the method {operation.method.upper()}")
        node, notes = operation.node, operation.notes
        summary, description = (self._prose(node.get(key), operation) for key in ("summary", "description"))
        if not description:
            description = summary or self._prose(
                operation.item.get("description") or operation.item.get("summary"), operation
            )
            notes.append(
                f"It had no description, and takes its {'summary' if description else 'method and path'} for one"
            )
        written: Json = {"operationId": operation.name, "description": description or operation.label}
        labels = {"summary": summary, "tags": list(filter(None, map(text, sequence(node.get("tags")))))}
        written |= {
            key: held for key, held in (labels | {"deprecated": is_true(node.get("deprecated"))}).items() if held
        }
        credentials = self._exchange(operation, written)
        written["security"] = self._security.of(operation, credentials)
        self._callback(operation, written)
        for key, held in node.items():
            if str(key).startswith("x-ibm-") and isinstance(held, dict) and (copy := copy_data(held)) is not MISSING:
                written[key] = copy
        if operation.method in _ACTIONS:
            stated = text(written.get("x-ibm-operation", {}).get("action")).lower()
            # A POST may be a search, if its author says so.
            if not stated.startswith(("create", "update", "delete")) and not (stated and operation.method == "post"):
                written.setdefault("x-ibm-operation", {})["action"] = _ACTIONS[operation.method]
        return written

    def _prose(self, value: Any, operation: Operation) -> str:
        return text(self._document.resolve(value, operation.base, operation.notes)[0]).strip()

    def _exchange(self, operation: Operation, written: Json) -> list[tuple[str, str]]:
        """Write the parameters, body and responses. Gives the place and name of each credential among the first."""
        declared = self._declared_parameters(operation)
        body = self._body(operation, declared)
        parameters, credentials = [], []
        for (place, _), (parameter, base) in declared.items():
            name = text(parameter["name"])
            if is_credential(place, name, text(parameter.get("description"))):
                credentials.append((place, name))
            elif place in _STYLES:
                parameters.append(self._parameter(parameter, place, base, operation))
            elif place not in ("body", "formData"):
                operation.notes.append(
                    f"The {place} parameter {name} is left out: WxO sends only path, query and header ones"
                )
        holders = [*parameters, *([body["content"][_JSON]] if body else [])]
        schemas = [(holder.get("name", ""), holder["schema"]) for holder in holders]
        fitted = self._bounds.fit(schemas, self._input_budget, 10 * INPUT_BUDGET, "input", operation.notes)
        self.holders += holders
        for holder, schema in zip(holders, fitted, strict=True):
            holder["schema"] = schema
        if body and "description" in body and "description" not in (root := self._bounds.target(fitted[-1])):
            # The importer reads only the schema's.
            holders[-1]["schema"] = root | {"description": body["description"]}
        for parameter in parameters:
            # The importer overwrites a schema's description with its parameter's, even if that has none.
            if inner := self._bounds.target(parameter["schema"]).get("description"):
                outer = parameter.get("description", "")
                parameter["description"] = (
                    outer if inner.strip() in outer else inner if outer in inner else f"{outer}\n{inner}"
                )
        written |= {key: held for key, held in (("parameters", parameters), ("requestBody", body)) if held}
        written["responses"] = self._responses(operation)
        return credentials

    def _declared_parameters(self, operation: Operation) -> dict[tuple[str, str], tuple[Json, str]]:
        """The path's parameters and the operation's own, with one for each `{name}` in the path and no other."""
        declared: dict[tuple[str, str], tuple[Json, str]] = {}
        for holder, holder_base in ((operation.item, operation.item_base), (operation.node, operation.base)):
            listed, list_base = self._document.resolve(holder.get("parameters"), holder_base, operation.notes)
            for each in sequence(listed):
                parameter, base = self._document.resolve(each, list_base, operation.notes)
                place, name = text(mapping(parameter).get("in")), text(mapping(parameter).get("name"))
                place = place.strip().lower().replace("formdata", "formData")
                if place == "body" or (place and name):
                    declared[place, "" if place == "body" else name.lower() if place == "header" else name] = (
                        {"name": "", **parameter},
                        base,
                    )
                else:
                    operation.notes.append(
                        f"The parameter {name or 'with no name'} does not say where it goes, and is left out"
                    )
        in_path = re.findall(r"\{([^{}]+)\}", operation.path)
        for place, name in list(declared):
            if place == "path" and name not in in_path:
                del declared[place, name]
                operation.notes.append(f"The path parameter {name} is left out, since the path has no place for it")
        for name in in_path:
            if ("path", name) not in declared:
                declared["path", name] = {"name": name, "in": "path"}, operation.base
                operation.notes.append(f"The path parameter {name} was not declared, and is taken as text")
        return declared

    def _parameter(self, parameter: Json, place: str, base: str, operation: Operation) -> Json:
        name = text(parameter["name"])
        source = parameter.get("schema")
        if source is None and (content := mapping(parameter.get("content"))):
            kind, media = next(iter(content.items()))
            source = {"type": "string", "description": f"A value in {kind}, as text."}
            if (schema := mapping(media).get("schema")) is not None:
                source = schema
                operation.notes.append(f"The parameter {name} is {kind}, which WxO may not encode as the API expects")
        elif source is None:
            # Swagger 2.0 keeps a schema's keywords in the parameter itself.
            source = {"type": "string"} | {
                key: held for key, held in parameter.items() if key not in ("description", "required")
            }
        written: Json = {"name": name, "in": place, "schema": self._bounds.schemas.rewrite(source, base)}
        if place == "path" or is_true(parameter.get("required")):
            written["required"] = True
        if description := text(self._document.resolve(parameter.get("description"), base, operation.notes)[0]).strip():
            written["description"] = description
        style, explode = parameter.get("style"), parameter.get("explode")
        if self._document.is_swagger and place == "query" and parameter.get("type") == "array":
            style = _SWAGGER_STYLES.get(text(parameter.get("collectionFormat")) or "csv")
            explode = False if style else None
        if style in _STYLES[place]:
            written["style"] = style
        if isinstance(explode, bool):
            written["explode"] = explode
        if (
            place == "query"
            and (explode is False or style in _STYLES[place][1:])
            and written["schema"].get("type") in ("array", "object")
        ):
            operation.notes.append(
                f"The parameter {name} has a style of its own, which IBM's importer does not pass on"
            )
        return written

    def _body(self, operation: Operation, declared: dict[tuple[str, str], tuple[Json, str]]) -> Json | None:
        root, node = self._document.root, operation.node
        if any(place == "formData" for place, _ in declared):
            form = {name: field for (place, name), (field, _) in declared.items() if place == "formData"}
            consumes = sequence(node.get("consumes") or root.get("consumes"))
            has_file = any(field.get("type") == "file" for field in form.values())
            if self._relayed and not has_file and _form_kind(consumes or [_FORM]):
                formats = {name: text(field.get("collectionFormat")) or "csv" for name, field in form.items()}
                encoding = {
                    name: {"style": _SWAGGER_STYLES[each], "explode": False}
                    for name, each in formats.items()
                    if each in _SWAGGER_STYLES
                }
                schema = self._bounds.schemas.rewrite({"properties": form}, operation.base)
                return {"content": {_JSON: {"schema": schema}}, "x-sent-as": {"type": _FORM, "encoding": encoding}}
            if _JSON not in consumes or has_file:
                raise Unsendable("Its body is a form, and WxO sends only JSON")
            declared["body", ""] = {"name": "", "required": True, "schema": {"properties": form}}, operation.base
            operation.notes.append("Its form fields are sent as JSON, which it also takes")
        if ("body", "") in declared:
            body, base = declared["body", ""]
            content: Json = {
                text(kind): body for kind in sequence(node.get("consumes") or root.get("consumes")) or [_JSON]
            }
        elif node.get("requestBody") is None:
            return None
        else:
            known = len(operation.notes)
            body, base = self._document.resolve(node["requestBody"], operation.base, operation.notes)
            content = mapping(mapping(body).get("content")) or ({_JSON: {}} if len(operation.notes) > known else {})
        if not content:
            return None
        kind = _json_kind(content) or (_form_kind(content) if self._relayed else None)
        if kind is None:
            raise Unsendable(f"Its body is {' or '.join(map(str, content))}, and WxO sends only JSON")
        media, base = self._document.resolve(content[kind], base, operation.notes)
        source = mapping(media).get("schema")
        if "*" in kind and mapping(source).get("format") == "binary":
            raise Unsendable("Its body is a file, and WxO sends only JSON")
        if kind.partition(";")[0].strip().lower() not in (_JSON, "*/*", "application/*"):
            operation.notes.append(f"Its body is {kind}, and will be sent as {_JSON}. The API must accept that")
        schema = self._bounds.schemas.rewrite({"type": "object"} if source is None else source, base)
        written: Json = {"description": text(body.get("description")), "required": is_true(body.get("required"))}
        if self._relayed and "*" not in kind:
            sent_as = _FORM if _form_kind([kind]) else kind
            written["x-sent-as"] = {"type": sent_as, "encoding": mapping(copy_data(mapping(media).get("encoding")))}
        if not written["required"]:
            operation.notes.append("Its body is optional, and IBM's importer makes the model send one")
        return {key: held for key, held in written.items() if held} | {"content": {_JSON: {"schema": schema}}}

    def _responses(self, operation: Operation) -> Json:
        """The responses, with first the success whose schema the importer will take for the tool's result."""
        listed, list_base = self._document.resolve(operation.node.get("responses"), operation.base, operation.notes)
        found: dict[str, tuple[Json, Any, str]] = {}
        # The importer fails on a range such as 2XX. A code that is stated comes before the one made from a range.
        for key in sorted(mapping(listed), key=lambda key: "X" in str(key).upper()):
            code = str(key).upper().replace("XX", "00").replace("DEFAULT", "default")
            if (
                re.fullmatch(r"[1-5][0-9][0-9]|default", code)
                and code not in found
                and not (self._lean and code[0] in "1345")
            ):
                response, base = self._document.resolve(listed[key], list_base, operation.notes)
                content = mapping(mapping(response).get("content"))
                kind = _json_kind(content)
                found[code] = mapping(response), mapping(content[kind] if kind else response).get("schema"), base
        successes = sorted((code for code in found if code[0] == "2"), key=lambda code: (found[code][1] is None, code))
        if not successes:
            redirects = any(str(key).startswith("3") for key in mapping(listed))
            found["200"] = found["default"] if "default" in found and not redirects else ({}, None, "")
            operation.notes.append("It stated no successful response, so 200 is assumed")
        first = successes[0] if successes else "200"
        responses: Json = {}
        for code in [first] if self._lean else dict.fromkeys([first, *found]):
            response, source, base = found[code]
            responses[code] = {
                "description": text(response.get("description")) or ("Success" if code == first else code)
            }
            if source is not None:
                budget, notes = self._result_budget, operation.notes if code == first else []
                (schema,) = self._bounds.fit(
                    [("", self._bounds.schemas.rewrite(source, base))],
                    budget,
                    2 * budget,
                    "result",
                    notes,
                    flatten=not self._lean,
                )
                self.holders.append({"schema": schema})
                responses[code]["content"] = {_JSON: self.holders[-1]}
        return responses

    def _callback(self, operation: Operation, written: Json) -> None:
        """Any `callbacks` make a tool wait for one, which comes only if the API takes WxO's `callbackUrl` header."""
        callbacks = mapping(operation.node.get("callbacks"))
        if not callbacks:
            return
        if any((each["in"], each["name"]) == ("header", "callbackUrl") for each in written.get("parameters", ())):
            name, held = next(iter(callbacks.items()))
            callback, base = self._document.resolve(held, operation.base, operation.notes)
            for expression, item in mapping(callback).items():
                for method in [method for method in mapping(item) if method in METHODS[:5]]:
                    inner = Operation(method, "", "", mapping(item[method]), base, item, base, notes=operation.notes)
                    answer: Json = {}
                    try:
                        self._exchange(inner, answer)
                    except Unsendable:
                        continue
                    written["callbacks"] = {str(name): {str(expression): {method: answer}}}
                    operation.notes.append(
                        "It is asynchronous: WxO fills callbackUrl, and waits for the first callback"
                    )
                    return
        operation.notes.append(
            "Its callbacks are left out: WxO waits only for JSON, sent to its own callbackUrl header"
        )


def _form_kind(kinds: Json | list[Any]) -> str | None:
    return next((kind for kind in kinds if text(kind).partition(";")[0].strip().lower() == _FORM), None)


def _json_kind(content: Json) -> str | None:
    """The media type that is closest to plain JSON."""
    for pattern in (
        r"application/json",
        r"application/json\s*;.*",
        r"[\w.*-]+/(?:[\w.*-]+\+)?json\b(?!-).*",
        r"(?:\*|application)/\*",
    ):
        for kind in content:
            if re.fullmatch(pattern, str(kind).strip().lower()):
                return kind
    return None
