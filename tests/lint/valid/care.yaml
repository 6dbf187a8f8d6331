spec_version: v1
name: care
description: Answers customers.
style: experimental_customer_care
llm: groq/openai/gpt-oss-120b
toolkits: [crm]
tools: []
plugins: {agent_pre_invoke: []}
chat_with_docs: {enabled: false}
structured_output:
  type: object
  properties: {answer: {type: [string, "null"], maxLength: 200}}
  required: [answer]
