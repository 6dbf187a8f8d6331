"""Scenarios: calls of a project's tools, with what must come of them."""
