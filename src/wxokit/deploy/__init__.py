"""Makes a tenant match a project: `sources` reads the project, `planning` compares, and `applying` writes."""
