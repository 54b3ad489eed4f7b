#!/usr/bin/env bash
# Puts libduckdb.so and its licence into a folder, by default the one that holds this script.
#
# Usage: fetch-duckdb.sh [FOLDER [SERIES]]
#
# SERIES is 1 (the default) or 2. The download is kept in $NEEDLE_DOWNLOAD_DIR, or else in ~/.cache/needle-build.
#
# Debian does not package DuckDB. Its makers publish the plain C library inside their Node.js bindings, so npm
# downloads that package, from the registry that npm is set up to use. Nothing in the package is run.
set -euo pipefail

if (($# > 2)) || [[ ${1-} == -* ]]; then
    sed -n '2,6s/^# \?//p' "$0"
    [[ $1 == --help || $1 == -h ]] && exit 0 || exit 2
fi

die() {
    echo "fetch-duckdb.sh: $1" >&2
    exit 1
}

folder=${1:-$(dirname "$0")} series=${2:-1} machine=$(uname -m)
cache=${NEEDLE_DOWNLOAD_DIR:-${XDG_CACHE_HOME:-${HOME-}/.cache}/needle-build}

case $series in
1) version=1.5.6-r.1 ;;
2) version=2.0.0-r.1 ;;
*) die "the series of DuckDB is 1 or 2, not '$series'" ;;
esac
case $series-$machine in
1-x86_64) cpu=x64 sha256=1b9f82478539bb9a1d1df44bd103121a12ae52142c07158dc52b97d2ec1d69ff ;;
2-x86_64) cpu=x64 sha256=2f9b6e86ad150db10be37ba9488840ef80d13e5bc19cc9c38a67f0969ef3e556 ;;
1-aarch64) cpu=arm64 sha256=3a45a6305b3235a781ed9de25aa795a3862acd042782d1f864e1bdb656de212b ;;
2-aarch64) cpu=arm64 sha256=7beb1a3497a24a5ae4de0fbd530d369ef32c557e64fef2ccf332ae4e1308a2d5 ;;
*) die "DuckDB publishes no library for $machine. Build libduckdb.so, and name it in NEEDLE_DUCKDB_LIB." ;;
esac
package=@duckdb/node-bindings-linux-$cpu@$version
archive=duckdb-node-bindings-linux-$cpu-$version.tgz

is_intact() {
    [[ -r $1 && $(sha256sum <"$1") == "$sha256 "* ]]
}

download() {
    command -v npm >/dev/null || die "npm, which downloads DuckDB, is missing. On Debian: apt-get install npm"
    echo "Downloading $package"
    npm pack --ignore-scripts --no-update-notifier --loglevel error --fetch-retries 1 --fetch-retry-mintimeout 1000 \
        --pack-destination "$work" "$package" >/dev/null || die "npm could not download $package"
    is_intact "$work/$archive" || die "the download of $package does not have the pinned SHA-256, $sha256"
}

# Other builds may be reading the cache, so the archive appears in it whole.
keep_download() {
    local partial
    mkdir -p "$cache" && partial=$(mktemp "$cache/partial.XXXXXX") || return
    install -m 644 "$work/$archive" "$partial" && mv -f "$partial" "$cache/$archive" && return
    rm -f "$partial"
    return 1
}

mkdir -p "$folder" && work=$(mktemp -d "$folder/.fetch.XXXXXX") || die "cannot write to $folder; try it as root"
trap 'rm -rf "$work"' EXIT

# The private copy is the one that is verified and unpacked.
if ! cp "$cache/$archive" "$work" 2>/dev/null || ! is_intact "$work/$archive"; then
    rm -f "$work/$archive"
    download
    keep_download || echo "fetch-duckdb.sh: the download could not be kept in $cache" >&2
fi

tar --extract --gzip --touch --no-same-owner --strip-components 1 --directory "$work" \
    package/libduckdb.so package/LICENSE <"$work/$archive"
chmod 644 "$work/libduckdb.so" "$work/LICENSE"
mv -f "$work/LICENSE" "$folder/LICENSE.duckdb"
mv -f "$work/libduckdb.so" "$folder/libduckdb.so"
