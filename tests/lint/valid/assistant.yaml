spec_version: v1
kind: assistant
name: payroll
description: Explains payslips.
nickname: pay
api_version: "2023-06-15"
config:
  assistant_id: one
  service_instance_url: https://assistant.example.com
  auth_type: MCSP
  app_id: payroll
