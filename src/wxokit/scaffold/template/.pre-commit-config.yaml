# `pre-commit install` turns this on. It runs the wxokit on your PATH, which requirements-dev.txt installs.
repos:
  - repo: local
    hooks:
      - id: wxokit-lint
        name: wxokit lint
        entry: wxokit lint
        language: system
        pass_filenames: false
        always_run: true
