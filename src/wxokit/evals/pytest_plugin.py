"""Collects scenarios as tests."""
