description: A case runs with mangled arguments, and can then be read back by a reference that holds a slash.
calls:
  - tool: run_case
    args: {case_id: 2024/001, target_companyid: "4711", profile_ids: '["p-1", "p-2"]'}
    expect:
      result: {target_companyid: 4711, profile_ids: [p-1, p-2]}
      events:
        - {event: tool.run_case.started, case_id: 2024/001}
        - {event: profile.built, data: {profile: p-1}}
        - {event: tool.run_case.completed}
  - tool: get_case_status
    args: {case_id: 2024/001}
    expect:
      result: {status: done}
  - tool: run_case
    args: {case_id: 2024/002, target_companyid: "15.000", profile_ids: []}
    expect: {status: refused, error: thousands or decimals}
