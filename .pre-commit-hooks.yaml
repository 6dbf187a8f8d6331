- id: wxokit-lint
  name: wxokit lint
  description: Finds the faults in a watsonx Orchestrate project's agents, connections, toolkits, specs and tools.
  entry: wxokit lint
  language: python
  # Renaming or deleting a tool breaks the files that name it, so the whole project is linted every time.
  pass_filenames: false
  always_run: true
