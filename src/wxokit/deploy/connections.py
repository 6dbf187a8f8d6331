"""Plans connections and their credentials. No step holds a credential's value where it could be shown."""

from dataclasses import dataclass, field
from functools import partial

from wxokit.adk import payloads
from wxokit.adk.refusals import AdkError
from wxokit.adk.tenant import Json, Tenant
from wxokit.adk.transport import RequestError
from wxokit.project.connections import SECRETS_FILE
from wxokit.project.deploy_credentials import ENVIRONMENTS, misspelt_variables, variable

from .fields import Change, changes, merged
from .parallel import in_parallel
from .state import Ref
from .steps import Plan, Step

_APP, _RUNTIME = "app_credentials", "runtime_credentials"
#: With a change to any of these, what is stored no longer fits.
_NATURE = ("security_scheme", "auth_type", "preference", "sso")
#: Entries that a tenant may hold, though the project need not give them.
_OPTIONAL = ("server_cert", "scope")
_SETTINGS = ("server_url", "idp_config_data", "app_config_data", "name", "custom_runtime_creds")


@dataclass
class _Side:
    """One environment of a connection. `stored` is what the tenant shows of each part of its credentials."""

    app_id: str
    environment: str
    want: Json | None
    have: Json | None = None
    stored: dict[str, Json] = field(default_factory=dict)

    @property
    def is_reset(self) -> bool:
        return bool(self.have and self.want and list(changes(self.have, {key: self.want[key] for key in _NATURE})))

    def changes(self) -> list[Change]:
        if not self.want:
            return []
        if not self.have:
            return [Change(self.environment, None, f"{payloads.connection_type(self.want)}, {self.want['preference']}")]
        # IBM's model of the answer has no header name or custom entries, so they may never come back.
        settings = [
            key for key in _SETTINGS if self.want[key] is not None and (key in self.have or key == "server_url")
        ]
        return list(changes(self.have, {key: self.want[key] for key in (*_NATURE, *settings)}, f"{self.environment}."))


def _parts(configuration: Json) -> list[str]:
    """The credentials that a team stores for a connection. Members enter their own."""
    kind, is_team = payloads.connection_type(configuration), configuration.get("preference") == "team"
    if kind not in payloads.CREDENTIAL_KEYS and kind != "key_value_creds":
        return []
    if kind.startswith("oauth"):
        return [_APP, _RUNTIME] if is_team and kind == "oauth2_password" else [_APP]
    return [_RUNTIME] * is_team


def plan_connections(plan: Plan) -> None:
    declared = plan.sources.connections
    on_tenant = {ref.name for ref in plan.bound if ref.kind == "connection" and plan.state.find(ref)}
    names = sorted(declared.keys() | on_tenant)
    environments = ENVIRONMENTS[:1] if plan.tenant.target.is_local else ENVIRONMENTS
    sides = [
        _Side(name, environment, declared[name].configurations.get(environment) if name in declared else None)
        for name in names
        for environment in environments
    ]
    in_parallel(
        partial(_read, plan.tenant), [side for side in sides if plan.state.find(Ref("connection", side.app_id))]
    )
    plan.add(_connection(plan, name, [side for side in sides if side.app_id == name]) for name in declared)
    for side in sides:
        try:
            plan.add(filter(None, [_credentials(plan, side)]))
        except AdkError as error:
            plan.problems.append(str(error))
    for stray in plan.sources.credentials.strays(names):
        plan.warnings.append(f"{stray} is not sent, since the project neither defines nor uses that connection.")
    for name in misspelt_variables():
        plan.warnings.append(f"{name} is not sent. Put two underscores between the app id and the entry.")


def _read(tenant: Tenant, side: _Side) -> None:
    side.have = tenant.configuration(side.app_id, side.environment)
    for part in _parts(side.have) if side.have else ():
        if (shown := tenant.credentials(side.app_id, side.environment, part)) is not None:
            side.stored[part] = shown


def _connection(plan: Plan, name: str, sides: list[_Side]) -> Step:
    step = Step("connection", name, changes=[change for side in sides for change in side.changes()])
    tenant, exists = plan.tenant, plan.state.find(step.ref)

    def run() -> None:
        if not exists:
            plan.state.note(step.ref, tenant.create("connection", plan.sources.connections[name].body))
        for side in sides:
            if side.want and side.have and side.changes():
                for part in side.stored if side.is_reset else ():
                    tenant.delete_credentials(name, side.environment, part)
                kept = {key: side.have[key] for key in _SETTINGS if side.have.get(key) is not None}
                given = {key: value for key, value in side.want.items() if value is not None}
                tenant.configure(merged(kept, given), exists=True)
            elif side.want and not side.have:
                tenant.configure(side.want, exists=False)

    if step.changes or not exists:
        step.action, step.run = "update" if exists else "create", run
    step.guard_blanks(but=_NATURE)
    # What members have entered cannot be seen.
    lost = [
        side.environment
        for side in sides
        if side.is_reset and (side.stored or (side.have or {}).get("preference") == "member")
    ]
    if lost:
        step.needs["--reset-credentials"] = f"this change discards its {' and '.join(lost)} credentials"
    return step


def _credentials(plan: Plan, side: _Side) -> Step | None:
    app_id, environment, configuration = side.app_id, side.environment, side.want or side.have
    entries, stored = plan.sources.credentials.entries(app_id, environment), {} if side.is_reset else side.stored
    step = Step("credentials", f"{app_id} ({environment})")
    is_used = environment == "draft" or plan.is_live
    if not configuration:
        if entries or (is_used and Ref("connection", app_id) in plan.bound):
            raise AdkError(
                f"connection {app_id} has no {environment} configuration. Add one under `environments` in its YAML."
            )
        return None
    kind, parts = payloads.connection_type(configuration), _parts(configuration)
    if not entries:
        if (is_used or (side.is_reset and side.stored)) and any(part not in stored for part in parts):
            raise AdkError(_missing(side, kind))
        return None
    if not parts:
        plan.warnings.append(f"{step.ref} are not sent: for this connection, each member signs in or enters their own.")
        return None
    bodies = payloads.credentials(kind, entries, str(step.ref))
    bodies = {part: bodies[part] for part in parts}
    if all(part in stored for part in parts) and not is_used:
        return step.skipped("what is stored is replaced only with --live")
    shown = {key: value for part in stored.values() for key, value in part.items() if _is_legible(value)}
    given = {key: value for body in bodies.values() for key, value in body.items()}
    differing = [key for key in given if key in shown and shown[key] != given[key]]
    if kind == "key_value_creds" and stored:
        if held := stored[_RUNTIME].keys() - {"url"}:
            differing += sorted(given.keys() - held)
        else:
            # Not sending would leave a rotated secret in use, and call the deploy a success.
            step.notes.append("the tenant does not list its entries: any that were added in the UI must be given too")
    else:
        held = {key for part in stored.values() for key in _OPTIONAL if part.get(key)}
    if (others := sorted(held - given.keys())) and (differing or given.keys() - shown.keys()):
        step.needs["--reset-credentials"] = f"the entries {', '.join(others)} are only on the tenant, and may be lost"
    if any(part not in stored for part in parts):
        step.action, step.changes = "create", list(map(Change, given))
    elif differing:
        step.action, step.changes = "update", list(map(Change, differing))
    elif given.keys() - shown.keys():
        step.action = "resend"
    else:
        return step
    step.run = partial(_send, plan.tenant, side, bodies, stored)
    return step


def _is_legible(value: object) -> bool:
    return value is not None and "***" not in str(value) and "•••" not in str(value)


def _send(tenant: Tenant, side: _Side, bodies: dict[str, Json], stored: dict[str, Json]) -> None:
    for part, body in bodies.items():
        tenant.set_credentials(side.app_id, side.environment, part, body, exists=part in stored)
    if _RUNTIME not in bodies:
        # IBM's CLI sends these too for OAuth, and passes over a refusal.
        try:
            exists = tenant.credentials(side.app_id, side.environment, _RUNTIME) is not None
            tenant.set_credentials(side.app_id, side.environment, _RUNTIME, bodies[_APP], exists=exists)
        except RequestError as error:
            if error.passing:
                raise


def _missing(side: _Side, kind: str) -> str:
    keys = payloads.CREDENTIAL_KEYS.get(kind, "").split()
    example = variable(side.app_id, side.environment, keys[0].upper() if keys else "NAME")
    return (
        f"connection {side.app_id} has no {side.environment} credentials. Put {', '.join(keys) or 'its entries'} under "
        f"[{side.app_id}.{side.environment}] in {SECRETS_FILE}, or in variables such as {example}."
    )
