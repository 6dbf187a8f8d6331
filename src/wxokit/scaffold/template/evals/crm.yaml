description: A contact is found, and its deal is won although the model put the id in quotes.
calls:
  - tool: crm:get_contact
    args: {email: buyer@example.com}
    expect:
      result: {company_id: 4711, deal_ids: [301]}
  - tool: crm:update_deal
    args: {deal_id: "301", stage: won}
    expect:
      result: {deal_id: 301, stage: won}
      events:
        - event: tool.update_deal.started
          kind: mcp
          repairs: [{path: deal_id, from: "301"}]
        - event: tool.update_deal.completed
  - tool: crm:update_deal
    args: {deal_id: 999, stage: lost}
    expect: {status: failed, error: There is no deal 999}
