spec_version: v1
kind: knowledge_base
name: manuals
description: Product manuals.
conversational_search_tool:
  query_source: Agent
  agent_query_description: What to look for.
  input_schema: {type: object}
  supports_full_document: false
  generation: {enabled: true, generated_response_length: Concise}
  index_config:
    - app_id: search
      open_search: {index: manuals, embedding_mode: client, embedding_model_id: slate, vector_field: v, text_field: t, search_mode: hybrid}
    - astradb: {data_type: collection, limit: 5, field_mapping: {title: t, custom_fields: {page: p}}}
