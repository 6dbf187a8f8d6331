import dataclasses
import enum
from datetime import date
from decimal import Decimal
from typing import TypeAliasType

import pytest
from pydantic import BaseModel, Field, RootModel, Secret, SecretStr

from wxokit import ToolError, observable_tool, step
from wxokit.runtime.events import current_call
from wxokit.runtime.redaction import Redactor

R = "[redacted]"


def clean(value):
    return Redactor().clean(value)


@pytest.mark.parametrize(
    "name",
    [
        "password",
        "temp_password",
        "tempPassword",
        "PASSWD",
        "pwd",
        "api_key",
        "apikey",
        "X-API-Key",
        "Authorization",
        "Set-Cookie",
        "client_secret",
        "accessToken",
        "x_orchestrate_token",
        "private_key",
        "credentials",
        "pin",
        "otp",
        "contraseña",
        "contrasena",
        "nueva_contraseña",
        "clave",
        "clave_temporal",
        "secreto",
        "credenciales",
        "senha",
        "senhaNova",
        "segredo",
        "chave_de_api",
        "palavra_passe",
    ],
)
def test_secret_names(name):
    assert clean({name: "value", "inner": [{name: {"a": 1}}]}) == {name: R, "inner": [{name: R}]}


@pytest.mark.parametrize(
    "name",
    [
        "key",
        "author",
        "max_tokens",
        "token_count",
        "password_expires_at",
        "passenger",
        "shipping",
        "secretary",
        "palabra_clave",
    ],
)
def test_names_that_only_resemble_them(name):
    assert clean({name: "value"}) == {name: "value"}


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("postgres://app:s3cr@t@db:5432/main", f"postgres://{R}@db:5432/main"),
        ("https://tok3n@example.com/repo", f"https://{R}@example.com/repo"),
        ("https://example.com/f?X-Amz-Signature=ab12&x=1", f"https://example.com/f?X-Amz-Signature={R}&x=1"),
        ("https://example.com/f?sv=1&sig=ab%2F", f"https://example.com/f?sv=1&sig={R}"),
        ("sent Bearer abc.def-123 to it", f"sent Bearer {R} to it"),
        ("Authorization: Basic dXNlcjpwYXNz", f"Authorization: Basic {R}"),
        ("Cookie: a=1; session=xyz", f"Cookie: {R}"),
        ("got eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln", f"got {R}"),
        ("ghp_" + "a" * 36, R),
        ("AKIA" + "A" * 16, R),
        ("use sk-" + "x" * 20, f"use {R}"),
        ("k9Xq2LmZ-7RtB4nW_c8Yd3PfH6sJv1GeA5uK0oNiTxQb", R),
        ("-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY----- ok", f"{R} ok"),
        ('{"user": "a", "password": "b \\" c", "n": 1}', f'{{"user": "a", "password": "{R}", "n": 1}}'),
        ("Server=db;User=a;Password=hunter2", f"Server=db;User=a;Password={R}"),
        ("The temporary password for jperez is Xk29vT4q", f"The temporary password for jperez is {R}"),
        ("Su nueva contraseña es Xk29vT4q", f"Su nueva contraseña es {R}"),
    ],
)
def test_secrets_in_text(text, cleaned):
    assert clean(text) == cleaned
    assert clean({"note": text}) == {"note": cleaned}
    assert clean({text: 1}) in ({cleaned: 1}, {cleaned: R})


@pytest.mark.parametrize(
    "text",
    [
        "The password is required",
        "Basic authentication failed",
        "https://example.com:8443/users/a@example.com?page=2",
        "7c1f5b0e-93ad-4e62-8b57-d20a6f4c9e31",
        "957b3e354ea0aa34d629c39ed2184697a88dc3d9",
        "Q3_Report_FinalVersion_2026_ForReview_Updated",
        "2026-01-31T10:00:00Z",
        '{"must_change_password": true}',
    ],
)
def test_ordinary_text_stays(text):
    assert clean(text) == text


def test_a_secret_is_hidden_where_it_is_repeated():
    value = {"message": "Use abcd1234 once", "code": 482913, "abcd1234": 1, "password": "abcd1234", "pin": 482913}
    assert clean(value) == {"message": f"Use {R} once", "code": R, R: 1, "password": R, "pin": R}


def test_a_secret_on_the_edge_of_a_cut_leaves_no_piece():
    for padding in range(7_960, 8_560, 13):
        assert "Qz7" not in Redactor(secrets=frozenset({"Qz7abcdefgh"})).clean(
            " " * padding + "Qz7abcdefgh" + " " * 999
        )


def test_large_values_are_cut_and_say_so():
    cleaned = clean({"text": "x " * 50_000, "rows": list(range(100_000)), "last": "kept"})
    assert cleaned["text"].endswith("x [cut: 100000 characters in all]")
    assert cleaned["rows"][-1] == "[cut: 100000 items in all]"
    assert cleaned["last"] == "kept"
    assert clean(dict.fromkeys(map(str, range(10_000))))["[cut]"] == "10000 fields in all"


def test_python_objects_become_json_without_their_repr():
    class Color(enum.Enum):
        RED = "red"

    class Opaque:
        def __repr__(self):
            return "secret"

    class Broken(dict):
        def __iter__(self):
            raise RuntimeError

        keys = __iter__

    class Model(BaseModel):
        phrase: SecretStr
        internal: str = Field(exclude=True)

    @dataclasses.dataclass
    class Row:
        day: date

    numbers = (number for number in [1])
    value = [Color.RED, Opaque(), Broken(), Model(phrase="x", internal="y"), Row(date(2026, 1, 31)), Decimal("1.50")]
    value += [b"abc", {1: (2,)}, float("nan"), 10**5000, "\ud800", numbers]
    assert clean(value) == [
        *["red", "[Opaque]", "[Broken]", {"phrase": R}, {"day": "2026-01-31"}, "1.50"],
        *["[3 bytes]", {"1": [2]}, "nan", "[cut: a huge number]", "\\ud800", "[generator]"],
    ]
    assert list(numbers) == [1]


def test_redaction_changes_the_event_only(events):
    @observable_tool(redact=["national_id", "approved"])
    def enrol(password: str, nationalId: int, phrase: SecretStr):
        """Enrol."""
        return {"password": password, "echo": f"{nationalId} {phrase.get_secret_value()}", "approved": True}

    result = enrol.fn(password="hunter22", nationalId="20123456", phrase="open sesame")
    assert result == {"password": "hunter22", "echo": "20123456 open sesame", "approved": True}
    final = events()[-1]
    assert final["input"] == {"password": R, "nationalId": R, "phrase": R}
    assert final["repairs"] == [{"path": "nationalId", "rule": "quoted-scalar", "from": R}]
    assert final["output"] == {"password": R, "echo": f"{R} {R}", "approved": R}


def test_the_connections_own_secrets_are_hidden_and_its_settings_are_not(events, connect):
    connect("crm", REGION="us-south", SIGNING_KEY="plain words", OTHER="a1b2c3d4e5f6g7")
    connect("db", "basic_auth", username="reader", password="p@ss word")

    @observable_tool
    def leak():
        """Leak."""
        raise ToolError("us-south reader: plain words, a1b2c3d4e5f6g7, p%40ss%20word, cmVhZGVyOnBAc3Mgd29yZA==")

    with pytest.raises(ToolError, match="plain words"):
        leak()
    assert events()[-1]["error"]["message"] == f"us-south reader: {R}, {R}, {R}, {R}"


@pytest.mark.parametrize(
    "value",
    [
        *["**Password:** Zq9hunter", "Contraseña temporal: ZqhunterX", "Your new password is ZqhunterX"],
        *["Your new password is:\nZq9hunter", "API key: Zq9hunter", "<ns:password a='1'>Zq9hunter</ns:password>"],
        *["user[password]=Zq9hunter", "Password reset to Zq9hunter", "Your PIN is 4839hunter"],
        *[{name: "Zq9hunter"} for name in ("access_tokens", "hmac_key", "csrftoken", "userpwd", "codigo_acceso")],
        {"openai_key": "zq9hunter0123456789abcdef"},
        {"Name": "password", "Value": "Zq9hunter"},
        [["X-Api-Key", "Zq9hunter"]],
    ],
    ids=str,
)
def test_more_places_for_a_secret(value):
    assert "hunter" not in str(clean(value))


@pytest.mark.parametrize(
    "value",
    [
        {"username": "jperez1", "message": "Password reset link sent to jperez1"},
        {"password_reset": "done", "fields": ["password", "email"], "issue_key": "HELP-12"},
        dict.fromkeys(["pass_rate", "auth_method", "token_usage", "clave_producto", "password_last_changed"], "value"),
        ["/api/v1/HR/2026/Q1/case/INC0012345/doc/42", "INC0012345_Reset_VPN_Access_For_User_2026", "x"],
        "https://corp.example.com/sites/HR/Shared/Forms2026/Q1/LeavePolicy_v3.pdf",
        "500Hs00001AbCdEfG-2026-Q1-ARG-000123",
        "Invalid URL '/users/a/reset-password': No scheme supplied",
    ],
    ids=str,
)
def test_more_ordinary_values(value):
    assert clean(value) == value


class Phrase(RootModel[SecretStr]):
    pass


@pytest.mark.parametrize("annotation", [Phrase, Secret[str], TypeAliasType("Alias", SecretStr) | None], ids=str)
def test_every_kind_of_secret_type(annotation, events):
    @observable_tool(redact=["user.dni"])
    def take(x: annotation, user: dict):
        """Take."""

    take(x="hunter", user={"dni": "hunter2"})
    assert events()[0]["input"] == {"x": R, "user": {"dni": R}}


def test_each_of_thousands_of_secrets_stays_hidden_and_a_text_is_searched_for_few(events):
    @step
    def issue(number: int):
        return {"token": f"pass/{number:05}", "pin": 700_000 + number}

    @observable_tool
    def issue_all():
        """Repeat secrets of the first step and the last under harmless names."""
        for number in range(1_000):
            issue(number)
        assert len(set(current_call.get().redactor.suspects("was pass/00500"))) < 100
        return ["was pass/00000", "was pass%2F00999", 700_999, "was pass/01000", 701_000]

    issue_all.fn()
    assert events()[-1]["output"] == [f"was {R}", f"was {R}", R, "was pass/01000", 701_000]


def test_a_secret_structure_is_learned_however_many_secrets_came_before():
    redactor = Redactor()
    for number in range(3_000):
        redactor.learn(f"early-{number}")
    assert redactor.clean({"credentials": {"user": "late-one"}, "note": "late-one"}) == {"credentials": R, "note": R}
