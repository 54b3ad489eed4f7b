"""SQL over 20 million events of 10,000 skewed tenants, beside bare DuckDB over the same Parquet files."""

import itertools
import math
import random
import shutil
import statistics
import tempfile

import pyarrow as pa

import figures
import inputs
import make_events
import needle
import timing

MEDIAN_TENANTS = 25
MANY_TENANTS = 1000
DAY = "timestamp >= '2024-01-08' AND timestamp < '2024-01-09'"

# Each has one answer, whatever the order of rows.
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
    "by hour": "SELECT hour(timestamp) AS hour, count(*) AS n FROM {events} GROUP BY hour ORDER BY hour",
    "json, grouped": """SELECT props ->> '$.plan' AS plan, count(*) AS n, count(DISTINCT user_id) AS users
        FROM {events} WHERE event IN ('cart', 'purchase') GROUP BY plan ORDER BY plan""",
    "json, filtered": """SELECT props ->> '$.client.browser' AS browser,
        max(CAST(props ->> '$.items' AS INT)) AS most FROM {events}
        WHERE event = 'search' AND (props ->> '$.plan') = 'team' GROUP BY browser ORDER BY browser""",
}


def same(ours, theirs):
    a, b = ([value for row in table.to_pylist() for value in row.values()] for table in (ours, theirs))
    return len(a) == len(b) and all(
        math.isclose(x, y, rel_tol=1e-9) if isinstance(x, float) else x == y
        for x, y in zip(a, b, strict=True)
    )


class Race:
    """Each side is timed up to a pyarrow table, with no pause between queries."""

    def __init__(self, lake, verbose):
        self.lake, self.verbose = lake, verbose
        self.peer = inputs.connect()
        self.peer.execute("SET parquet_metadata_cache = true")
        paths = [part["path"] for part in lake.parts("events")["parts"]]
        self.peer.read_parquet(paths, hive_partitioning=False).create_view("events")
        timing.warm(*paths)

    def ours(self, case):
        tenant, name = case
        return pa.table(
            self.lake.sql(QUERIES[name].format(events="events"), namespace=... if tenant is None else tenant)
        )

    def theirs(self, case):
        tenant, name = case
        rows = "events" if tenant is None else f"(FROM events WHERE org = {tenant})"
        return self.peer.execute(QUERIES[name].format(events=rows)).to_arrow_table()

    def run(self, cases):
        """The seconds of each case, for each side."""
        return timing.race([self.ours, self.theirs], cases, same)

    def each_query(self, what, tenants, **target):
        """Each tenant asks all queries in a row. Compares the median of their sums."""
        times = self.run(list(itertools.product(tenants, QUERIES)))
        rounds = [[side[i : i + len(QUERIES)] for i in range(0, len(side), len(QUERIES))] for side in times]
        for name, ours, theirs in (
            zip(QUERIES, *map(timing.medians, rounds), strict=True) if self.verbose else ()
        ):
            print(f"  {name:22}{figures.seconds(ours):>10}{figures.seconds(theirs):>10}{ours / theirs:8.3f}x")
        sums = [statistics.median(map(sum, side)) for side in rounds]
        figures.compare("sql", what, *sums, figures.seconds, **target)


def objects_touched(folder, tenant):
    """Queries a tenant in a copy of the lake's catalog that has no objects to read."""
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("t[0-9]*"), dirs_exist_ok=True)
        with needle.open_lake(copy) as lake:
            results = [lake.sql(sql.format(events="events"), namespace=tenant) for sql in QUERIES.values()]
    return sum(result.report["totals"]["files_touched"] for result in results)


def compare_reads(lake, tenant, what, condition, wanted):
    """The bytes that a condition makes SQL read, beside those of a lookup or scan of exactly its rows."""
    rows = lake.sql(f"FROM events WHERE {condition}", namespace=tenant)
    if len(rows) != len(wanted):
        raise SystemExit(f"the rows of {condition} differ")
    read = [found.report["totals"]["bytes_ranged"] for found in (rows, wanted)]
    figures.compare("sql", f"Read for {what} of the largest tenant", *read, figures.size, at_most=1)


def measure_pruning(lake, tenant):
    """The table has no lookup key of its own, so the tenant's rows are copied into one that has."""
    with tempfile.TemporaryDirectory() as folder:
        needle.init_lake(folder)
        with needle.open_lake(folder, cache_mb=0) as keyed:
            keyed.create_table(
                "events", make_events.COLUMNS, packing_key="org", lookup_key="user_id", tenant_scoped=True
            )
            keyed.commit("events", lake.scan("events", namespace=tenant))
            user = tenant * 1_000_000 + 5
            wanted = keyed.lookup(user, report=True, table="events", namespace=tenant)
            compare_reads(keyed, tenant, "one key", f"user_id = {user}", wanted)
    day = lake.lookup(tenant, report=True, table="events", since="2024-01-08", until="2024-01-08")
    compare_reads(lake, tenant, "one day", DAY, day)


def measure_table_count(counts):
    with tempfile.TemporaryDirectory() as folder:
        needle.init_lake(folder)
        with needle.open_lake(folder) as lake:
            times = {"SELECT 1": [], "SELECT count(*) FROM t0": []}
            for first, end in itertools.pairwise([0, *counts]):
                for number in range(first, end):
                    lake.create_table(f"t{number}", "org:int64", packing_key="org", tenant_scoped=True)
                for sql, medians in times.items():
                    medians.append(
                        statistics.median(timing.seconds(lake.sql, sql, namespace=1) for _ in range(200))
                    )
    for sql, (few, many) in times.items():
        what = f"`{sql}` with {counts[1]:,} tables, and with {counts[0]}"
        figures.compare("sql", what, many, few, figures.seconds, at_most=2)


def main():
    parts = ["empty", "median", "many", "pruning", "largest", "operator", "tables"]
    args = inputs.arguments(__doc__, parts, rows=20_000_000, tenants=10_000, rounds=3, verbose=0)
    folder = inputs.cached(
        args.inputs / f"web-events-{args.rows}-{args.tenants}",
        lambda out: make_events.write_events(out, args.rows, args.tenants),
    )
    if args.inputs_only:
        return
    with needle.open_lake(folder, cache_mb=0) as lake:
        race = Race(lake, args.verbose)
        sizes = race.peer.execute(
            "SELECT org, count(*) FROM events GROUP BY org ORDER BY 2 DESC, 1"
        ).fetchall()
        tenants = [org for org, _ in sizes]
        race.run([(org, "count") for org in tenants[-2:]])  # loads DuckDB, the catalog and the peer's cache
        if "empty" in args.only:
            touched = objects_touched(folder, args.tenants + 1)
            figures.single("sql", "Objects touched for a tenant with no rows", touched, at_most=0)
        if "median" in args.only:
            median = tenants[(len(tenants) - MEDIAN_TENANTS) // 2 :][:MEDIAN_TENANTS]
            what = f"A median tenant ({sizes[len(sizes) // 2][1]:,} rows), {len(QUERIES)} queries in a row"
            race.each_query(what, median, at_least=20, faster=True)
        if "many" in args.only:
            drawn = random.Random(1).sample(tenants, min(MANY_TENANTS, len(tenants)))
            times = race.run(list(zip(drawn, itertools.cycle(QUERIES))))
            what = f"One query each from {len(drawn):,} tenants"
            figures.compare("sql", what, *map(sum, times), figures.seconds, at_least=10, faster=True)
        if "pruning" in args.only:
            measure_pruning(lake, tenants[0])
        if "largest" in args.only:
            race.each_query(
                f"The largest tenant ({sizes[0][1]:,} rows)", tenants[:1] * args.rounds, at_most=1.2
            )
        if "operator" in args.only:
            race.each_query("The whole table", [None] * args.rounds, at_most=1.05)
    if "tables" in args.only:
        measure_table_count([60, 6000])


if __name__ == "__main__":
    main()
