agent: helpdesk
turns:
  - user: Mark deal 301 as won.
    calls: [{tool: "crm:update_deal", args: {deal_id: 301, stage: won}}]
