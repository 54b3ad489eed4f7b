"""Runs benchmarks, and after each rewrites its tables in docs/benchmarks.md. run.sh sets things up first."""

import argparse
import collections
import json
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

import chart

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from support.paths import BUILD_DIR, SOURCE_DIR, TOOLS_DIR  # noqa: E402

# These run first, beside the newest peers. The others run beside the versions that the tests pin.
WITH_NEWEST = ["peers", "lookup", "clicks", "batch", "include"]
FOUND = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
NAMES = WITH_NEWEST + [name for name in FOUND if name not in WITH_NEWEST]
FIRST_TEXT_COLUMNS = ("", "Lake", "Beside", "Keys", "Mode and codec")
# The tables of the README's chart, with their titles there. One script writes both.
CHARTED = {
    "peers": "daily: 7 columns, Snappy, each file sorted by key",
    "peers_clicks": "clicks: 24 columns, ZSTD, in order of arrival",
}


def markdown(entries):
    rows = [entry["cells"] for entry in entries if "cells" in entry]
    notes = " ".join(entry["note"] for entry in entries if "note" in entry)
    lines = []
    if rows:
        rule = "|".join("---" if heading in FIRST_TEXT_COLUMNS else "--:" for heading in rows[0])
        lines = [f"| {' | '.join(cells)} |" for cells in [rows[0], *(row.values() for row in rows)]]
        lines.insert(1, f"|{rule}|")
    return "\n\n".join(filter(None, ["\n".join(lines), notes]))


def publish(entries, docs):
    """Replaces each table that the entries belong to, and with those of the peers, the chart."""
    tables, page = collections.defaultdict(list), docs / "benchmarks.md"
    for entry in entries:
        tables[entry["table"]].append(entry)
    text = page.read_text(encoding="utf-8")
    for name, its_entries in tables.items():
        before, start, rest = text.partition(f"<!-- figures: {name} -->")
        _, end, after = rest.partition("<!-- end -->")
        if not end:
            raise LookupError(f"{page} has no place for the table {name!r}")
        text = f"{before}{start}\n\n{markdown([*its_entries, {'note': machine()}])}\n\n{end}{after}"
    page.write_text(text, encoding="utf-8")
    if charted := [name for name in CHARTED if name in tables]:
        drawing = chart.draw(
            {CHARTED[name]: [row for row in tables[name] if "cells" in row] for name in charted}
        )
        (docs / "benchmarks.svg").write_text(drawing, encoding="utf-8")


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = f"{len(os.sched_getaffinity(0))} cores ({model[1] if model else platform.machine()})"
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"Measured on {cores} with {memory:.0f} GiB, under {system}."


def run(name, args, options):
    """Returns how it went. Its figures stay in a file even if it fails."""
    results = args.results / f"{name}.jsonl"
    results.write_text("")
    env = os.environ | {
        "NEEDLE_FIGURES": str(results),
        "PYTHONPATH": os.pathsep.join([str(HERE.parent), str(BUILD_DIR / "python")]),
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
        "NEEDLE_AZURE_MANAGED_IDENTITY": "off",
    }
    python = args.peers_python if name in WITH_NEWEST else sys.executable
    if subprocess.call([python, HERE / f"bench_{name}.py", args.inputs, *options], env=env):
        return "FAILED"
    text = results.read_text(encoding="utf-8")
    if not options:
        try:
            publish(map(json.loads, text.splitlines()), args.docs)
        except LookupError as error:
            print(error, file=sys.stderr)
            return "FAILED"
    return "missed a target" if ", missed" in text else "ok"


def main():
    parser = argparse.ArgumentParser(
        prog="tests/bench/run.sh",
        description=__doc__,
        epilog="What follows -- goes to the scripts, and then the docs stay as they are. "
        "Example: tests/bench/run.sh lookup -- --only daily",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(NAMES)}")
    parser.add_argument("--no-setup", action="store_true", help="install and build nothing")
    inputs = os.environ.get("NEEDLE_TEST_LAKES") or TOOLS_DIR / "lakes"
    parser.add_argument(
        "--inputs", type=Path, default=inputs, help=f"where inputs are kept; default: {inputs}"
    )
    parser.add_argument("--results", type=Path, default=BUILD_DIR / "bench", help="where figures are saved")
    parser.add_argument("--docs", type=Path, default=SOURCE_DIR / "docs", help="the folder of benchmarks.md")
    parser.add_argument("--peers-python", default=TOOLS_DIR / "peers/bin/python", help="has the newest peers")
    words = [*sys.argv[1:], "--"]
    args, options = parser.parse_args(words[: words.index("--")]), words[words.index("--") + 1 : -1]
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(NAMES)}")

    args.results.mkdir(parents=True, exist_ok=True)
    summary = []
    for name in args.names or NAMES:
        print(f"== {name}", flush=True)
        started = time.monotonic()
        outcome = run(name, args, options)
        summary.append(f"{name:10} {time.monotonic() - started:5.0f} s  {outcome}")
    print("== summary", *summary, sep="\n")
    return any(line.endswith("FAILED") for line in summary)


if __name__ == "__main__":
    sys.exit(main())
