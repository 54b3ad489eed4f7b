#!/bin/bash
# Installs DuckDB 2, for tests/support/libduckdb.py. The build itself fetches the default, DuckDB 1.
set -euo pipefail

exec "$(dirname "$0")/../../cmake/fetch-duckdb.sh" "${NEEDLE_TEST_TOOLS:-$HOME/.cache/needle-tests}/duckdb-2" 2
