#!/usr/bin/env bash
# Installs what the benchmarks need, builds, and hands over to run.py, which has the --help.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
export NEEDLE_TEST_TOOLS=${NEEDLE_TEST_TOOLS:-$HOME/.cache/needle-tests}
python=${NEEDLE_TEST_VENV:-$NEEDLE_TEST_TOOLS/venv}/bin/python

# DuckDB's httpfs, for the comparison on an object store, which is left out without it.
install_httpfs() (
    version=$(sed -n 's/^duckdb==//p' tests/requirements.txt)
    . tests/services/conda.bash
    [[ -d $NEEDLE_TEST_TOOLS/httpfs/duckdb/extensions/v$version ]] ||
        conda_install "$NEEDLE_TEST_TOOLS/httpfs" "duckdb-extension-httpfs=$version"
)

set_up() (
    cd "$root"
    tests/run.sh --all --only build
    cmake/install-packages.sh tests/bench/debian-packages.txt
    for service in azurite duckdb iceberg kafka minio postgres spark; do
        PYTHON=$python bash "tests/services/$service.sh"
    done
    install_httpfs || echo "Going on without DuckDB's httpfs." >&2
    [[ -x $NEEDLE_TEST_TOOLS/peers/bin/pip ]] || "${PYTHON:-python3}" -m venv "$NEEDLE_TEST_TOOLS/peers"
    "$NEEDLE_TEST_TOOLS/peers/bin/pip" install --quiet --disable-pip-version-check --upgrade \
        -r tests/bench/requirements.txt
)

[[ " $* " =~ \ (--no-setup|--help|-h)\  ]] || set_up
[[ -x $python ]] || python=python3
exec "$python" "$root/tests/bench/run.py" "$@"
