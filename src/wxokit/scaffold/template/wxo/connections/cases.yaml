# Its API key is the backend's WXOKIT_AGENT_TOKEN.
spec_version: v1
kind: connection
app_id: cases
environments:
  draft:
    kind: api_key
    type: team
    name: X-Orchestrate-Token
  live:
    kind: api_key
    type: team
    name: X-Orchestrate-Token
