"""What a statement may say, its types, and its limits."""

import datetime as dt
import io
import json
import random
import subprocess
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support import random_data
from support.rows import assert_same_rows, read_ipc
from support.sql import judge, tuples

pytestmark = pytest.mark.usefixtures("each_duckdb")

DAY = 86_400_000
FOREVER = "SELECT count(*) FROM range(1000000000000000) a WHERE hash(a.range) = 0"


@pytest.fixture
def ask(cli):
    """Runs a statement with the given options, and gives its rows or, with `fails`, its error."""

    def run(sql, *options, fails=False, **popen):
        command = ("sql", f"--sql={sql}", *options)
        if fails:
            return cli.fails(*command, **popen)
        return read_ipc(cli(*command, "--format", "arrow", binary=True, **popen).stdout)

    return run


def make_lake(folder, days=2):
    needle.init_lake(folder)
    rows = [
        {"org": org, "timestamp": day * DAY + n, "n": n, "x": float(n), "s": {"a": n, "b": -n}}
        for day in range(days)
        for org in (1, 2)
        for n in range(3)
    ]
    with needle.open_lake(folder) as lake:
        columns = "org:int64,timestamp:timestamp_ms,n:int32,x:float64,s:struct<a:int32,b:int32>"
        lake.create_table("t", columns, packing_key="org", tenant_scoped=True)
        lake.commit("t", pa.Table.from_pylist(rows))
    return folder


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return make_lake(tmp_path_factory.mktemp("duckdb") / "lake")


def one_row(table):
    (row,) = table.to_pylist()
    return list(row.values())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "NEEDLE_DUCKDB_LIB names"),
        ("int other;", "is not DuckDB's C library"),
        (
            'const char *duckdb_library_version(void) { return "v1.4.3"; }',
            "is DuckDB v1.4.3; SQL needs 1.5",
        ),
        ('const char *duckdb_library_version(void) { return "v3.0.0"; }', "is DuckDB v3.0.0"),
        ('const char *duckdb_library_version(void) { return "v1.10.0"; }', "lacks duckdb_"),
    ],
)
def test_a_library_that_will_not_do_is_named(cli, lake, tmp_path, source, message):
    library = tmp_path / "libother.so"
    if source:
        subprocess.run(["cc", "-shared", "-o", library, "-xc", "-"], input=source, text=True, check=True)
    command = ("sql", "--lake", lake, "--sql", "SELECT 1")
    error = cli.fails(*command, env={"NEEDLE_DUCKDB_LIB": library})
    assert message in error and str(library) in error


def index_of(table, folder):
    (folder / "data").mkdir()
    pq.write_table(table.append_column("k", pa.repeat("key", table.num_rows)), folder / "data/a.parquet")
    needle.build_index(folder / "data", folder / "index", key_column="k")
    return "--index", folder / "index", "--key", "key"


@pytest.mark.parametrize("seed", random_data.seeds(6, 100))
def test_values_of_every_type_come_back_unchanged(cli, ask, tmp_path, seed):
    rng = random.Random(seed)
    types = random_data.SCALAR_TYPES
    fields = [pa.field(f"s{i}", kind) for i, kind in enumerate(types)] if seed == 0 else []
    schema = pa.schema([*fields, *random_data.random_schema(rng, 8, types=types)])
    table = random_data.random_table(rng, schema, rng.choice([1, 100, 2500]) if seed else 2100)
    options = index_of(table, tmp_path)
    rows = ask("SELECT * EXCLUDE (k) FROM hits", *options)
    assert_same_rows(rows, table)
    described = cli.json("sql", "--sql", "FROM hits", *options)["schema"]
    declared = cli.json("sql", "--sql", "FROM information_schema.columns WHERE table_name = 'hits'", *options)
    assert [column["type"] for column in described] == declared["columns"]["data_type"]
    written = cli("sql", "--sql", "FROM hits", *options, "--format", "parquet", binary=True).stdout
    assert_same_rows(pq.read_table(io.BytesIO(written)).drop_columns("k"), table)


@pytest.mark.parametrize(
    ("sql", "unit"),
    [
        ("SELECT ts FROM events WHERE false", "ms"),
        ("SELECT max(ts) FROM events GROUP BY who HAVING count(*) > 1 ORDER BY min(id) LIMIT 2", "ms"),
        ("SELECT DISTINCT coalesce(joined, ts) FROM people LEFT JOIN events USING (who)", "ms"),
        ("WITH c AS (SELECT lag(ts) OVER (ORDER BY id) AS t FROM events) SELECT t FROM c", "ms"),
        ("SELECT NULL UNION ALL SELECT ts FROM events UNION SELECT joined FROM people", "ms"),
        ("SELECT (SELECT min(ts) FROM events e WHERE e.who = p.who) FROM people p", "ms"),
        ("SELECT CASE WHEN ok THEN ts END FROM events WHERE who IN (SELECT who FROM people)", "ms"),
        ("SELECT ts FROM lookup('events', ['bob']) QUALIFY row_number() OVER (ORDER BY id) = 1", "ms"),
        ("SELECT ts FROM events, unnest([1, 2]), range(2)", "ms"),
        ("SELECT date_trunc('day', ts) FROM events", "us"),
        ("SELECT ts + INTERVAL 1 MICROSECOND FROM events", "us"),
        ("SELECT ts FROM events UNION ALL SELECT '2024-01-01 00:00:00.000001Z'::TIMESTAMPTZ", "us"),
    ],
)
def test_a_value_of_a_column_keeps_its_type(tenants, sql, unit):
    assert pa.table(tenants.sql(sql, namespace=1)).schema.types == [pa.timestamp(unit, "UTC")]


def test_duckdb_sees_the_values_that_its_own_reader_gives(ask, tmp_path):
    rng = random.Random(1)
    rounded = (pa.decimal256(60, 25), pa.time64("ns"))
    types = [kind for kind in random_data.SCALAR_TYPES if kind not in rounded]
    table = random_data.random_table(rng, pa.schema((f"c{i}", kind) for i, kind in enumerate(types)), 300)
    options = index_of(table, tmp_path)
    shown = ", ".join(
        f"min(typeof({c})) || string_agg(coalesce({c}::VARCHAR, 'null') ORDER BY {c}) AS {c}"
        for c in table.column_names
    )
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.execute("SET TimeZone = 'UTC'")
        db.read_parquet(str(tmp_path / "data/a.parquet")).create_view("hits")
        expected = db.execute(f"SELECT {shown} FROM hits").to_arrow_table()
    assert_same_rows(ask(f"SELECT {shown} FROM hits", *options), expected)


def test_what_duckdb_cannot_hold_is_text_or_an_error(ask, tmp_path):
    digits = "1234567890" * 5 + ".25"
    table = pa.table(
        {
            'odd "name"': pa.array([Decimal(digits)], pa.decimal256(60, 2)),
            "nothing": pa.nulls(1),
            "bytes": pa.array([b"\xff\xfe"]).view(pa.string()),
            "late": pa.array([2**62], pa.timestamp("ms")),
        }
    )
    options = index_of(table, tmp_path)
    assert one_row(ask('SELECT "odd ""name""", nothing FROM hits', *options)) == [Decimal(digits), None]
    assert 'column "bytes" holds text that is not UTF-8' in ask(
        "SELECT bytes FROM hits", *options, fails=True
    )
    assert 'column "late" holds a time beyond' in ask("SELECT late FROM hits", *options, fails=True)


def test_a_long_decimal_is_never_compared_as_text(ask, tmp_path):
    kind = pa.decimal256(60, 2)
    values = [Decimal("10.50"), Decimal("9.25"), Decimal("1" * 50 + ".75"), None]
    table = pa.table(
        {
            "n": range(4),
            "amount": pa.array(values, kind),
            "amounts": pa.array([[value] for value in values], pa.list_(kind)),
        }
    )
    options = index_of(table, tmp_path)
    assert_same_rows(ask("SELECT * EXCLUDE (k) FROM hits WHERE n >= 0 ORDER BY n", *options), table)
    for sql, expected in {
        "SELECT amount FROM hits ORDER BY amount::DOUBLE LIMIT 1": [values[1]],
        "SELECT count(DISTINCT amount) FROM hits WHERE amount IS NOT NULL": [3],
        "SELECT amount, count(*) FROM hits WHERE n = 2 GROUP BY amount": [values[2], 1],
        "SELECT CASE WHEN n = 1 THEN amount END, amounts[1]::DOUBLE FROM hits WHERE n = 1": [values[1], 9.25],
        "SELECT (SELECT amount FROM hits WHERE n = 1)::VARCHAR": ["9.25"],
    }.items():
        assert one_row(ask(sql, *options)) == expected, sql
    for sql, column in {
        "FROM hits ORDER BY amount": "amount",
        "SELECT max(amount) FROM hits": "amount",
        "SELECT n FROM hits WHERE amount > '9.5'": "amount",
        "SELECT n FROM hits WHERE amount IN ('10.5', '1')": "amount",
        "SELECT a.n FROM hits a JOIN hits b ON a.amount < b.amount": "amount",
        "WITH t AS (SELECT amount AS x FROM hits) SELECT rank() OVER (ORDER BY x) FROM t": "amount",
        "SELECT first(n ORDER BY amount) FROM hits": "amount",
        "SELECT DISTINCT ON (k) n FROM hits ORDER BY k, amount": "amount",
        "SELECT amount FROM hits UNION SELECT '10.5'": "amount",
        "SELECT list_sort(amounts) FROM hits": "amounts",
        "SELECT unnest(amounts) AS x FROM hits ORDER BY x": "amounts",
    }.items():
        assert f'column "{column}" has decimals of more than 38' in ask(sql, *options, fails=True), sql


def test_spans_of_time_and_long_integers_pass_through(ask, tmp_path):
    numbers = [-(2**127), -256, -1, 0, 9, 10, 2**128 - 1, None]
    spans = [-86_400_000, -1000, 0, 1000, 2000, 3000, 10**12, None]
    table = pa.table(
        {
            "n": pa.array([None if n is None else Decimal(n) for n in numbers], pa.decimal256(39, 0)),
            **{unit: pa.array(spans, pa.duration(unit)) for unit in ("s", "ms", "us", "ns")},
            "all": pa.array([[span] for span in spans], pa.list_(pa.duration("ms"))),
        }
    )
    options = index_of(table.append_column("fine", pa.array([1] * 8, pa.duration("ns"))), tmp_path)
    rows = ask("SELECT * EXCLUDE (k, fine) FROM hits ORDER BY n", *options)
    assert rows.to_pylist() == table.to_pylist() and rows.schema.types[:5] == table.schema.types[:5]
    sql = "SELECT max(n), sum(n), max(ms), epoch(min(s)) FROM hits WHERE n > 9 AND ms > INTERVAL 2 SECOND"
    assert one_row(ask(sql, *options)) == [2**128 - 1, 2**128 + 9, dt.timedelta(seconds=10**9), 3000]
    assert "count of microseconds" in ask("SELECT fine FROM hits", *options, fails=True)


def test_an_interval_column_stays_one(ask, tmp_path):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.sql("SELECT 'key' AS k, INTERVAL '1 month 3 days 4 seconds' AS i").write_parquet(
            f"{tmp_path}/a.parquet"
        )
    needle.build_index(tmp_path / "a.parquet", tmp_path / "index", key_column="k")
    rows = ask("SELECT i, DATE '2024-01-01' + i FROM hits", "--index", tmp_path / "index", "--key", "key")
    assert one_row(rows) == [pa.MonthDayNano([1, 3, 4 * 10**9]), dt.datetime(2024, 2, 4, 0, 0, 4)]


def test_parts_of_instants_are_those_that_duckdb_itself_gives(ask, lake):
    sql = """SELECT minute(t), hour(t), day(t), month(t), extract(hour FROM t), hour(t::TIMESTAMP),
            month(t::DATE), hour(t AT TIME ZONE 'Asia/Tokyo'), hour(INTERVAL 5 HOUR),
            hour(NULL::TIMESTAMPTZ)
        FROM (SELECT make_timestamp((range - 3000) * 31415926535897 + range % 2)::TIMESTAMPTZ FROM range(6000)
            UNION ALL VALUES ('infinity'::TIMESTAMPTZ), ('-infinity'), (NULL),
                ('1969-12-31 23:59:59.999999Z')) v(t)
        ORDER BY t"""
    with judge({"events": [], "people": []}) as expected:
        assert tuples(ask(sql, "--lake", lake)) == expected(sql)


def test_results_have_the_nearest_of_our_types(ask, lake):
    cases = {
        "sum(n)": (pa.int64(), 6),
        "[sum(n), NULL]": (pa.list_(pa.int64()), [6, None]),
        "sum(9000000000000000000)": (pa.decimal128(38, 0), 54 * 10**18),
        "-1.25": (pa.decimal128(3, 2), Decimal("-1.25")),
        "max(timestamp) - min(timestamp)": (pa.string(), "1 day 00:00:00.002"),
        "'b'::ENUM('a', 'b')": (pa.string(), "b"),
        "[1, 2]::INT[2]": (pa.list_(pa.int32()), [1, 2]),
        "(1, 'a')": (None, None),
        "'1970-01-02'::TIMESTAMP_S": (pa.timestamp("ms"), dt.datetime(1970, 1, 2)),
        "date_trunc('day', max(timestamp))": (
            pa.timestamp("us", "UTC"),
            dt.datetime(1970, 1, 2, tzinfo=dt.UTC),
        ),
    }
    rows = ask(
        f"SELECT {', '.join(cases)} FROM t", "--lake", lake, "--namespace", 1, env={"TZ": "Asia/Tokyo"}
    )
    for (kind, value), column in zip(cases.values(), rows.columns, strict=True):
        if kind:
            assert (column.type, column[0].as_py()) == (kind, value)
        else:
            assert list(column[0].as_py().values()) == [1, "a"]
    for value in ("'1'::BIT", "'infinity'::DATE", f"{10**38}::HUGEINT"):
        assert 'column "v" has: cast it to VARCHAR' in ask(f"SELECT {value} AS v", "--lake", lake, fails=True)


def test_one_large_sum_late_in_a_result_widens_its_column(ask, lake):
    rows = ask("SELECT if(range < 5000, range, 1::HUGEINT << 100) AS v FROM range(5001)", "--lake", lake)
    assert rows["v"].to_pylist() == [*range(5000), 2**100]


def test_parameters_keep_their_types(ask, lake):
    typed = {
        "decimal(38,2)": ("-" + "9" * 36 + ".01", "DECIMAL(38,2)", None),
        "decimal(4,1)": ("-1.5", "DECIMAL(4,1)", None),
        "uuid": ("f0112233-4455-6677-8899-aabbccddeeff", "UUID", None),
        "binary": ("AGE=", "BLOB", "\\x00a"),
        "date": ("1969-12-31", "DATE", None),
        "float32": ("0.5", "FLOAT", None),
        "int64": (str(2**62), "BIGINT", None),
        "timestamp_ms": (
            "2024-01-02T03:04:05.006Z",
            "TIMESTAMP WITH TIME ZONE",
            "2024-01-02 03:04:05.006+00",
        ),
    }
    params = [{"type": name, "value": value} for name, (value, _, _) in typed.items()]
    sql = "SELECT " + ", ".join(f"[typeof(${i + 1}), ${i + 1}::VARCHAR]" for i in range(len(typed)))
    assert one_row(ask(sql, "--lake", lake, "--params", json.dumps(params))) == [
        [kind, text or value] for value, kind, text in typed.values()
    ]
    sql = "SELECT count(*), $text FROM t WHERE timestamp >= $since AND n < $n AND $yes"
    params = json.dumps({"since": "1970-01-02", "n": 2, "yes": True, "text": "'; --"})
    assert one_row(ask(sql, "--lake", lake, "--namespace", 1, "--params", params)) == [2, "'; --"]
    for params in ("[]", "[1, 2]"):
        assert "has 1 parameters" in ask("SELECT ?", "--lake", lake, "--params", params, fails=True)


REFUSED = [
    "COPY t TO 'out.csv'",
    "ATTACH 'out.db'",
    "SET threads = 1",
    "PRAGMA version",
    "CALL pragma_version()",
    "INSTALL httpfs",
    "LOAD json",
    "CREATE TABLE u AS FROM t",
    "EXPLAIN ANALYZE CREATE TABLE u AS FROM t",
    "EXPORT DATABASE 'out'",
    "SELECT 1; SELECT 2",
    "SELECT 1; DROP VIEW t",
    "-- nothing",
    "FROM 'secret.csv'",
    "FROM read_text('secret.csv')",
    "FROM query('CREATE TABLE u (a INT)')",
    "FROM read_csv('http://127.0.0.1:9/secret.csv')",
    "FROM range((SELECT count(*) FROM glob('*')))",
    "WITH gone AS (SELECT 1) DELETE FROM t",
    "FROM needle_scan('absent', 0, NULL)",
    "SHOW ALL TABLES",
]


@pytest.mark.parametrize("sql", REFUSED)
def test_all_but_a_query_of_the_tables_is_refused(cli, lake, tmp_path, sql):
    (tmp_path / "secret.csv").write_text("word\nswordfish\n")
    command = ("sql", "--json", "--lake", lake, f"--sql={sql}")
    done = cli(*command, status=1, cwd=tmp_path)
    assert json.loads(done.stdout)["error"] == "bad_request" and "swordfish" not in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["secret.csv"]


def test_a_table_may_have_any_name_and_be_qualified(ask, tmp_path):
    lake = make_lake(tmp_path / "lake")
    with needle.open_lake(lake) as opened:
        for name in ("pg_type", "sqlite_master", "lookup", "tables"):
            opened.create_table(name, "org:int64", packing_key="org")
            opened.commit(name, pa.table({"org": [7]}))
    sql = """SELECT pg_type.org + sqlite_master.org + lookup.org + main.tables.org,
        max(main.T.n), count(i.table_name)
        FROM pg_type, main.sqlite_master, lookup, tables, main.T, "INFORMATION_SCHEMA".tables i
        WHERE T.org = 1 GROUP BY 1 -- information_schema.absent"""
    assert one_row(ask(sql, "--lake", lake)) == [28, 2, 6 * 5]


def test_columns_that_differ_only_in_case(ask, tmp_path):
    options = index_of(pa.table({"a": [1], "A": [2], 'b"c': [3]}), tmp_path)
    assert one_row(ask('SELECT a, A_1, "b""c" FROM hits', *options)) == [1, 2, 3]


def test_division_by_zero_is_the_same_in_each_version(ask, lake):
    assert one_row(ask("SELECT 1 // 0, 1 % 0, 1 / 0", "--lake", lake)) == [None, None, float("inf")]


def test_information_schema_may_be_an_alias(ask, lake):
    sql = """SELECT max(information_schema.n), min(i.table_name)
        FROM t information_schema, information_schema.tables i"""
    assert one_row(ask(sql, "--lake", lake)) == [2, "t"]


def test_information_schema_is_ours_also_after_unicode_spaces(ask, lake):
    sql = "SELECT\u00a0'information_schema',\u3000table_type\u00a0FROM information_schema.tables"
    assert one_row(ask(sql, "--lake", lake)) == ["information_schema", "BASE TABLE"]


def test_no_part_is_readable_by_its_path(ask, lake):
    with needle.open_lake(lake) as opened:
        path = opened.parts("t")["parts"][0]["path"]
    assert "Permission Error" in ask(f"SELECT count(*) FROM t, '{path}'", "--lake", lake, fails=True)


def test_a_lost_part_is_an_error_that_shows_a_tenant_no_path(cli, ask, tmp_path):
    lake = make_lake(tmp_path / "lake")
    next(lake.glob("data/*/*.parquet")).unlink()
    assert ".parquet" in ask("SELECT sum(n) FROM t", "--lake", lake, fails=True)
    reply = cli.json("sql", "--lake", lake, "--namespace", 1, "--sql", "FROM t", status=1)
    assert reply["error"] == "stale_file_identity" and "/" not in reply["message"]


def test_tables_whose_names_differ_in_case_stay_apart(ask, tmp_path):
    lake = make_lake(tmp_path / "lake")
    with needle.open_lake(lake) as opened:
        opened.create_table("T", "org:int64", packing_key="org")
    assert [ask(f"FROM {name}", "--lake", lake).num_rows for name in "tT"] == [12, 0]
    assert ask("FROM t a LEFT JOIN T b USING (org)", "--lake", lake).num_rows == 12


@pytest.mark.parametrize("remote", [False, True])
def test_threads_share_a_large_scan_and_each_row_comes_once(cli, ask, s3, monkeypatch, tmp_path, remote):
    count = 300_000
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    needle.init_lake(tmp_path, f"{s3.uri}/lake" if remote else None)
    with needle.open_lake(tmp_path) as lake:
        lake.create_table(
            "t", "org:int64,timestamp:timestamp_ms,n:int64", packing_key="org", tenant_scoped=True
        )
        numbers = range(2 * count)
        lake.commit(
            "t",
            pa.table(
                {"org": [n % 2 for n in numbers], "timestamp": [n * 400 for n in numbers], "n": numbers}
            ),
        )
    options = ("--lake", tmp_path, "--namespace", 0)
    sql = "SELECT count(*) AS c, count(DISTINCT a.n) AS d, sum(b.n) AS s FROM t a JOIN t b USING (timestamp)"
    reply = cli.json("sql", *options, "--sql", sql)
    assert reply["columns"] == {"c": [count], "d": [count], "s": [count * (count - 1)]}
    assert (reply["totals"]["rows_scanned"], reply["totals"]["files_touched"]) == (2 * count, 2 * 3)
    assert ask("SELECT n FROM t", *options)["n"].to_pylist() == list(numbers[::2])
    assert ask("SELECT n FROM t LIMIT 2 OFFSET 100000", *options)["n"].to_pylist() == [200_000, 200_002]
    assert one_row(ask("SELECT sum(n) FROM t", "--lake", tmp_path)) == [sum(numbers)]


@pytest.mark.parametrize(
    ("sql", "limit", "message"),
    [
        (FOREVER, ("--timeout-ms", 200), "[timeout]"),
        ("FROM range(1000000000000)", ("--result-mb", 1), "the result is larger"),
        ("SELECT range::HUGEINT FROM range(1000000000000)", ("--result-mb", 1), "the result is larger"),
        ("SELECT count(DISTINCT range) FROM range(1000000000000)", ("--memory-mb", 32), "limit of memory"),
        (
            "SELECT sum(length(repeat('x', 5000000 + range))) FROM range(100)",
            ("--memory-mb", 32),
            "limit of memory",
        ),
        ("SELECT sum(len(range(1000000 + range))) FROM range(60)", ("--memory-mb", 32), "limit of memory"),
        ("SELECT length(repeat('x', 500000000))", ("--memory-mb", 32), "limit of memory"),
        (
            "SELECT len(replace(repeat('a', 99999), 'a', repeat('b', 9999)))",
            ("--memory-mb", 32),
            "limit of memory",
        ),
        ("SELECT len(lpad('', 2000000000, 'x'))", ("--memory-mb", 32), "limit of memory"),
        ("SELECT levenshtein(repeat('a', 999999), repeat('b', 999999))", ("--timeout-ms", 200), "[timeout]"),
    ],
)
def test_a_runaway_query_is_stopped_and_spills_nothing(ask, lake, tmp_path, sql, limit, message):
    assert message in ask(sql, "--lake", lake, *limit, fails=True, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_memory_that_runs_out_inside_our_scan_is_an_error(ask, tmp_path):
    """DuckDB then throws an exception through our frames."""
    items = 3_000_000
    lists = pa.ListArray.from_arrays([0, items], pa.repeat(pa.scalar(7, pa.int64()), items))
    options = index_of(pa.table({"v": lists}), tmp_path)
    assert "limit of memory" in ask("SELECT len(v) FROM hits", *options, "--memory-mb", 8, fails=True)
    assert one_row(ask("SELECT len(v) FROM hits", *options)) == [items]


@pytest.mark.parametrize("values", [[b"ok", b"\xff"], [b"ok", b"\xc3", b"\xa9"]])
def test_text_that_is_not_utf8_never_enters_a_lake(tmp_path, values):
    needle.init_lake(tmp_path)
    with needle.open_lake(tmp_path) as lake:
        lake.create_table("t", "k:int64,s:utf8", packing_key="k")
        with pytest.raises(needle.NeedleError, match=r'column "s".*not UTF-8'):
            lake.commit("t", pa.table({"k": [1] * len(values), "s": pa.array(values).view(pa.string())}))
        lake.commit("t", pa.table({"k": [1, 1, 1], "s": ["é", None, ""]}))
        assert lake.sql("SELECT count(s) AS n FROM t").to_pylist() == [{"n": 2}]
