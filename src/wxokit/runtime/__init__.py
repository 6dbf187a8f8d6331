"""What ships inside every built tool.

The platform starts a new process for each call and compiles this code anew, so whatever a plain call does not need
is imported where it is used.
"""
