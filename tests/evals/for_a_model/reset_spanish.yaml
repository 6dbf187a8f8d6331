agent: helpdesk
turns:
  - user: Reseteá la contraseña del usuario jperez, por favor.
    calls: [{tool: reset_password, args: {username: jperez}}]
