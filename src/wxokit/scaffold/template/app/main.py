"""The cases backend. The agent gets the operations in PUBLIC, and no others."""

import os
import secrets

from app.audit import write_audit
from fastapi import FastAPI, Header, HTTPException
from pydantic import BaseModel, Field

from wxokit.backend import expose

PUBLIC = {"POST /api/v1/cases/run", "GET /api/v1/cases/{case_id}"}

app = FastAPI(title="Cases")


class RunCaseInput(BaseModel):
    case_id: str = Field(description="The case's reference, exactly as the user gave it.")
    target_companyid: int = Field(description="The id of the company to look into.")
    profile_ids: list[str] = Field(description="The profiles to build.")


class Case(RunCaseInput):
    status: str


# In memory, so they last as long as the process. Put your database here.
CASES: dict[str, Case] = {}


@app.post("/api/v1/cases/run")
def run_case(request: RunCaseInput) -> Case:
    """Open a case on a company, and build its profiles."""
    for profile in request.profile_ids:
        write_audit(request.case_id, "profile.built", {"profile": profile})
    case = CASES[request.case_id] = Case(**request.model_dump(), status="done")
    return case


@app.get("/api/v1/cases/{case_id:path}")
def get_case_status(case_id: str) -> Case:
    """Get a case and its status by its reference."""
    if case_id not in CASES:
        raise HTTPException(404, f"There is no case {case_id}. Check the reference, or run the case first.")
    return CASES[case_id]


@app.post("/api/v1/admin/purge")
def purge_cases(x_admin_token: str = Header()) -> dict[str, int]:
    """Forget every case. This is for administrators, and the agent's token does not open it."""
    expected = os.environ.get("ADMIN_TOKEN")
    if not expected or not secrets.compare_digest(x_admin_token.encode(), expected.encode()):
        raise HTTPException(401, "The administrator's token is wrong.")
    count = len(CASES)
    CASES.clear()
    return {"purged": count}


# The agent's token is WXOKIT_AGENT_TOKEN. Without one, the public operations refuse to serve.
expose(app, PUBLIC, domain="cases")
