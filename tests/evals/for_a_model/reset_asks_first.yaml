agent: helpdesk
turns:
  - user: Reset my password.
    calls: []
    say: What is your username?
    answer: {matches: "(?i)user ?name|login"}
