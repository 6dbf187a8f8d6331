# Set the repository variable WXOKIT_SOURCE to where pip finds wxokit: a git URL, or the path of a wheel.
name: check

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12" # the platform's
      - name: Install
        env:
          WXOKIT_SOURCE: ${{ vars.WXOKIT_SOURCE }}
        run: pip install "${WXOKIT_SOURCE:?set this repository variable}" -r wxo/tools/python/requirements.txt
      - run: wxokit lint --format github
      - run: wxokit check
