spec_version: v1
kind: mcp
name: files
description: Reads files.
package: files-server
language: node
command: server
args: [--quiet]
tools: "*"
