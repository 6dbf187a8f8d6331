spec_version: v1
kind: connection
app_id: crm
resource: {component: knowledge, category: milvus}
environments:
  draft: {kind: key_value, type: team, sso: false}
  live: {security_scheme: oauth2, auth_type: oauth2_client_creds, preference: team, server_url: "https://crm.example.com"}
