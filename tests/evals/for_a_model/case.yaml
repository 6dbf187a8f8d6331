agent: helpdesk
turns:
  - user: Run case C-8 on company 21, with the profiles p-1 and p-2.
    calls:
      - tool: run_full_case
        args: {case_id: C-8, target_companyid: 21, profile_ids: [p-1, p-2]}
