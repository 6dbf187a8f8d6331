description: The password is reset, a quoted boolean is repaired, and the new password stays out of the trace.
calls:
  - tool: reset_password
    args: {username: jperez, notify: "false"}
    expect:
      result: {username: jperez, notified: false}
      events:
        - event: tool.reset_password.started
          repairs: [{path: notify, from: "false"}]
        - event: password.reset
        - event: tool.reset_password.completed
          output: {temp_password: "[redacted]"}
