agent: helpdesk
turns:
  - user: What is the status of case C-404?
    calls:
      - {tool: get_case_status, args: {case_id: C-404}, expect: {status: failed}}
