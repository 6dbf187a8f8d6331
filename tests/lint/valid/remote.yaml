spec_version: v1
kind: mcp
name: crm
description: Contacts and deals.
url: https://crm.example.com/mcp
transport: streamable_http
tools: [get_contact]
connections: [crm]
allowed_context: [tenant_id]
