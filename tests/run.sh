#!/usr/bin/env bash
# Sets up what the tests need, builds, and runs them. docs/testing.md describes the stages.
set -uo pipefail

# No stage may ask a cloud's metadata service for credentials.
export AWS_EC2_METADATA_DISABLED=true NO_GCE_CHECK=true NEEDLE_AZURE_MANAGED_IDENTITY=off

QUICK_STAGES=(build unit pytest)
ALL_STAGES=(format ruff mypy layers headers build unit pytest minimal abi sanitize tsan tidy)

usage() {
    cat <<EOF
Usage: tests/run.sh [--all] [--long] [--only STAGE]... [--no-setup] [-- PYTEST-ARGUMENTS]

Installs missing Debian packages and a Python environment, builds, fetches DuckDB, and runs the quick tests.

  --all          also real services, sanitizers, linters and a build with every option off
  --long         also the full-size tests
  --only STAGE   run this stage alone; may repeat: ${ALL_STAGES[*]}
  --no-setup     install nothing

Example:
  tests/run.sh --only pytest -- tests/cli -k keys_file
EOF
}

wrong_usage() {
    echo "tests/run.sh: $1 (see --help)" >&2
    exit 2
}

all=false setup=true stages=() markers=() selection=()
while (($#)); do
    case $1 in
    --all) all=true markers+=(--all) ;;
    --long) markers+=(--long) ;;
    --no-setup) setup=false ;;
    --only)
        [[ -n ${2-} && " ${ALL_STAGES[*]} " == *" $2 "* ]] || wrong_usage "--only takes one of: ${ALL_STAGES[*]}"
        stages+=("$2")
        shift
        ;;
    -h | --help) usage && exit ;;
    --) selection=("${@:2}") && break ;;
    *) wrong_usage "unknown argument '$1'" ;;
    esac
    shift
done
if ((${#stages[@]} == 0)); then
    if $all; then stages=("${ALL_STAGES[@]}"); else stages=("${QUICK_STAGES[@]}"); fi
fi

cd "$(dirname "$0")/.." || exit
export NEEDLE_TEST_TOOLS=${NEEDLE_TEST_TOOLS:-$HOME/.cache/needle-tests}
venv=${NEEDLE_TEST_VENV:-$NEEDLE_TEST_TOOLS/venv}
python=$venv/bin/python
build=$(realpath -m "${NEEDLE_BUILD_DIR:-build}")
cores=$(nproc)
results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT
trap 'exit 130' INT

# Whether any of the named stages will run.
runs() {
    local stage
    for stage; do [[ " ${stages[*]} " == *" $stage "* ]] && return; done
    return 1
}

# install_requirements FILE...: asks pip only for a set of pins that it has not installed yet.
install_requirements() {
    local stamp file arguments=()
    stamp=$venv/installed-$(cat "$@" | sha256sum | cut -c1-16)
    if ! "$python" -m pip --version >/dev/null 2>&1; then
        rm -f "$venv"/installed-*
        "${PYTHON:-python3}" -m venv "$venv"
    fi
    [[ -e $stamp ]] && return
    for file; do arguments+=(-r "$file"); done
    rm -f "$venv"/installed-*
    "$python" -m pip install --quiet --disable-pip-version-check "${arguments[@]}"
    touch "$stamp"
}

stage_setup() {
    local script packages=(cmake/debian-packages.txt tests/debian-packages.txt) pins=(tests/requirements.txt)
    if $all || runs format ruff mypy abi tidy; then
        packages+=(tests/debian-packages-all.txt)
        pins+=(tests/requirements-*.txt)
    fi
    cmake/install-packages.sh "${packages[@]}"
    install_requirements "${pins[@]}"
    if $all && runs pytest sanitize; then
        for script in tests/services/*.sh; do
            echo "$script"
            PYTHON=$python bash "$script"
        done
    fi
}

# configure FOLDER OPTION...: a folder that exists keeps its generator.
configure() {
    local generator=()
    [[ -e $1/CMakeCache.txt ]] || ! command -v ninja >/dev/null || generator=(-G Ninja)
    cmake -S . -B "$@" "${generator[@]}" --log-level=WARNING >/dev/null
}

# compile FOLDER OPTION...
compile() {
    local log=$results/compile.log
    cmake --build "$@" --parallel "$cores" >"$log" 2>&1 || { grep -v '^\[' "$log" && return 1; }
}

# run_cmocka FOLDER
run_cmocka() {
    local status=0
    ctest --test-dir "$1" --parallel "$cores" --timeout 600 --output-on-failure --no-tests=error || status=$?
    grep -c '^\[       OK \]' "$1/Testing/Temporary/LastTest.log" >"$results/$stage.cmocka" || true
    return $status
}

# run_pytest FOLDER ARGUMENT...
run_pytest() {
    NEEDLE_BUILD_DIR=$1 "$python" -m pytest -q -p no:cacheprovider \
        --junitxml="$results/$stage.xml" "${@:2}"
}

# run_suite FOLDER: a file's tests stay on one worker, so that its servers start once.
run_suite() {
    run_pytest "$1" -n "$((cores < 4 ? cores : 4))" --dist loadfile --durations 10 "${markers[@]}" "${selection[@]}"
}

with_tests=(-DNEEDLE_BUILD_TESTS=ON -DNEEDLE_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$python")

stage_build() {
    configure "$build" "${with_tests[@]}" -DNEEDLE_WERROR=ON
    compile "$build"
    # This refills the cache of downloads for the tests that build, and says why if DuckDB cannot be fetched.
    local fetch=$build/lib/needle/fetch-duckdb.sh
    if $setup && [[ -x $fetch ]]; then
        "$fetch" || echo "Going on without DuckDB, so the tests of SQL will fail." >&2
    fi
}

stage_unit() {
    runs build || stage_build
    run_cmocka "$build"
}

stage_pytest() {
    runs build || stage_build
    run_suite "$build"
}

stage_sanitize() {
    local status=0 folder=$build/sanitize compiler=${CC:-cc}
    configure "$folder" "${with_tests[@]}" -DNEEDLE_SANITIZE=address,undefined -DCMAKE_BUILD_TYPE=Sanitize \
        -DCMAKE_C_FLAGS_SANITIZE=-O1
    compile "$folder"
    ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 run_cmocka "$folder" || status=$?
    # Python can load a sanitized library only after the runtime, which in turn needs libstdc++ to intercept
    # the exceptions of pyarrow and DuckDB. conftest.py takes both settings back for child processes.
    LD_PRELOAD="$("$compiler" -print-file-name=libasan.so) $("$compiler" -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 run_suite "$folder" --capture=sys || status=$?
    return $status
}

# Unoptimised and without the options that the test does not reach, since building is most of its time.
stage_tsan() {
    local folder=$build/tsan
    configure "$folder" -DNEEDLE_BUILD_TESTS=ON -DNEEDLE_SANITIZE=thread -DCMAKE_BUILD_TYPE=Sanitize \
        -DNEEDLE_WITH_{REMOTE,ICEBERG,DELTA,POSTGRES,KAFKA}=OFF
    compile "$folder" --target test_helpers test_threads needle_sql_runtime
    # GCC 12's runtime cannot start where the kernel randomises many bits of an address.
    local fixed=(setarch --addr-no-randomize)
    "${fixed[@]}" true 2>/dev/null || fixed=()
    "${fixed[@]}" "$folder/tests/unit/test_helpers"
    # GLib's own allocator passes memory between threads under locks that ThreadSanitizer cannot see.
    G_SLICE=always-malloc "${fixed[@]}" "$folder/tests/unit/test_threads"
}

configure_minimal() {
    local off
    mapfile -t off < <(sed -n 's/^option(\(NEEDLE_WITH_[A-Z0-9_]*\).*/-D\1=OFF/p' CMakeLists.txt)
    configure "$build/minimal" "${off[@]}" -DNEEDLE_WERROR=ON -DCMAKE_BUILD_TYPE=Debug
}

stage_minimal() {
    configure_minimal
    compile "$build/minimal"
    run_pytest "$build/minimal" tests/frame/check_minimal.py tests/frame/test_exports.py
}

stage_abi() {
    configure_minimal
    compile "$build/minimal"
    tests/abi/check.sh "$build/minimal/lib/libneedle.so"
}

stage_format() {
    find include lib cli daemon bindings examples tests -name 'build*' -type d ! -path 'lib/*' -prune -o \
        \( -name '*.[ch]' -o -name '*.cpp' \) -print0 | xargs -0 clang-format --dry-run --Werror
}

stage_tidy() {
    runs build || stage_build
    configure_minimal
    "$python" tests/frame/tidy.py "$build" "$build/minimal"
}

stage_ruff() {
    "$python" -m ruff check --no-cache .
    "$python" -m ruff format --no-cache --check .
}

stage_mypy() {
    "$python" -m mypy --cache-dir "$build/mypy"
}

stage_layers() {
    run_pytest "$build" tests/frame/check_layers.py
}

stage_headers() {
    run_pytest "$build" tests/frame/check_headers.py
}

summary=() failed=()

# A stage stops at its first failing command, but the later stages still run.
run_stage() {
    local stage=$1 started=$SECONDS outcome=ok
    echo "== $stage"
    (
        set -e
        "stage_$stage"
    )
    # Not `|| ...` above: that would turn `set -e` off inside.
    (($? == 0)) || { outcome=FAILED && failed+=("$stage"); }
    summary+=("$(printf '%-10s %-7s %4d s' "$stage" "$outcome" $((SECONDS - started)))")
}

for name in $($setup && echo setup) "${stages[@]}"; do
    run_stage "$name"
    [[ " ${failed[*]} " =~ \ (setup|build)\  ]] && break
done

echo "== summary"
printf '%s\n' "${summary[@]}"
[[ -x $python ]] && "$python" tests/frame/count.py "$results"
if ((${#failed[@]})); then
    echo "FAILED after $SECONDS s: ${failed[*]}"
    exit 1
fi
echo "All passed in $SECONDS s."
