"""Lookups on lakes that are wide and not sorted by key: beside DuckDB and Lance, under load, and filtered."""

import json
import os
import subprocess
import tempfile

import duckdb
import lance
import pyarrow as pa

import figures
import inputs
import needle
import timing
from bench_lookup import DRAWS, compare, duckdb_lookup, same_rows

# For each lake: how many keys to time, and the ratio to reach beside DuckDB.
LAKES = {
    "clicks": (100, 25),
    "clicks-spark": (50, None),
    "clicks-polars": (50, 6),
    "clicks-duckdb": (50, 3.5),
    "lineitem": (50, 25),
}
BESIDE_LANCE = 0.8
LOAD_LOOKUPS, LOAD_ROUNDS = 200, 5
FILTER = "status = 200 AND NOT is_bot"


def lance_lookup(path):
    dataset = lance.dataset(path)
    return lambda key: dataset.to_table(filter=f"user_id = '{key}'")


def beside_peers(folder, name, index):
    count, least_ratio = LAKES[name]
    lake = inputs.lake(folder, name)
    peers = [("DuckDB", duckdb_lookup(lake, inputs.key_column(name)), least_ratio, [lake])]
    if name == "clicks":
        copy = inputs.clicks_in_lance(folder)
        peers.append(("Lance", lance_lookup(copy), BESIDE_LANCE, [lake, copy]))
    for peer_name, peer, least, stored in peers:
        # Lance fills its caches of the index and of the files' metadata over many keys.
        for spare in inputs.keys(folder, name, "uniform", 200 if peer_name == "Lance" else 1, skip=count):
            assert same_rows(pa.table(index.lookup(spare)), peer(spare))
        for how in DRAWS:
            timing.warm(*stored)
            target = least if how == "uniform" else None
            cells = compare(index, peer, inputs.keys(folder, name, how, count), target, peer_name="Its")
            figures.row(
                "clicks", {"Lake": f"`{name}`", "Beside": peer_name, "Keys": f"{count} {how}"} | cells
            )


def throughput(root, processes, concurrency, *options):
    """Lookups a second of some `needle bench` that run at once."""
    command = [timing.NEEDLE, "bench", "--index", root, "--cache-mb", "0", "--json", *options]
    command += ["--queries", str(LOAD_LOOKUPS // processes), "--concurrency", str(concurrency)]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(processes)]
    return sum(json.loads(process.communicate()[0])["queries_per_second"] for process in running)


def under_load(root):
    cores = len(os.sched_getaffinity(0))
    loads = [
        ("One lookup at a time", 1, 1, None),
        ("A lookup for each core, in one process", 1, cores, 0.97),
        ("A process for each core", cores, 1, 0.97),
    ]
    for what, processes, concurrency, least in loads:
        rounds = [
            [throughput(root, processes, concurrency, *options) for options in ([], ["--threads", "1"])]
            for _ in range(LOAD_ROUNDS)
        ]
        what += ", beside `--threads 1`"
        figures.compare("clicks_load", what, *timing.medians(rounds), figures.rate, at_least=least)


def newest_rows(folder, index):
    (key,) = inputs.keys(folder, "clicks", "heaviest", 1)
    newest = index.lookup(key, where=FILTER, order="desc", limit=20, report=True)
    every = index.lookup(key, report=True)
    sql = f"SELECT epoch_us(timestamp) FROM {inputs.ROWS} WHERE user_id = $key AND {FILTER} ORDER BY 1 DESC"
    files = f"{inputs.lake(folder, 'clicks')}/*/*.parquet"
    expected = inputs.connect().execute(sql, {"files": files, "key": key}).fetchmany(20)
    if pa.table(newest)["timestamp"].cast(pa.int64()).to_pylist() != [time for (time,) in expected]:
        raise SystemExit(f"the newest rows of {key} differ")
    what = f"Bytes for the newest 20 matching rows of the heaviest key, beside all its {len(every):,} rows"
    read = [rows.report["totals"]["bytes_ranged"] for rows in (newest, every)]
    figures.compare("clicks_load", what, *read, figures.size, at_most=0.05)


def main():
    args = inputs.arguments(__doc__, [*LAKES, "load", "newest"])
    for name in LAKES:
        parts = {name, "load", "newest"} if name == "clicks" else {name}
        if not parts & set(args.only):
            continue
        lake = inputs.lake(args.inputs, name)
        if args.inputs_only:
            continue
        with tempfile.TemporaryDirectory() as root:
            time_column = None if name == "lineitem" else "timestamp"
            needle.build_index(lake, root, key_column=inputs.key_column(name), time_column=time_column)
            with needle.open(root, cache_mb=0) as index:
                if name in args.only:
                    beside_peers(args.inputs, name, index)
                if "load" in parts & set(args.only):
                    under_load(root)
                if "newest" in parts & set(args.only):
                    newest_rows(args.inputs, index)
    figures.note("clicks", f"DuckDB {duckdb.__version__}, Lance {lance.__version__}.")


if __name__ == "__main__":
    main()
