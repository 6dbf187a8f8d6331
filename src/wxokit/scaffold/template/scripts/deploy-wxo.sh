#!/bin/sh
# Deploys this project. Arguments go to `wxokit deploy`: try --plan first.
# With BACKEND_URL set, the backend's tools come from the spec that it serves there, and call it there.
set -eu
cd "$(dirname "$0")/.."
exec wxokit deploy ${BACKEND_URL:+--backend "$BACKEND_URL"} "$@"
