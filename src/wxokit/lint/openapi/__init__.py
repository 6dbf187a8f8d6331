"""OpenAPI files."""

from collections import Counter

from wxokit.project.config import SpecSettings
from wxokit.project.errors import ProjectError
from wxokit.project.files import SPECS_FOLDER

from ..files import Definition, File
from ..names import ANY, Tool
from ..nodes import Node
from ..rules import catalogue
from ..texts import check_secret
from . import losses
from .importer import Importer, Operation, list_operations
from .references import Followed, References

# What converting a spec cannot supply.
_AUTHORS_OWN = ("missing-description", "vague-description", "missing-security", "undescribed-parameter")


def check_spec(root: Node) -> None:
    file = root.file
    built = _built_from(file)
    operations = list_operations(root)
    references = References(root.value)
    if file.chosen:
        losses.check_paths(root, operations)
    followed = Followed(file, (), root.value, references)
    operations = [each._replace(node=followed["paths"][each.path][each.node.route[-1]]) for each in operations]
    names = _converted_names(root, built) if built else {each.label: each.name for each in operations}
    if operations and file.chosen:
        for fault in references.faults:
            Node(file, fault.route, "").refuse(
                fault.rule, f"{fault.summary[0].upper()}{fault.summary[1:]}.", fault.remedy
            )
        importer = Importer(followed, operations)
        losses.check_document(followed, operations, references.size)
        for operation in operations:
            count = len(file.raw)
            importer.check(operation)
            losses.check_operation(operation, followed)
            if operation.label not in names:
                del file.raw[count:]
        if not root["components"]["securitySchemes"] and not file.scope.settings.checklist:
            _say_once_that_it_is_open(file)
    _define(root, operations, names)
    if file.chosen:
        # Examples are full of made-up tokens, so only what is sent is looked at.
        for server in root["servers"]:
            check_secret(server["url"], "")
        for parameter in (each for operation in operations for each in operation.node["parameters"]):
            check_secret(parameter["schema"]["default"], parameter["name"].text)
    if built:
        _as_hints(file)


def _say_once_that_it_is_open(file: File) -> None:
    """Where a spec has no scheme at all, one edit at its top answers for every operation."""
    found = [raw for raw in file.raw if raw.rule == "missing-security"]
    if len(found) > 1:
        problem = f"{found[0].problem.removesuffix('.')}, and so are {len(found) - 1} more."
        remedy = "Give the spec a security scheme, or write `security: []` at its top if it is meant to be open."
        file.raw = [raw for raw in file.raw if raw.rule != "missing-security"]
        file.raw.append(found[0]._replace(problem=problem, remedy=remedy))


def _define(root: Node, operations: list[Operation], names: dict[str, str]) -> None:
    nodes = {each.label: each.node for each in operations}
    for label, name in names.items():
        node = nodes.get(label, root["paths"])
        tool = Tool(phase=node["x-ibm-orchestrate-plugin"]["hook"].text)
        if name:
            root.file.definitions.append(Definition("tool", name, node["operationId"], detail=tool))


def _built_from(file: File) -> list[SpecSettings]:
    """The settings with which `wxokit build` converts this spec. Without any, IBM's CLI gets the file as it is."""
    project = file.scope.project
    named = [spec for spec in project.specs if ":" not in spec.source and project.root / spec.source == file.path]
    if not named and file.scope.configured and file.local.startswith(SPECS_FOLDER):
        return [SpecSettings("", file.local, file.local)]
    return named


def _converted_names(root: Node, built: list[SpecSettings]) -> dict[str, str]:
    """The tools that the build makes, by method and path."""
    from wxokit.project.specs import convert_source

    names: dict[str, str] = {}
    for spec in built:
        local = [place for place in spec.allow_refs if "://" not in place]
        try:
            server = "https://server.invalid" if spec.server else None
            made = convert_source(
                spec.source, root.file.scope.project.root, spec.only or None, server, allow_refs=local
            )
        except ProjectError as error:
            # Lint fetches nothing, so it cannot judge a spec that refers to a URL.
            if len(local) == len(spec.allow_refs):
                problem = f"`wxokit build` cannot convert this spec. {str(error).partition(': ')[2] or error}"
                root.report("unconvertible-spec", " ".join(problem.split()), "Correct the spec or its settings.")
            root.file.definitions.append(Definition("tool", ANY, root, sure=False))
            continue
        names |= {f"{method} {path}": held["operationId"] for method, path, held in made.operations()}
        for skipped in made.skipped:
            method, _, path = skipped["operation"].partition(" ")
            problem = f"`wxokit build` skips {skipped['operation']}: {skipped['reason']}."
            root["paths"][path][method.lower()].report(
                "unconvertible-spec", problem, "Leave it out with `only`.", at_most="warning"
            )
    return names


def _as_hints(file: File) -> None:
    """What the build mends is no fault of the project. One hint of each rule still tells those who import by hand."""
    counts = Counter(raw.rule for raw in file.raw)
    kept, seen = [], set()
    for raw in file.raw:
        if raw.rule in _AUTHORS_OWN and not file.scope.settings.checklist:
            kept.append(raw._replace(severity="warning"))
        elif (
            raw.rule in (*_AUTHORS_OWN, "unconvertible-spec", "hard-coded-secret")
            or catalogue()[raw.rule].group == "files"
        ):
            kept.append(raw)
        elif (raw.rule, raw.refuses) not in seen:
            seen.add((raw.rule, raw.refuses))
            others = f" and {counts[raw.rule] - 1} more like it" if counts[raw.rule] > 1 else ""
            remedy = f"`wxokit build` sees to this{others}, so import what it writes."
            kept.append(raw._replace(severity="hint", remedy=remedy))
    file.raw = kept
