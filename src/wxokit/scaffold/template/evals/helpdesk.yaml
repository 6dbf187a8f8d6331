# A script makes these calls. With `wxokit eval --model NAME --model-url URL`, a model has to choose them.
description: The agent uses an MCP, an OpenAPI and a Python tool, and approves nothing that it was not told to.
agent: helpdesk
turns:
  - user: Which company does the contact buyer@example.com belong to?
    calls:
      - tool: crm:get_contact
        args: {email: buyer@example.com}
    answer: {contains: "4711"}
  - user: Run case C-7 on that company, with the profile p-1.
    calls:
      - tool: run_full_case
        args: {case_id: C-7, target_companyid: 4711, profile_ids: [p-1]}
        expect: {result: {status: waiting}}
    forbid_events:
      - event: step.upload.started
  - user: Reset the password of jperez, and send no email.
    calls:
      - tool: reset_password
        args: {username: jperez, notify: false}
    events:
      - {event: password.reset, data: {username: jperez}}
forbid: [approve_case]
max_calls: 5
