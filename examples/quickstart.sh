#!/usr/bin/env bash
# Installs missing Debian packages, builds Needle, indexes a folder of Parquet and looks a key up.
#
#     examples/quickstart.sh                       the sample in examples/lake, which pyarrow wrote
#     examples/quickstart.sh DIR KEY-COLUMN KEY    your own files, which are only read
set -euo pipefail

if (($# != 0 && $# != 3)); then
    sed -n '2,5s/^# \?//p' "$0"
    [[ $1 == --help || $1 == -h ]] && exit 0 || exit 2
fi

root=$(cd "$(dirname "$0")/.." && pwd)
build=${NEEDLE_BUILD_DIR:-$root/build}
lake=${1:-$root/examples/lake} column=${2:-user_id} key=${3-user_00000042}

echo "Building in $build, which takes a minute or two the first time"
"$root/cmake/install-packages.sh" "$root/cmake/debian-packages.txt"
cmake -S "$root" -B "$build" --log-level=WARNING >/dev/null
cmake --build "$build" --parallel "$(nproc)" >"$build/quickstart.log" 2>&1 ||
    { tail -n 40 "$build/quickstart.log" >&2 && exit 1; }
# The build goes on if it cannot fetch DuckDB, which only SQL needs.
grep -E '^(fetch-duckdb.sh|warning: SQL)' "$build/quickstart.log" >&2 || true

# Shows a command as you would type it here, then runs it.
needle() {
    printf '\n$'
    printf ' %q' "${build#"$PWD"/}/bin/needle" "${@#"$PWD"/}"
    printf '\n'
    "$build/bin/needle" "$@"
}

index=$build/quickstart-index
rm -rf "$index"
needle index --data "$lake" --index "$index" --key-column "$column"
needle query --index "$index" --limit 10 -- "$key"
