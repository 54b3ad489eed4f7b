#!/bin/bash
# Installs Delta Lake's connector for Spark, from Maven, for tests/support/delta.py. Safe to run again.
set -euo pipefail

version=4.4.1
connector=delta-spark_4.1_2.13 # for the Spark that spark.sh pins
plugin=org.apache.maven.plugins:maven-dependency-plugin:3.8.1
here=$(cd "$(dirname "$0")" && pwd)
target="${NEEDLE_TEST_TOOLS:-$HOME/.cache/needle-tests}/delta"

stamp=$(cat "$0" "$here"/delta/* | sha256sum)
[ "$(cat "$target/stamp" 2>/dev/null)" = "$stamp" ] && exit 0

if ! command -v mvn >/dev/null; then
    "$here/../../cmake/install-packages.sh" <(printf '%s\n' openjdk-17-jdk-headless maven)
fi

rm -rf "$target"
mkdir -p "$target"
cp "$here/delta/pom.xml" "$target"
cd "$target"
mvn --batch-mode --quiet -Ddelta.version=$version -Ddelta.connector=$connector $plugin:copy-dependencies \
    -DincludeGroupIds=io.delta,io.unitycatalog -DoutputDirectory=spark
echo "$stamp" >stamp
