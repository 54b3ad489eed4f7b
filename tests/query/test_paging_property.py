"""Filters, orders, limits, cursors and batches give DuckDB's rows: cached and not, attached and managed, and
while the files are rewritten."""

import collections
import io
import json
import os
import random
import shutil

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.random_data import seeds

KEYS = ["heavy", "middle", *(f"k{number}" for number in range(40))]
START_MS = 1_704_067_200_000
SCHEMA = pa.schema(
    {
        "k": pa.string(),
        "timestamp": pa.timestamp("us", "UTC"),
        "n": pa.int64(),
        "v": pa.int32(),
        "word": pa.string(),
        "doc": pa.string(),
        "device": pa.struct({"os": pa.string(), "width": pa.int32()}),
        "tags": pa.list_(pa.string()),
    }
)
COLUMNS = (
    "k:utf8, timestamp:timestamp_us, n:int64, v:int32, word:utf8, doc:utf8, "
    "device:struct<os:utf8,width:int32>, tags:list<utf8>"
)
WORDS = ["view", "click", "cart", "Cart", "buy", "50%", None]
FILTERS = [
    "v < 3",
    "v = 7 AND word = 'buy'",
    "v IS NULL OR word IN ('cart', 'buy')",
    "word NOT IN ('view', 'click')",
    "word LIKE 'c%'",
    "word ILIKE '_ART'",
    "n % 97 = 0",
    "v BETWEEN 2 AND 8",
    "device.os = 'ios' AND device.width > 400",
    "json_extract_string(doc, '$.plan') = 'pro'",
    "(doc->>'$.size')::INT > 7",
    "list_contains(tags, 'a')",
    "timestamp >= '2024-01-01 00:00:01.5'",
    "timestamp BETWEEN '2024-01-01 00:00:01' AND '2024-01-01 00:00:02.0005' AND v > 1",
    "k <> 'middle'",
    "v > 100",
    "true",
]


def draw_times(rng, count):
    """Milliseconds, as writers leave them: in order, nearly so, shuffled, or mostly equal."""
    start, span = rng.choice([0, 0, 1000, 2000, 5000]), rng.choice([0, 3, 300, 3000, 3000])
    times = sorted(start + rng.uniform(0, span) for _ in range(count))
    shape = rng.choice(["sorted", "sorted", "late", "reversed", "shuffled"])
    if shape == "late":
        times = [time - 4000 * (rng.random() < 0.01) for time in times]
    elif shape == "shuffled":
        rng.shuffle(times)
    nulls, fine = rng.choice([0, 0, 0, 0.001, 0.3]), rng.choice([1, 1000])
    micros = [START_MS * 1000 + round(time * fine) * 1000 // fine for time in times]
    return [
        None if rng.random() < nulls else time for time in (micros[::-1] if shape == "reversed" else micros)
    ]


def draw_file(rng, first):
    count = rng.choice([5, 300, 3000, 6000])
    keys = rng.choices(KEYS, [30, 5] + [1] * 40, k=count)
    return pa.table(
        {
            "k": sorted(keys) if rng.random() < 0.2 else keys,
            "timestamp": draw_times(rng, count),
            "n": range(first, first + count),
            "v": rng.choices([*range(10), None], k=count),
            "word": rng.choices(WORDS, k=count),
            "doc": [json.dumps({"plan": rng.choice(["pro", "free"]), "size": n % 10}) for n in range(count)],
            "device": rng.choices([{"os": "ios", "width": 390}, {"os": "ios", "width": 800}, None], k=count),
            "tags": rng.choices([[], ["a"], ["b", "a"], ["b", None], None], k=count),
        },
        SCHEMA,
    )


class Attached:
    def __init__(self, folder, rng):
        self.data, self.root, self.rng, self.written = folder / "data", folder / "index", rng, 0
        self.covering = rng.choice([None, ["sum(v)"]])
        self.data.mkdir()

    def add(self, table):
        self.written += 1
        pq.write_table(
            table,
            self.data / f"{self.written:03}.parquet",
            compression="zstd",
            row_group_size=self.rng.choice([2500, 99_999]),
            data_page_size=self.rng.choice([2000, 1 << 20]),
        )
        needle.build_index(self.data, self.root, key_column="k", covering=self.covering)

    def compact(self):
        table = pq.read_table(self.data)
        shutil.rmtree(self.data)
        self.data.mkdir()
        self.add(table.take(self.rng.sample(range(len(table)), len(table))))

    def open(self, cache_mb):
        return needle.open(self.root, cache_mb=cache_mb)

    def query(self, source, keys, columns, **options):
        return source.query(keys, columns, **options)


class Managed:
    def __init__(self, folder, _rng):
        self.root = folder / "lake"
        needle.init_lake(self.root)
        with self.open(0) as lake:
            lake.create_table("t", COLUMNS, packing_key="k", time_column="timestamp")

    def add(self, table):
        with self.open(0) as lake:
            lake.ingest("t", table)

    def compact(self):
        with self.open(0) as lake:
            lake.compact("t", final=True)

    def open(self, cache_mb):
        return needle.open_lake(self.root, cache_mb=cache_mb)

    def query(self, source, keys, columns, **options):
        return source.query(keys, columns, table="t", **options)


class Judge:
    """DuckDB over all the rows that were written."""

    def __init__(self):
        self.db = duckdb.connect(config={"threads": 1})
        self.db.execute("SET TimeZone = 'UTC'")
        self.db.from_arrow(SCHEMA.empty_table()).create("t")
        self.count = 0

    def add(self, table):
        self.db.from_arrow(table).insert_into("t")
        self.count += len(table)

    def rows(self, keys, where=None, since=None, until=None, untils=None, order=None):
        """For each key, the `n`, time, `v` and `word` of its rows, in order."""
        conditions = [where or "true"]
        if since is not None:
            conditions.append(f"epoch_us(timestamp) >= {since * 1000}")
        if until is not None:
            conditions.append(f"epoch_us(timestamp) < {(until + 1) * 1000}")
        found = collections.defaultdict(list)
        for key, *row in self.db.execute(
            "SELECT k, n, epoch_us(timestamp), v, word FROM t "
            f"WHERE k IN ? AND ({') AND ('.join(conditions)}) "
            f"ORDER BY {f'timestamp {order} NULLS LAST, ' if order else ''}n",
            [keys],
        ).fetchall():
            found[key].append(tuple(row))
        return [
            [row for row in found[key] if own is None or (row[1] is not None and row[1] < (own + 1) * 1000)]
            for key, own in zip(keys, untils or [None] * len(keys), strict=True)
        ]


@pytest.fixture(params=[Attached, Managed])
def world(request, tmp_path, seed):
    rng = random.Random(seed)
    table, judge = request.param(tmp_path, rng), Judge()

    def grow():
        rows = draw_file(rng, judge.count)
        table.add(rows)
        judge.add(rows)

    for _ in range(rng.randint(2, 4)):
        grow()
    return rng, table, judge, grow


def draw_query(rng):
    """The keys, and the options that decide which rows match and in what order."""
    keys = rng.choice(
        [["heavy"], ["heavy"], ["middle"], ["k2", "k3"], ["k1", "heavy", "absent", "k1"], KEYS[::-1]]
    )
    choices = {
        "where": (0.6, rng.choice(FILTERS)),
        "since": (0.25, START_MS + rng.randint(-100, 4000)),
        "until": (0.25, START_MS + rng.randint(0, 8000)),
        "untils": (0.15, [rng.choice([None, START_MS + rng.randint(0, 6000)]) for _ in keys]),
        "order": (0.7, rng.choice(["asc", "desc"])),
    }
    return keys, {name: value for name, (share, value) in choices.items() if rng.random() < share}


def spelled(options):
    """Python takes a time for each key as a list in `until`, which then holds the common bound too."""
    if "untils" not in options:
        return options
    common = options.get("until")
    own = [min((t for t in (time, common) if t is not None), default=None) for time in options["untils"]]
    return {name: value for name, value in options.items() if name != "untils"} | {"until": own}


def read_range(wanted):
    with open(wanted.file.uri, "rb") as file:
        return os.pread(file.fileno(), wanted.size, wanted.offset)


def run(rng, query):
    """Each key's rows and report, and the cursor, in one of the ways to run a query."""
    with query:
        way = rng.choice(["json", "batches", "own I/O"])
        if way == "json":
            text = io.BytesIO()
            query.write(text)
            report = json.loads(text.getvalue())
            results = report.get("results", [report])
            assert report["next"] == query.cursor()
            return [result["rows"] for result in results], results, report["next"]
        rows = []
        while way == "own I/O" and (step := query.decode()) is not needle.Step.END:
            if step is needle.Step.NEED_MORE:
                query.supply([read_range(wanted) for wanted in query.plan()])
            else:
                rows += pa.table(step).to_pylist()
        rows += [row for batch in query for row in pa.table(batch).to_pylist()]
        report = query.report()
        results, rest = report.get("results", [report]), iter(rows)
        by_key = [[next(rest) for _ in range(result["totals"]["rows"])] for result in results]
        assert next(rest, None) is None
        return by_key, results, query.cursor()


@pytest.mark.parametrize("seed", seeds(3, 60))
def test_one_page_agrees_with_duckdb(world):
    rng, table, judge, _ = world
    with table.open(0) as cold, table.open(64) as warm:
        for _ in range(40):
            keys, options = draw_query(rng)
            limits = {
                "offset": rng.choice([0, 0, 0, 1, 30, 1500]),
                "limit": rng.choice([None, 0, 1, 1, 20, 700]),
                "max_rows": rng.choice([None, None, None, 1, 25, 900]),
            }
            columns = rng.choice([["n"], ["n", "word", "tags", "doc", "device", "k", "v"]])
            goal = rng.choice(["auto", "auto", "fewest_rounds"])
            case = f"{keys}, {columns}, {options}, {limits}, {goal}"
            query = table.query(
                rng.choice([cold, warm]), keys, columns, goal=goal, **spelled(options), **limits
            )
            by_key, results, cursor = run(rng, query)

            room = limits["max_rows"]
            for rows, result, matching in zip(by_key, results, judge.rows(keys, **options), strict=True):
                expected = matching[limits["offset"] :][: limits["limit"]][:room]
                room = None if room is None else room - len(expected)
                known = {row[0]: row for row in matching}
                found = [known[row["n"]] for row in rows]
                if isinstance(table, Attached):
                    assert found == expected, case
                else:  # whose stored order is its own
                    assert len(set(found)) == len(expected), case
                    assert "order" not in options or [r[1] for r in found] == [r[1] for r in expected], case
                assert [row.get("word") for row in rows] == [r[3] if columns[1:] else None for r in found], (
                    case
                )
                assert result["truncated"] == (len(expected) < len(matching[limits["offset"] :])), case
                assert (result["next"] is not None) == result["truncated"], case
                if result["covering_values"] or not (result["truncated"] and "where" in options):
                    assert sum(file["value_count"] for file in result["covering_values"]) == len(matching), (
                        case
                    )
                    if getattr(table, "covering", None):
                        total = sum(file["sum_v"] or 0 for file in result["covering_values"])
                        assert total == sum(row[2] or 0 for row in matching), case
            assert (cursor is not None) == any(result["truncated"] for result in results), case


@pytest.mark.parametrize("seed", seeds(3, 60))
def test_pages_neither_repeat_nor_skip_a_row(world):
    rng, table, judge, grow = world
    for _ in range(8):
        keys, options = draw_query(rng)
        columns = rng.choice([["n", "tags", "device"], ["v", "word"]])  # the second has many identical rows
        case = f"{keys}, {columns}, {options}"
        before = judge.rows(keys, **options)
        size = max(map(len, before)) // rng.choice([3, 8]) + 1
        changes = rng.sample([grow, table.compact, table.compact] + [None] * 5, 8)
        paged, cursor = [[] for _ in keys], None
        while True:
            limits = rng.choice([{"limit": size}, {"limit": rng.choice([1, size])}, {"max_rows": size * 2}])
            with table.open(rng.choice([0, 64])) as source:
                query = table.query(source, keys, columns, after=cursor, **spelled(options), **limits)
                by_key, _, cursor = run(rng, query)
            for rows, page in zip(paged, by_key, strict=True):
                rows += page
            if cursor is None:
                break
            change = changes.pop() if changes else None
            lasts = "order" in options or (len(keys) <= 16 and max(map(len, paged)) + size * 2 <= 512)
            if change and judge.count < 20_000 and (lasts or change is grow):
                change()

        for rows, old, new in zip(paged, before, judge.rows(keys, **options), strict=True):
            if columns[0] == "n":
                found, old, new = [row["n"] for row in rows], [r[0] for r in old], {r[0]: r for r in new}
                times = [new[n][1] for n in found]
                sign = {"asc": 1, "desc": -1}.get(options.get("order"))
                assert not sign or times == sorted(times, key=lambda t, s=sign: (t is None, s * (t or 0))), (
                    case
                )
                new = list(new)
            else:
                found = [(row["v"], row["word"]) for row in rows]
                old, new = [r[2:] for r in old], [r[2:] for r in new]
            assert collections.Counter(old) <= collections.Counter(found) <= collections.Counter(new), case
