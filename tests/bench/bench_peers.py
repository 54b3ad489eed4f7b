"""Needle beside DuckDB, Polars, Lance and RocksDB on `daily` and `clicks`: lookups, scans and storage."""

import ctypes
import dataclasses
import functools
import re
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import lance
import polars
import pyarrow as pa
import pyarrow.parquet as pq

import figures
import inputs
import needle
import timing
from bench_lookup import duckdb_lookup


@dataclasses.dataclass
class System:
    name: str
    extra: list[Path]  # what it stores besides the lake
    lookup: Callable
    scan: Callable | None = None  # returns a table of all rows
    warm_up: int = 200  # keys that are not timed; those that keep no index need only one


def with_needle(name, lake, root, extra):
    def scan():
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return pa.concat_tables(pool.map(pa.table, map(needle.read_parquet, inputs.files_of(lake))))

    index = needle.open(root, cache_mb=0)
    return System(name, extra, lambda key: pa.table(index.lookup(key)), scan)


def duckdb_on_parquet(lake):
    db, files = inputs.connect(), {"files": f"{lake}/*/*.parquet"}
    return System(
        "DuckDB on the lake",
        [],
        duckdb_lookup(lake),
        lambda: db.sql(f"FROM {inputs.ROWS}", params=files).to_arrow_table(),
        warm_up=1,
    )


def duckdb_table(folder):
    def write(out):
        with inputs.connect(database=str(out)) as db:
            db.execute("CREATE TABLE plays AS FROM read_parquet(?)", [str(inputs.daily_by_key(folder))])

    path = inputs.cached(folder / f"daily-duckdb-{duckdb.__version__}.db", write)
    db = inputs.connect(database=str(path), access_mode="read_only")
    return System(
        "DuckDB, own table",
        [path],
        lambda key: db.sql("FROM plays WHERE user_id = ?", params=[key]).to_arrow_table(),
        lambda: db.sql("FROM plays").to_arrow_table(),
    )


def polars_on_parquet(lake):
    rows = polars.scan_parquet(
        f"{lake}/*/*.parquet", hive_partitioning=True, hive_schema={"day": polars.String}
    )
    return System(
        "Polars on the lake",
        [],
        lambda key: rows.filter(polars.col("user_id") == key).collect().to_arrow(),
        rows.collect,
        warm_up=1,
    )


def daily_in_lance(folder):
    def write(out):
        lance.write_dataset(pq.read_table(inputs.daily_by_key(folder)), out).create_scalar_index(
            "user_id", "BTREE"
        )

    return inputs.cached(folder / f"daily-lance-{lance.__version__}", write)


def lance_dataset(path):
    dataset = lance.dataset(path)
    return System(
        "Lance, B-tree",
        [path],
        lambda key: dataset.to_table(filter=f"user_id = '{key}'"),
        dataset.to_table,
    )


def rocksdb_store(path):
    """Its values are packed rows that nothing decodes, so it has no scan."""
    library = ctypes.CDLL("librocksdb.so")
    for name in ("options_create", "readoptions_create", "open_for_read_only", "get"):
        getattr(library, f"rocksdb_{name}").restype = ctypes.c_void_p
    pointer, error, size = ctypes.c_void_p, ctypes.c_char_p(), ctypes.c_size_t()
    outputs = ctypes.byref(size), ctypes.byref(error)
    options, read = pointer(library.rocksdb_options_create()), pointer(library.rocksdb_readoptions_create())
    db = pointer(library.rocksdb_open_for_read_only(options, bytes(path), 0, outputs[1]))
    if error.value:
        raise SystemExit(error.value.decode())

    def get(key):
        value = pointer(library.rocksdb_get(db, read, key.encode(), ctypes.c_size_t(len(key)), *outputs))
        packed = ctypes.string_at(value, size.value)
        library.rocksdb_free(value)
        return packed

    return System("RocksDB", sorted(path.glob("*.sst")), get)


def packed_rows(value):
    """How many rows one of bench_rocksdb.c's values holds. That program compares their contents."""
    at = fields = 0
    while at < len(value):
        at += 1 + value[at] % 255
        fields += 1
    return fields // 7


def same_rows(first, *others):
    def normal(table):
        flat = [field.name for field in first.schema if not pa.types.is_nested(field.type)]
        return table.cast(first.schema).sort_by([(name, "ascending") for name in flat])

    expected = normal(first)
    return first.num_rows > 0 and all(
        packed_rows(rows) == first.num_rows if isinstance(rows, bytes) else normal(rows).equals(expected)
        for rows in others
    )


def measure(table, systems, lake, draws, rounds):
    stored = [lake, *(path for system in systems for path in system.extra)]
    timing.warm(*stored)
    for system in systems:
        for key in draws["spare"][: system.warm_up]:
            system.lookup(key)
    lookups = [system.lookup for system in systems]

    def race(keys):
        """A machine may drop idle pages from its cache while the slow systems have their turn."""
        times = [[] for _ in systems]
        for start in range(0, len(keys), timing.BATCH):
            timing.warm(*stored)
            for taken, more in zip(
                times, timing.race(lookups, keys[start : start + timing.BATCH], same_rows), strict=True
            ):
                taken += more
        return list(map(statistics.median, times))

    typical, heavy = race(draws["uniform"]), race(draws["heaviest"])
    timing.warm(*stored)
    rows = sum(pq.read_metadata(file).num_rows for file in inputs.files_of(lake))

    def scan(system):
        if system.scan and len(system.scan()) != rows:
            raise SystemExit(f"{system.name} scanned another number of rows")

    scans = timing.in_turn([functools.partial(scan, system) for system in systems], rounds)
    for system, *times, scanned in zip(systems, typical, heavy, scans, strict=True):
        times.append(scanned if system.scan else None)
        cells, values = {"": system.name}, {}
        for heading, value in zip(["A typical key", "A heavy key", "A full scan"], times, strict=True):
            cells[heading], values[heading] = figures.seconds(value) if value else "", value
        values["Extra storage"] = timing.size_of(*system.extra)
        figures.row(table, cells | {"Extra storage": figures.size(values["Extra storage"])}, values)

    sizes = [statistics.median(len(lookups[0](key)) for key in draws[how]) for how in ("uniform", "heaviest")]
    figures.note(
        table,
        f"The lake has {rows:,} rows in {figures.size(timing.size_of(lake))}. The median typical key has "
        f"{sizes[0]:,.0f} rows, and the median heavy key {sizes[1]:,.0f}.",
    )


VERSIONS = f"DuckDB {duckdb.__version__}, Polars {polars.__version__}, Lance {lance.__version__}"


def draw_keys(folder, name, typical, heavy):
    return {
        "uniform": inputs.keys(folder, name, "uniform", typical),
        "spare": inputs.keys(folder, name, "uniform", skip=typical),
        "heaviest": inputs.keys(folder, name, "heaviest", heavy),
    }


def both_needles(lake, work):
    index, prepared, its_index = work / "index", work / "prepared", work / "prepared-index"
    needle.build_index(lake, index, key_column="user_id")
    needle.prepare(lake, prepared, key_column="user_id", index=its_index)
    return [
        with_needle("Needle on the lake", lake, index, [index]),
        with_needle("Needle, prepared copy", prepared, its_index, [prepared, its_index]),
    ]


def on_daily(args, work):
    lake = inputs.lake(args.inputs, "daily")
    draws = draw_keys(args.inputs, "daily", args.keys, args.heavy_keys)
    store = inputs.rocksdb(args.inputs, work)[1]
    peers = [rocksdb_store(store), duckdb_table(args.inputs), lance_dataset(daily_in_lance(args.inputs))]
    peers += [duckdb_on_parquet(lake), polars_on_parquet(lake)]
    if args.inputs_only:
        return
    measure("peers", both_needles(lake, work) + peers, lake, draws, args.rounds)
    rocksdb = re.search(r"rocksdb_version=(\S+)", max(store.glob("OPTIONS-*")).read_text())[1]
    figures.note("peers", f"{VERSIONS}, RocksDB {rocksdb}.")


def on_clicks(args, work):
    """With half as many keys, since each takes the scanners several times as long."""
    lake = inputs.lake(args.inputs, "clicks")
    draws = draw_keys(args.inputs, "clicks", args.keys // 2, args.heavy_keys // 2)
    peers = [
        lance_dataset(inputs.clicks_in_lance(args.inputs)),
        duckdb_on_parquet(lake),
        polars_on_parquet(lake),
    ]
    if args.inputs_only:
        return
    measure("peers_clicks", both_needles(lake, work) + peers, lake, draws, args.rounds)
    figures.note("peers_clicks", f"{VERSIONS}.")


def main():
    parts = {"daily": on_daily, "clicks": on_clicks}
    args = inputs.arguments(__doc__, parts, keys=100, heavy_keys=20, rounds=3)
    for name in args.only:
        with tempfile.TemporaryDirectory() as work:
            parts[name](args, Path(work))


if __name__ == "__main__":
    main()
