#!/usr/bin/env bash
# Builds a wheel that needs nothing of its host but glibc, zlib and the C++ runtime.
#
# Usage: bindings/python/build-wheel.sh [OUT_DIR [PLAIN_WHEEL]]
#
# OUT_DIR defaults to dist/. With PLAIN_WHEEL, which `pip wheel` built on this machine, nothing is compiled.
set -euo pipefail

source=$(realpath "$(dirname "$0")/../..")
out=$(realpath -m "${1:-$source/dist}")
mkdir -p "$out"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${PYTHON:-python3}" -m venv "$work/tools"
export PATH=$work/tools/bin:$PATH PIP_DISABLE_PIP_VERSION_CHECK=1
pip install --quiet --no-compile auditwheel==6.8.2 'patchelf>=0.17' wheel

if (($# >= 2)); then
    cp "$2" "$work"
else
    pip wheel --quiet --no-deps --wheel-dir "$work" "$source"
fi

# libneedle loads these libraries at their first use, so auditwheel cannot see that they are needed. A copy
# beside libneedle is found before the host's, and auditwheel then bundles what that copy links.
wheel unpack --dest "$work/unpacked" "$work"/*.whl >/dev/null
lib=$(echo "$work"/unpacked/*/needle/lib)
for loaded in libcurl:libcurl.so.4 libpq:libpq.so.5 rdkafka:librdkafka.so.1; do
    package=${loaded%:*} name=${loaded#*:}
    if grep --quiet --fixed-strings "$name" "$lib"/libneedle.so.*; then
        cp --dereference "$(pkg-config --variable=libdir "$package")/$name" "$lib"
    fi
done

# DuckDB links only what every host has, so it is set aside, and ships exactly as its makers built it.
if [[ -d $lib/needle ]]; then
    [[ -e $lib/needle/libduckdb.so ]] || "$lib/needle/fetch-duckdb.sh"
    mv "$lib/needle/libduckdb.so" "$work"
fi
mkdir "$work/packed"
wheel pack --dest-dir "$work/packed" "$work"/unpacked/* >/dev/null

auditwheel repair --plat auto --wheel-dir "$work/repaired" "$work"/packed/*.whl

# The manylinux policy expects every host to have GLib and expat, but slim container images do not. Like
# auditwheel's, these copies get names of their own, so that they never stand in for the host's.
wheel unpack --dest "$work/final" "$work"/repaired/*.whl >/dev/null
cd "$work"/final/*/
mapfile -t own < <(find needle/lib needle/bin -type f \( -name '*.so*' -o -perm -u+x \) ! -name '*.sh')
renames=()
while read -r name _ path _; do
    cp --dereference "$path" "needle.libs/needle-$name"
    patchelf --set-soname "needle-$name" "needle.libs/needle-$name"
    patchelf --force-rpath --set-rpath "\$ORIGIN" "needle.libs/needle-$name"
    renames+=(--replace-needed "$name" "needle-$name")
done < <(ldd "${own[@]}" | awk '$1 ~ /^lib(glib|gobject|pcre|ffi\.|expat)/ && !seen[$1]++')
for file in "${own[@]}" needle.libs/*; do
    patchelf "${renames[@]}" "$file"
done
patchelf --force-rpath --set-rpath "\$ORIGIN" needle.libs/libthrift*
[[ ! -d needle/lib/needle ]] || mv "$work/libduckdb.so" needle/lib/needle
wheel pack --dest-dir "$out" .
