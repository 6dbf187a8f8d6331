"""Shows events to people."""
