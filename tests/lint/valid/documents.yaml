spec_version: v1
kind: knowledge_base
name: policies
description: Company policies.
documents: [{path: documents.yaml, url: "https://docs.example.com"}]
vector_index: {embeddings_model_name: slate, limit: 5}
id: 0b6f5c1e-52a4-4a4e-9f0c-3d2f1a7b8c9d
created_on: 2026-01-31T09:00:00Z
