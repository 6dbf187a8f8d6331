"""The cases backend. The agent gets the operations in PUBLIC, and no others."""

import os
import secrets

from app.cases import Receipt, run_full_case
from fastapi import FastAPI, Header, HTTPException
from pydantic import BaseModel, Field

from wxokit.backend import Approver, Run, expose

PUBLIC = {"POST /api/v1/cases/run", "GET /api/v1/cases/{case_id}", "POST /api/v1/cases/{case_id}/approve"}

app = FastAPI(title="Cases")

app.post("/api/v1/cases/run")(run_full_case)


@app.get("/api/v1/cases/{case_id:path}")
def get_case_status(case_id: str) -> Run[Receipt]:
    """Get a case's status by its reference, and its receipt if it is done."""
    return run_full_case.status(case_id)


class Verdict(BaseModel):
    approved: bool = Field(description="True if the user approves the upload, and false if they reject it.")
    note: str = Field("", description="The user's reason, if they gave one.")


# Because it takes an Approver, this is opened by a person's own token, from WXOKIT_APPROVERS, and never by the agent's.
@app.post("/api/v1/cases/{case_id:path}/approve")
def approve_case(case_id: str, verdict: Verdict, approver: Approver) -> Run[Receipt]:
    """Approve or reject a waiting case in the user's name. Use it only when the user has told you which."""
    decide = run_full_case.approve if verdict.approved else run_full_case.reject
    return decide(case_id, approver, note=verdict.note)


@app.delete("/api/v1/admin/cases/{case_id:path}", status_code=204)
def forget_case(case_id: str, x_admin_token: str = Header()) -> None:
    """Forget a case's run, so that it can start afresh. The agent's token does not open this."""
    expected = os.environ.get("ADMIN_TOKEN")
    if not expected or not secrets.compare_digest(x_admin_token.encode(), expected.encode()):
        raise HTTPException(401, "The administrator's token is wrong.")
    run_full_case.forget(case_id)


# The agent's token is WXOKIT_AGENT_TOKEN. Without one, its operations refuse to serve.
expose(app, PUBLIC, domain="cases")
