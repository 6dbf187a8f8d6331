# Its token is the gateway's WXOKIT_GATEWAY_TOKEN.
spec_version: v1
kind: connection
app_id: crm
environments:
  draft:
    kind: bearer
    type: team
  live:
    kind: bearer
    type: team
