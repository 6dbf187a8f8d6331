"""Findings as people, editors and CI services read them."""
