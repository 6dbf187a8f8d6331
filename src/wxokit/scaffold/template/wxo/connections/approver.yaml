# Each member enters their own API key: their token in the backend's WXOKIT_APPROVERS.
spec_version: v1
kind: connection
app_id: approver
environments:
  draft:
    kind: api_key
    type: member
    name: X-Approver-Token
  live:
    kind: api_key
    type: member
    name: X-Approver-Token
