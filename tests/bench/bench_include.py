"""Six columns of `clicks`, included in its index: beside DuckDB, Lance and RocksDB."""

import functools
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

import duckdb
import lance
import pyarrow as pa
import pyarrow.dataset

import figures
import inputs
import needle
import timing
from bench_lookup import same_rows

COLUMNS = inputs.INCLUDED_COLUMNS
LISTED = ", ".join(COLUMNS)
WARM_UP_KEYS = 200  # Lance fills its caches of the index and of the files' metadata over many keys

compare = functools.partial(figures.compare, "include")


def in_lance(folder):
    """Lance's copy of the six columns, in the lake's own order, with a B-tree on the key."""

    def write(out):
        rows = pyarrow.dataset.dataset(inputs.lake(folder, "clicks")).scanner(columns=COLUMNS)
        lance.write_dataset(rows, out).create_scalar_index("user_id", "BTREE")

    return inputs.cached(folder / f"clicks-six-lance-{lance.__version__}", write)


def in_rocksdb(folder, program):
    """RocksDB's copy, with each key's rows in the lake's own order."""

    def write(out):
        numbered = inputs.ROWS.replace(")", ", file_row_number = true)")
        sql = f"COPY (SELECT {LISTED} FROM {numbered} ORDER BY user_id, day, file_row_number) TO $out"
        by_key = out.with_suffix(".parquet")
        files = f"{inputs.lake(folder, 'clicks')}/*/*.parquet"
        inputs.connect().execute(f"{sql} (FORMAT parquet)", {"files": files, "out": str(by_key)})
        subprocess.run([program, "load", out, by_key], check=True)

    return inputs.cached(folder / "clicks-six-rocksdb", write)


class Bench:
    def __init__(self, args, work):
        self.args, self.work, self.root = args, work, work / "index"
        self.lake = inputs.lake(args.inputs, "clicks")
        self.files = f"{self.lake}/*/*.parquet"
        self.program = timing.compile_c("bench_rocksdb.c", work / "bench_rocksdb", "-lrocksdb")
        self.keys_used = 0

    def fresh_keys(self, count):
        self.keys_used += count
        return inputs.keys(self.args.inputs, "clicks", "uniform", count, skip=self.keys_used - count)

    def build_index(self):
        shutil.rmtree(self.root, ignore_errors=True)
        needle.build_index(self.lake, self.root, key_column="user_id", include=COLUMNS)

    def build(self):
        sql = f"COPY (SELECT {LISTED} FROM {inputs.ROWS} ORDER BY user_id, timestamp) TO $out"
        names = {"files": self.files, "out": str(self.work / "sorted.parquet")}
        write = functools.partial(
            inputs.connect().execute, f"{sql} (FORMAT parquet, COMPRESSION zstd)", names
        )
        timing.warm(self.lake)
        seconds = timing.in_turn([self.build_index, write], self.args.rounds)
        compare(
            "Building the index, beside DuckDB writing the columns sorted",
            *seconds,
            figures.seconds,
            at_most=1.2,
        )

    def size(self):
        sizes = timing.size_of(self.root), timing.size_of(self.lake)
        compare("Its size, beside the lake", *sizes, figures.size, at_most=0.35)

    def race(self, name, peer, count, at_least):
        with needle.open(self.root, cache_mb=0) as index:
            lookups = [lambda key: pa.table(index.lookup(key, COLUMNS)), peer]
            timing.race(lookups, self.fresh_keys(WARM_UP_KEYS if name == "Lance" else 1), same_rows)
            times = timing.race(lookups, self.fresh_keys(count), same_rows)
        what = f"A lookup in Python, to a pyarrow table, beside {name}"
        compare(what, *map(statistics.median, times), figures.seconds, at_least=at_least, faster=True)
        compare("Its p99", *map(timing.p99, times), figures.seconds, faster=True)

    def duckdb(self):
        db = inputs.connect()
        db.execute("SET parquet_metadata_cache = true")
        sql = f"SELECT {LISTED} FROM {inputs.ROWS} WHERE user_id = $key"
        timing.warm(self.lake, self.root)

        def lookup(key):
            return db.sql(sql, params={"files": self.files, "key": key}).to_arrow_table()

        self.race("DuckDB", lookup, self.args.duckdb_keys, 1000)

    def lance(self):
        copy = in_lance(self.args.inputs)
        dataset = lance.dataset(copy)
        timing.warm(copy, self.root)
        self.race("Lance", lambda key: dataset.to_table(filter=f"user_id = '{key}'"), self.args.keys, 20)

    def rocksdb(self):
        store = in_rocksdb(self.args.inputs, self.program)
        timing.warm(store, self.root)
        drawn = {"uniform": self.fresh_keys(self.args.keys)}
        drawn["by row"] = inputs.keys(self.args.inputs, "clicks", "by row", self.args.keys)
        for how, keys in drawn.items():
            command = [self.program, "uncached", store, self.root, *COLUMNS]
            lines = subprocess.check_output(command, input="\n".join(keys), text=True).splitlines()
            ours, theirs, _ = timing.medians(map(int, line.split()) for line in lines)
            what = f"A lookup in C, keys {how}, beside RocksDB's first get"
            compare(what, ours / 1e9, theirs / 1e9, figures.seconds, at_most=2 if how == "uniform" else None)


def main():
    parts = ["build", "size", "duckdb", "lance", "rocksdb"]
    args = inputs.arguments(__doc__, parts, keys=1000, duckdb_keys=100, rounds=3)
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(args, Path(work))
        if args.inputs_only:
            in_lance(args.inputs)
            in_rocksdb(args.inputs, bench.program)
            return
        if "build" not in args.only:
            bench.build_index()
        for part in parts:
            if part in args.only:
                getattr(bench, part)()
    figures.note("include", f"DuckDB {duckdb.__version__}, Lance {lance.__version__}.")


if __name__ == "__main__":
    main()
