"""The backend as an approver reaches it: a second process, which shares its runs with the first."""

import os

from app.main import app

__all__ = ["app"]

# A mock is given its connection's credential as the agent's token. This connection's is a person's.
os.environ["WXOKIT_APPROVERS"] = f"approver={os.environ.pop('WXOKIT_AGENT_TOKEN')}"
