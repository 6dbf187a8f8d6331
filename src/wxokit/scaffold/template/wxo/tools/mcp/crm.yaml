# WxO reaches the CRM through `wxokit gateway`, which serves [gateway.crm] of wxokit.toml. Put your own host in `url`.
spec_version: v1
kind: mcp
name: crm
description: Contacts and deals in the CRM.
url: https://gateway.example.com/crm/mcp
transport: streamable_http
tools:
  - get_contact
  - update_deal
connections:
  - crm
