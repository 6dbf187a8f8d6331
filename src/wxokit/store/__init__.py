"""Where a project keeps its events."""
