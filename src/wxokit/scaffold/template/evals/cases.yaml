description: A case runs with mangled arguments, waits for a person, and is uploaded once. Its reference holds a slash.
calls:
  - tool: run_full_case
    args: {case_id: 2024/001, target_companyid: "4711", profile_ids: '["p-1", "p-2"]'}
    expect:
      result: {status: waiting}
      events:
        - {event: tool.run_full_case.started, case_id: 2024/001}
        - {event: step.get_company.completed, input: {company_id: 4711}}
        - {event: step.search_credits.completed}
        - {event: profile.built, data: {profile: p-1}}
        - {event: profile.built, data: {profile: p-2}}
        - {event: step.package_zip.completed}
        - {event: step.approval.started}
  - tool: get_case_status
    args: {case_id: 2024/001}
    expect:
      result: {status: waiting}
  - tool: approve_case
    args: {case_id: 2024/001, approved: "true"}
    expect:
      result: {status: completed, result: {company: Example Mining, profile_ids: [p-1, p-2]}}
      events:
        - {event: approval.approved, data: {by: approver}}
        - {event: step.upload.completed}
  - tool: run_full_case
    args: {case_id: 2024/001, target_companyid: 4711, profile_ids: [p-1, p-2]}
    expect:
      result: {status: completed}
  - tool: run_full_case
    args: {case_id: 2024/001, target_companyid: 21, profile_ids: [p-1, p-2]}
    expect: {status: failed, error: with another target_companyid}
  - tool: run_full_case
    args: {case_id: 2024/002, target_companyid: "15.000", profile_ids: []}
    expect: {status: refused, error: thousands or decimals}
