"""`observable_tool`: the only part of the runtime that imports the ADK."""
