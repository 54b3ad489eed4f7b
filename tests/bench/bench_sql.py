"""SQL over 20 million events of 10,000 skewed tenants, beside bare DuckDB over the same Parquet files."""

import itertools
import math
import os
import shutil
import statistics
import tempfile
import time

import pyarrow as pa

import figures
import inputs
import make_events
import needle
import timing
from support.libduckdb import LIBRARY

MEDIAN_TENANTS = 25
PAUSE = 0.03  # before each query of DuckDB's size, so that neither side runs into the other's tidying up

# Each has one answer, whatever the order of rows. Braces hold what the dialects spell differently.
QUERIES = {
    "count": "SELECT count(*) AS n FROM {events} WHERE status <> 200",
    "totals": "SELECT sum(duration_ms), avg(duration_ms), max(status) FROM {events}",
    "users": "SELECT count(DISTINCT user_id) AS users FROM {events}",
    "by event": "SELECT event, count(*) AS n FROM {events} GROUP BY event ORDER BY n DESC, event",
    "users by country": """SELECT country, count(DISTINCT user_id) AS users, avg(duration_ms) AS mean
        FROM {events} GROUP BY country ORDER BY country""",
    "top phrases": """SELECT phrase, count(*) AS n FROM {events} WHERE phrase IS NOT NULL
        GROUP BY phrase ORDER BY n DESC, phrase LIMIT 10""",
    "top users": """SELECT user_id, count(*) AS n FROM {events}
        GROUP BY user_id ORDER BY n DESC, user_id LIMIT 10""",
    "like": "SELECT count(*) AS n FROM {events} WHERE url LIKE '%/pricing/%'",
    "top pages of a week": """SELECT url, count(*) AS n FROM {events}
        WHERE timestamp >= '2024-01-08' AND timestamp < '2024-01-15' AND event = 'view'
        GROUP BY url ORDER BY n DESC, url LIMIT 10""",
    "slowest": """SELECT duration_ms, user_id, url FROM {events} WHERE status = 500
        ORDER BY duration_ms DESC, user_id, url LIMIT 10""",
    "by hour": "SELECT {hour} AS hour, count(*) AS n FROM {events} GROUP BY hour ORDER BY hour",
    "json, grouped": """SELECT props ->> '$.plan' AS plan, count(*) AS n, count(DISTINCT user_id) AS users
        FROM {events} WHERE event IN ('cart', 'purchase') GROUP BY plan ORDER BY plan""",
    "json, filtered": """SELECT props ->> '$.client.browser' AS browser,
        max(CAST(props ->> '$.items' AS INT)) AS most FROM {events}
        WHERE event = 'search' AND (props ->> '$.plan') = 'team' GROUP BY browser ORDER BY browser""",
}
HOUR = {"duckdb": "hour(timestamp)", "sqlite": "CAST(strftime('%H', timestamp) AS INT)"}


def same(ours, theirs):
    a, b = ([value for row in table.to_pylist() for value in row.values()] for table in (ours, theirs))
    return len(a) == len(b) and all(
        math.isclose(x, y, rel_tol=1e-9) if isinstance(x, float) else x == y
        for x, y in zip(a, b, strict=True)
    )


def after_pause(ask, tenant):
    time.sleep(PAUSE)
    started = time.perf_counter()
    return ask(tenant), time.perf_counter() - started


class Race:
    def __init__(self, lake, verbose):
        self.lake, self.verbose = lake, verbose
        self.peer = inputs.connect()
        self.peer.execute("SET parquet_metadata_cache = true")
        paths = [part["path"] for part in lake.parts("events")["parts"]]
        self.peer.read_parquet(paths, hive_partitioning=False).create_view("events")
        timing.warm(*paths)

    def medians(self, name, engine, tenants):
        """The seconds of ours and of the peer's, each up to a pyarrow table."""
        mine = QUERIES[name].format(events="events", hour=HOUR[engine])

        def ours(tenant):
            return pa.table(self.lake.sql(mine, namespace=... if tenant is None else tenant, engine=engine))

        def theirs(tenant):
            rows = "events" if tenant is None else f"(FROM events WHERE org = {tenant})"
            return self.peer.execute(QUERIES[name].format(events=rows, hour=HOUR["duckdb"])).to_arrow_table()

        if engine == "sqlite":
            return [statistics.median(times) for times in timing.race([ours, theirs], tenants, same)]
        rounds = []
        for tenant in tenants:
            (answer, mine_took), (other, peer_took) = (after_pause(ask, tenant) for ask in (ours, theirs))
            if not same(answer, other):
                raise SystemExit(f'the answers to "{name}" differ')
            rounds.append((mine_took, peer_took))
        return timing.medians(rounds)

    def run(self, what, engine, tenants, **target):
        """Compares the sums, over all queries, of each one's median."""
        self.medians("count", engine, tenants[:2])  # loads the library, the catalog and the peer's cache
        times = {name: self.medians(name, engine, tenants) for name in QUERIES}
        for name, (ours, theirs) in times.items() if self.verbose else ():
            print(f"  {name:22}{figures.seconds(ours):>10}{figures.seconds(theirs):>10}{ours / theirs:8.3f}x")
        figures.compare("sql", what, *map(sum, zip(*times.values(), strict=True)), figures.seconds, **target)


def objects_touched(folder, tenant):
    """Queries a tenant on both engines, in a copy of the lake's catalog that has no objects to read."""
    touched = 0
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("t[0-9]*"), dirs_exist_ok=True)
        with needle.open_lake(copy) as lake:
            for engine, sql in itertools.product(HOUR, QUERIES.values()):
                result = lake.sql(
                    sql.format(events="events", hour=HOUR[engine]), namespace=tenant, engine=engine
                )
                touched += result.report["totals"]["files_touched"]
    return touched


def main():
    parts = ["empty", "median", "largest", "operator"]
    args = inputs.arguments(__doc__, parts, rows=20_000_000, tenants=10_000, rounds=3, verbose=0)
    folder = inputs.cached(
        args.inputs / f"web-events-{args.rows}-{args.tenants}",
        lambda out: make_events.write_events(out, args.rows, args.tenants),
    )
    if args.inputs_only:
        return
    os.environ.setdefault("NEEDLE_DUCKDB_LIB", str(LIBRARY))
    with needle.open_lake(folder, cache_mb=0) as lake:
        race = Race(lake, args.verbose)
        sizes = race.peer.execute(
            "SELECT org, count(*) FROM events GROUP BY org ORDER BY 2 DESC, 1"
        ).fetchall()
        median = sizes[(len(sizes) - MEDIAN_TENANTS) // 2 :][:MEDIAN_TENANTS]
        if "empty" in args.only:
            touched = objects_touched(folder, args.tenants + 1)
            figures.single("sql", "Objects touched for a tenant with no rows", touched, at_most=0)
        if "median" in args.only:
            tenants = [org for org, _ in median]
            race.run(
                f"Median tenant ({sizes[len(sizes) // 2][1]:,} rows), on SQLite",
                "sqlite",
                tenants,
                at_least=20,
                faster=True,
            )
        if "largest" in args.only:
            tenants = [sizes[0][0]] * args.rounds
            race.run(f"Largest tenant ({sizes[0][1]:,} rows), on DuckDB", "duckdb", tenants, at_most=1.5)
        if "operator" in args.only:
            race.run("The whole table, on DuckDB", "duckdb", [None] * args.rounds, at_most=1.05)
            nothing = [timing.seconds(lake.sql, "SELECT 1", engine="duckdb") for _ in range(50)]
            figures.single(
                "sql", "`SELECT 1` on DuckDB, with no pause", statistics.median(nothing), figures.seconds
            )


if __name__ == "__main__":
    main()
