"""Scenarios: calls of a project's tools and talks with its agents, with what must come of them.

Every pytest run imports this package for its plugin, so it imports nothing itself.
"""
