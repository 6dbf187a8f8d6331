"""A stand-in for a CRM's MCP server. Like a third party's, it repairs nothing and writes no trace."""

from typing import Annotated, Literal

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

server = MCPServer("crm", log_level="WARNING")

Stage = Literal["open", "won", "lost"]


class Deal(BaseModel):
    deal_id: int
    stage: Stage
    amount: int


class Contact(BaseModel):
    email: str
    name: str
    company_id: int
    deal_ids: list[int]


# In memory, so they last as long as the process.
DEALS = {301: Deal(deal_id=301, stage="open", amount=12_000)}
CONTACTS = {"buyer@example.com": Contact(email="buyer@example.com", name="Purchasing", company_id=4711, deal_ids=[301])}


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def get_contact(email: Annotated[str, Field(description="The contact's email address.")]) -> Contact:
    """Get a customer's contact, with their company's id and their deals."""
    if email.lower() not in CONTACTS:
        raise ToolError(f"There is no contact {email}. Ask for the exact address.")
    return CONTACTS[email.lower()]


@server.tool()
def update_deal(
    # Strict, so that the text "301" fails here unless the gateway has repaired it.
    deal_id: Annotated[int, Field(strict=True, description="The deal's id, from get_contact.")],
    stage: Annotated[Stage, Field(description="Where the deal now stands.")],
) -> Deal:
    """Move a deal to another stage."""
    if deal_id not in DEALS:
        raise ToolError(f"There is no deal {deal_id}. Look the contact up first.")
    DEALS[deal_id].stage = stage
    return DEALS[deal_id]


if __name__ == "__main__":
    server.run()
