"""Point lookups beside DuckDB on the reference lakes."""

import statistics
import tempfile

import duckdb
import pyarrow as pa

import figures
import inputs
import needle
import timing

# For each lake: how many keys to time, the ratio to reach, and the most bytes to read.
LAKES = {
    "daily": (200, 150, 600_000),
    "daily-zstd": (100, 15, None),
    "duck": (200, 25, 600_000),
    "arrival": (100, 30, None),
    "fat": (50, None, None),
    "many": (10, None, None),
}
DRAWS = ("uniform", "by row")


def duckdb_lookup(lake, column="user_id"):
    """DuckDB with its metadata cache and every core."""
    db = inputs.connect()
    db.execute("SET parquet_metadata_cache = true")
    sql = f"SELECT * FROM {inputs.ROWS} WHERE {column} = $key"
    return lambda key: db.sql(sql, params={"files": f"{lake}/*/*.parquet", "key": key}).to_arrow_table()


def same_rows(ours, theirs):
    return ours.num_rows > 0 and ours.equals(theirs.cast(ours.schema))


def compare(index, peer, keys, least_ratio, most_bytes=None, peer_name="DuckDB,"):
    """Races Needle and a peer, and returns the cells of the figures."""
    ours, theirs = timing.race([lambda key: pa.table(index.lookup(key)), peer], keys, same_rows)
    read = [index.lookup(key, report=True).report["totals"]["bytes_ranged"] for key in keys]
    mine, other, size = map(statistics.median, (ours, theirs, read))
    ratio, ratio_target = figures.judged(other / mine, figures.times, at_least=least_ratio)
    size, size_target = figures.judged(size, figures.size, at_most=most_bytes)
    return {
        "Needle, median": figures.seconds(mine),
        "p99": figures.seconds(timing.p99(ours)),
        "Read": size,
        f"{peer_name} median": figures.seconds(other),
        "Its p99": figures.seconds(timing.p99(theirs)),
        "Faster by": ratio,
        "Targets": "; ".join(filter(None, [ratio_target, size_target])),
    }


def measure(name, lake, draws):
    """Returns the resident memory of one `needle query`."""
    peer = duckdb_lookup(lake)
    timing.warm(lake)
    with tempfile.TemporaryDirectory() as root:
        needle.build_index(lake, root, key_column="user_id")
        with needle.open(root, cache_mb=0) as index:
            spare = index.sample(1, seed=2)[0]
            pa.table(index.lookup(spare))
            peer(spare)
            for how, keys in draws.items():
                timing.warm(lake)
                targets = LAKES[name][1:] if how == "uniform" else (None, None)
                cells = compare(index, peer, keys, *targets)
                figures.row("lookups", {"Lake": f"`{name}`", "Keys": f"{len(keys)} {how}"} | cells)
        return timing.command("query", draws["by row"][0], "--index", root)[1]


def main():
    args = inputs.arguments(__doc__, LAKES)
    draws = {
        name: {how: inputs.keys(args.inputs, name, how, LAKES[name][0]) for how in DRAWS}
        for name in args.only
    }
    if args.inputs_only:
        return
    resident = max(measure(name, inputs.lake(args.inputs, name), draws[name]) for name in args.only)
    most, target = figures.judged(resident, figures.mebibytes, at_most=32)
    figures.note(
        "lookups", f"DuckDB {duckdb.__version__}. `needle query` for one key takes at most {most} ({target})."
    )


if __name__ == "__main__":
    main()
