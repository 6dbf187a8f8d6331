"""The observing proxy: an MCP server in front of other MCP servers and REST APIs. Importing it loads nothing."""
