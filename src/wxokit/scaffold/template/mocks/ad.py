"""A stand-in for the company directory."""

import secrets

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, StrictBool

app = FastAPI(title="Directory mock")

USERS = {"admin", "jperez"}


class Reset(BaseModel):
    # Strict, so that a tool which passes on the text "false" fails here and not in production.
    notify: StrictBool = True


@app.post("/users/{username}/reset-password")
def reset_password(username: str, reset: Reset) -> dict[str, str | bool]:
    if username not in USERS:
        raise HTTPException(404, f"There is no user {username}. Ask for the exact login name.")
    return {"username": username, "temp_password": secrets.token_urlsafe(12), "notified": reset.notify}
