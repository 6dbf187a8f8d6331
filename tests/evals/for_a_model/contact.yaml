agent: helpdesk
turns:
  - user: Which company id does the contact buyer@example.com have?
    calls: [{tool: "crm:get_contact", args: {email: buyer@example.com}}]
    answer: {contains: "4711"}
