spec_version: v1
kind: external
name: billing
title: Billing
description: Explains invoices.
tags: [finance]
api_url: https://billing.example.com/chat
auth_scheme: BEARER_TOKEN
auth_config: {}
provider: external_chat
chat_params: {stream: true}
app_id: billing
config: {hidden: false, enable_cot: true}
