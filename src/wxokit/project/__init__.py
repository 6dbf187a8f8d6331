"""Finds and reads a project's files. Nothing here runs them."""
