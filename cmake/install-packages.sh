#!/usr/bin/env bash
# Usage: cmake/install-packages.sh LIST...
# Installs those Debian packages of the lists that are missing. With none missing it needs neither root nor
# the network. A line "# optional program: NAME" asks for that package only if no such program is on the PATH,
# and a failure to install it is only a warning.
set -euo pipefail

mapfile -t wanted < <(sed -e 's/#.*//' -e 's/[[:space:]]//g' -e '/^$/d' "$@")
mapfile -t programs < <(sed -n 's/^# optional program: //p' "$@")

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This system has no apt-get. Going on, in the hope that it has its own forms of:" \
        "${wanted[@]}" "${programs[@]}" >&2
    exit 0
fi

missing=() optional=()
for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
        missing+=("$package")
done
for program in "${programs[@]}"; do
    command -v "$program" >/dev/null || optional+=("$program")
done
all=("${missing[@]}" "${optional[@]}")
((${#all[@]})) || exit 0

as_root=()
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "There is no sudo. As root, run: apt-get update && apt-get install ${all[*]}" >&2
        exit $((${#missing[@]} > 0))
    fi
    as_root=(sudo)
fi

echo "Installing ${all[*]}"
apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
install_packages() {
    (($# == 0)) || "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}
# One unreachable source fails the update, though the others may well have the packages.
"${apt[@]}" update || echo "apt-get update failed; trying with the lists at hand" >&2
install_packages "${missing[@]}"
install_packages "${optional[@]}" || echo "Going on without ${optional[*]}" >&2
