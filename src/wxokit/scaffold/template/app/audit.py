"""The backend's audit trail."""

from wxokit import write_audit

__all__ = ["write_audit"]
