agent: helpdesk
turns:
  - user: Reset the password of jperez.
    calls: [{tool: reset_password, args: {username: jperez}}]
