"""For tools that import the decorator from the project."""

from wxokit import observable_tool

__all__ = ["observable_tool"]
