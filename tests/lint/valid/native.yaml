spec_version: v1
kind: native
name: helpdesk
display_name: Help desk
description: Resets passwords.
instructions: Ask for the username.
llm: groq/openai/gpt-oss-120b
style: planner
custom_join_tool: join
coordination: parallel
hidden: false
context_variables: [user_id]
collaborators: [billing, payroll]
tools: [reset_password, "crm:get_contact"]
toolkits: []
knowledge_base: [policies]
language_support: [English]
guidelines:
  - {condition: The user is locked out., action: Offer a reset., tool: reset_password}
plugins:
  agent_pre_invoke: [{plugin_name: screen}]
  agent_post_invoke: []
chat_with_docs:
  enabled: true
  vector_index: {chunk_size: 400, extraction_strategy: express}
  hap_filtering: {output: {enabled: true, threshold: 0.5}}
starter_prompts:
  prompts: [{id: one, title: Reset, prompt: Reset my password., state: active}]
welcome_content: {welcome_message: Hello, description: Ask me.}
tool_shortlisting: {enabled: true, max_tools: 5}
llm_config: {temperature: 0}
