# Its entries are BASE_URL and, if the directory asks for one, TOKEN.
spec_version: v1
kind: connection
app_id: ad_demo
environments:
  draft:
    kind: key_value
    type: team
  live:
    kind: key_value
    type: team
