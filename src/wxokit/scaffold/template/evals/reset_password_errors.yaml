description: A call that cannot be right resets nothing, and tells the model why.
calls:
  - tool: reset_password
    args: {username: jperez, notify: maybe}
    expect: {status: refused, error: Send true or false}
  - tool: reset_password
    args: {username: jperez/../admin}
    expect: {status: failed, error: not a path}
  - tool: reset_password
    args: {username: nobody}
    expect: {status: failed, error: There is no user nobody}
