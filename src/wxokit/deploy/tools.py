"""Plans Python, OpenAPI, Langflow and flow tools.

A tool's tags say whose it is and what was uploaded. The hash is off the tool while its upload is under way, so no
interruption leaves old or no code under a hash that says otherwise.
"""

from collections.abc import Mapping
from copy import deepcopy
from functools import partial

from wxokit.adk import payloads
from wxokit.adk.flows import compile_flows
from wxokit.adk.refusals import AdkError
from wxokit.adk.tenant import Json
from wxokit.build.archives import unzipped, zipped
from wxokit.project.documents import shown
from wxokit.project.python_files import import_roots

from .fields import Change, covers, differences, digest
from .parallel import in_parallel
from .reading import ToolSource
from .state import Ref, refs_in
from .steps import Plan, Step

OWNER, HASH = "wxokit-owner:", "wxokit-hash:"
# These follow from the code. Any other field that the project does not give is the tenant's, and stays.
_FROM_CODE = {"input_schema", "output_schema", "binding", "is_async", "response_format", "toolkit_id", "tags"}


def plan_tools(plan: Plan) -> dict[str, ToolSource]:
    """Gives all the project's tools, its flows included."""
    tools = plan.sources.tools | _flows(plan)
    plan.add(in_parallel(partial(_tool, plan), tools.values()))
    return tools


def hash_of(tool: ToolSource) -> str:
    # An OpenAPI tool runs from its binding. Its upload is the whole spec, which changes with any operation.
    return digest([tool.spec, tool.files if _has_code(tool) else None])


def _has_code(tool: ToolSource) -> bool:
    return bool(tool.files) and "openapi" not in tool.spec["binding"]


def _flows(plan: Plan) -> dict[str, ToolSource]:
    sources, made = plan.sources, dict[str, ToolSource]()
    pending, homes = dict.fromkeys(sources.flows, ""), dict[str, str]()
    while pending:
        # A flow may use another, so those that fail are tried again for as long as any compiles.
        ours = {name: tool.spec for name, tool in (sources.tools | made).items()}
        known = [*ours.values(), *(row for row in plan.state.all("tool") if row["name"] not in ours)]
        count = len(pending)
        for file in list(pending):
            try:
                models = compile_flows(file, import_roots(file, sources.project.root), known)
            except AdkError as error:
                pending[file] = f"{shown(file)}: the flow does not compile: {error}."
                continue
            del pending[file]
            for spec in (payloads.flow(model, shown(file)) for model in models):
                name, label = spec["name"], shown(file)
                other = homes.get(name) or sources.labels.get(Ref("tool", name))
                if name in sources.tools and "flow" in sources.tools[name].spec["binding"] and name not in made:
                    # IBM's examples keep the compiled flow beside its source.
                    plan.warnings.append(f"{other} is passed over, since {label} defines the flow {name} too.")
                elif other:
                    plan.problems.append(f"{label}: tool {name} is also defined in {other}. Rename or exclude one.")
                made[name], homes[name] = ToolSource(spec), label
        if len(pending) == count:
            raise AdkError("\n".join(pending.values()))
    return made


def _bound(plan: Plan, tool: ToolSource, have: Json) -> Json:
    """The tool's binding, with the connections that it is to have."""
    binding: Json = deepcopy(tool.spec["binding"])
    held = have.get("binding") or {}
    if kind := next((each for each in ("python", "langflow") if each in binding), None):
        connections = plan.connections(tool.connections, held.get(kind) or {}, observable=tool.observable)
        binding[kind] |= {"connections": connections} if connections else {}
    elif "openapi" in binding:
        connection = next(iter(tool.connections.values()), (held.get("openapi") or {}).get("connection_id"))
        binding["openapi"] |= {"connection_id": connection} if connection else {}
    return binding


def _tag(tags: list[str], prefix: str) -> str | None:
    return next((tag.removeprefix(prefix) for tag in tags if tag.startswith(prefix)), None)


def _tool(plan: Plan, tool: ToolSource) -> Step:
    step = Step("tool", tool.spec["name"], level="flow" in tool.spec["binding"])
    row = plan.state.find(step.ref)
    have = plan.state.linked(row or {})
    want = plan.state.linked(tool.spec | {"binding": _bound(plan, tool, have)})
    plan.bound.update(refs_in(want))
    tags = list(have.get("tags") or ())
    kept = {key: have[key] for key in payloads.TOOL_FIELDS - _FROM_CODE if have.get(key) is not None}
    place = {key: row[key] for key in ("workspace_id",) if row.get(key)} if row else plan.tenant.workspace
    others = [tag for tag in tags if not tag.startswith((OWNER, HASH))]
    body = kept | want | place | {"tags": [*others, OWNER + plan.sources.owner]}
    if not row:
        step.action, step.run = "create", partial(_write, plan, tool, body, None, upload=True)
        return step

    step.changes, owner = differences(have, want), _tag(tags, OWNER)
    if owner:
        is_current = _tag(tags, HASH) == hash_of(tool)
    else:
        is_current, owner = _inspect(plan, tool, row, is_alike=not step.changes)
    if not is_current and (_has_code(tool) or not step.changes):
        step.changes.append(Change("code" if _has_code(tool) else "definition"))
    if owner != plan.sources.owner and (step.changes or owner or "--adopt" in plan.flags):
        step.changes.append(Change("owner", owner, plan.sources.owner))
        step.needs["--adopt"] = f"it belongs to {owner}" if owner else "it exists, and was not deployed by wxokit"
        if owner and not plan.sources.project.deploy.owner:
            step.notes.append(f'if {owner} is this project, write owner = "{owner}" under [deploy] in wxokit.toml')
    if step.changes:
        upload = not is_current or bool(step.needs) or not _tag(tags, HASH)
        step.action, step.run = "update", partial(_write, plan, tool, body, row["id"], upload=upload)
    return step


def _inspect(plan: Plan, tool: ToolSource, row: Json, *, is_alike: bool) -> tuple[bool, str | None]:
    """Whether an untagged tool is this one, and whose it is. A tenant may not give tags back."""
    if not tool.files:
        return covers(tool.spec["binding"], row.get("binding")), None
    files, comment = unzipped(plan.tenant.download("tool", row["id"]))
    if not files:
        # The same tool with no code is what an interrupted deploy leaves.
        return False, plan.sources.owner if is_alike else None
    is_current = _code(files) == _code(tool.files)
    if "openapi" in tool.spec["binding"]:
        is_current |= all(covers(tool.spec.get(key), row.get(key)) for key in ("input_schema", "output_schema"))
    return is_current, _tag([comment], OWNER)


def _code(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name: data for name, data in files.items() if name != "tool-spec.json"}


def _write(plan: Plan, tool: ToolSource, body: Json, id: str | None, *, upload: bool) -> None:
    tenant, body = plan.tenant, plan.state.resolved(body)
    final = body | {"tags": [*body["tags"], HASH + hash_of(tool)]}
    upload = upload and bool(tool.files)
    if id:
        tenant.update("tool", id, body if upload else final)
    else:
        id = tenant.create("tool", body if upload else final)
        plan.state.note(Ref("tool", body["name"]), id)
    if upload:
        tenant.upload("tool", id, zipped(tool.files, comment=OWNER + plan.sources.owner))
        tenant.update("tool", id, final)
