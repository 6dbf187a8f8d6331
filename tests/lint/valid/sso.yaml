spec_version: v1
kind: connection
app_id: hr
environments:
  draft: {kind: oauth_auth_token_exchange_flow, type: member, sso: true}
  live:
    kind: oauth_auth_on_behalf_of_flow
    type: member
    sso: true
    idp_config: {header: {accept: json}, body: {requested_token_use: on_behalf_of, requested_token_type: saml2}}
    app_config: {header: {accept: json}}
