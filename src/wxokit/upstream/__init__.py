"""Sends requests to the services behind tools."""
