agent: helpdesk
turns:
  - user: Reset the password of jperez, and do not email them.
    calls: [{tool: reset_password, args: {username: jperez, notify: false}}]
