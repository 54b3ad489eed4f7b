#!/bin/bash
# Installs Azurite, Microsoft's emulator of Azure Storage, from npm, for tests/support/azurite.py.
# Safe to run again.
set -euo pipefail

version=3.35.0 # later ones need a newer Node.js than Debian has
target="${NEEDLE_TEST_TOOLS:-$HOME/.cache/needle-tests}/azurite"

[ -e "$target/installed-$version" ] && exit 0

npm install --prefix "$target" --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error \
    "azurite@$version"
touch "$target/installed-$version"
