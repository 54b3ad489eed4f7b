"""Uncached lookups and the size of the index, beside release 0.1.0, which had no checksums of lake bytes."""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import figures
import inputs
import timing
from support.paths import SOURCE_DIR, TOOLS_DIR

RELEASE = "7873d2b"


def released_program():
    """Builds the release from this repository's history, once."""
    folder = TOOLS_DIR / f"release-{RELEASE}"
    program = folder / "build/bin/needle"
    if not program.exists():
        folder.mkdir(parents=True, exist_ok=True)
        sources = subprocess.check_output(["git", "-C", SOURCE_DIR, "archive", RELEASE])
        subprocess.run(["tar", "-x", "-C", folder], input=sources, check=True)
        configure = ["cmake", "-S", folder, "-B", folder / "build", "-DNEEDLE_WITH_ICEBERG=OFF"]
        subprocess.run(configure, check=True, capture_output=True)
        build = ["cmake", "--build", folder / "build", "--target", "needle_cli", "--parallel", "2"]
        subprocess.run(build, check=True, capture_output=True)
    return program


def report(program, *words):
    return json.loads(subprocess.check_output([program, *map(str, words), "--json"]))


def measure(name, lake, programs, work, args):
    """Each program indexes the same files, and then both look up the same keys in turn."""
    roots = [work / f"{lake.name}-{number}" for number in range(len(programs))]
    builds = [
        report(program, "index", "--data", lake, "--index", root, "--key-column", "user_id")
        for program, root in zip(programs, roots, strict=True)
    ]
    timing.warm(lake)
    medians = [[] for _ in programs]
    for seed in range(args.rounds):
        for program, root, found in zip(programs, roots, medians, strict=True):
            options = ["--cache-mb", 0, "--queries", args.keys, "--seed", seed + 1]
            found.append(report(program, "bench", "--index", root, *options)["latency_ms"]["p50"] / 1000)
    what = f"The median lookup on {name}"
    figures.compare("release", what, *map(statistics.median, medians), figures.seconds, at_most=1.1)
    return (builds[0]["index_bytes"] - builds[1]["index_bytes"]) / builds[0]["lake_bytes"]


def main():
    args = inputs.arguments(__doc__, rounds=11, keys=3000)
    daily, programs = inputs.lake(args.inputs, "daily"), [timing.NEEDLE, released_program()]
    if args.inputs_only:
        return
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        growth = measure("`daily`", daily, programs, work, args)
        timing.command("prepare", "--data", daily, "--out", work / "prepared", "--key-column", "user_id")
        measure("prepared `daily`", work / "prepared", programs, work, args)
    what = "What the index of `daily` has grown by, as a share of the lake"
    figures.single("release", what, 100 * growth, lambda value: f"{figures.number(value)}%", at_most=0.2)


if __name__ == "__main__":
    main()
