"""Tools for the company directory."""

from typing import Any

from wxokit import observable_tool, service, write_audit


@observable_tool(name="reset_password", domain="ad", connections=["ad_demo"], permission="write_only")
def reset_password(username: str, notify: bool = True) -> dict[str, Any]:
    """Reset a user's directory password and get a temporary one.

    Args:
        username: The user's login name, exactly as they gave it.
        notify: Whether the directory emails the user about the reset.

    Returns:
        The username, the temporary password, and whether the user was emailed.
    """
    reset: dict[str, Any] = service("ad_demo").post(
        "/users/{username}/reset-password", path={"username": username}, json={"notify": notify}
    )
    write_audit(None, "password.reset", {"username": username})
    return reset
