"""How SQL reaches the indexes: conditions that prune, lookup(), and named indexes."""

import datetime as dt
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.sql import START, tuples

pytestmark = pytest.mark.usefixtures("each_duckdb")

MANY = ", ".join(f"'u{number}'" for number in range(9))


def scanned(rows):
    return rows.report["totals"]["rows_scanned"]


@pytest.mark.parametrize(
    ("where", "params", "org"),
    [
        ("who = 'bob'", None, 1),
        ("who IN ['bob', 'cy', NULL]", None, 1),
        ("date_trunc('day', ts) = '2024-01-02'", None, 1),
        ("'' = who", None, 1),
        ("who IN ('bob', 'd''Arc', 'bob', NULL)", None, 1),
        (f"who IN ({MANY}, NULL)", None, 1),
        ("who = 'b' || 'ob' OR who = 'cy'", None, 1),
        ("who = ? AND ts >= ? /* ? */ AND '?' = $$?$$", ["d'Arc", dt.date(2024, 1, 3)], 1),
        ("who = $Who AND ts < $until", {"who": "é", "until": START + dt.timedelta(days=2)}, 1),
        ("ts >= '2024-01-02' AND ts < '2024-01-03'", None, 1),
        ("ts > $2 AND ts <= $1", ["2024-01-03T02:00:00+02:00", "2024-01-02"], 1),
        ("ts BETWEEN '2024-01-02' AND TIMESTAMP '2024-01-02' + INTERVAL 1 DAY", None, 1),
        ("ts::DATE = '2024-01-02'", None, 1),
        ("date(ts) > DATE '2024-01-09' - 7", None, 1),
        ("ts >= now() - (now() - TIMESTAMPTZ '2024-01-03 01:23:45Z')", None, 1),
        ("org = 2", None, ...),
        ("org IN (2, 4, 77) AND ts < '2024-01-03'", None, ...),
    ],
)
def test_key_and_time_prune(tenants, where, params, org):
    rows = tenants.sql(f"SELECT id FROM events WHERE {where}", params, namespace=org)
    unpruned = tenants.sql(f"SELECT id FROM (FROM events LIMIT 9999) WHERE {where}", params, namespace=org)
    assert 0 < len(rows) == scanned(rows) < scanned(unpruned)
    assert sorted(tuples(rows)) == sorted(tuples(unpruned))


def test_each_reference_is_pruned_by_itself(tenants):
    def count(source):
        return scanned(tenants.sql(f"SELECT count(*) FROM {source}", namespace=1))

    ann, bob, person = (
        count(f"lookup({call})") for call in ("'events', 'ann'", "'events', 'bob'", "'people', 'bob'")
    )
    assert count("events a, events b WHERE a.who = 'ann' AND b.who = 'bob'") == ann + bob
    assert count("events a, lookup('events', 'bob') WHERE a.who = 'ann'") == ann + bob
    assert count("(WITH c AS (SELECT who AS w FROM events) FROM c) WHERE w = 'ann'") == ann
    assert count("events JOIN people p USING (who) WHERE p.who = 'bob'") <= bob + person


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("int32", [-1, 2**31 - 1]),
        ("int64", [2**63 - 1, 2**63 - 2]),
        ("utf8", ["a\0b", "a"]),
        ("binary", [b"\0\\x'\xff", b"a"]),
        ("uuid", [uuid.UUID(int=2**128 - 2), uuid.UUID(int=1)]),
    ],
)
def test_keys_of_each_type(tmp_path, kind, keys):
    needle.init_lake(tmp_path)
    with needle.open_lake(tmp_path) as lake:
        lake.create_table(
            "t", f"org:int64,k:{kind},n:int32", packing_key="org", lookup_key="k", tenant_scoped=True
        )
        column = pa.array(keys, pa.uuid() if kind == "uuid" else None)
        lake.commit("t", pa.table({"org": [1, 1], "k": column, "n": [0, 1]}))
        for number, key in enumerate(keys):
            assert tuples(lake.sql("SELECT n FROM lookup('t', [?])", [key], namespace=1)) == [(number,)]
            rows = lake.sql("SELECT n FROM t WHERE k = ?", [key], namespace=1)
            assert tuples(rows) == [(number,)] and scanned(rows) == 1


def test_lookup_gives_each_key_once_within_the_scope(tenants):
    def ids(source, **options):
        return tuples(tenants.sql(f"SELECT id FROM {source} ORDER BY id", **options))

    both = ids("events WHERE who || '' IN ('ann', 'bob')", namespace=1)
    assert both and ids("lookup('events', ['bob', 'ann', NULL, 'bob', 'nobody'])", namespace=1) == both
    assert ids("lookup('events', [])", namespace=1) == ids("lookup('events', NULL)", namespace=1) == []
    bob = needle.Scope(namespace=1, key="bob")
    assert ids("lookup('events', 'bob')", scope=bob) == ids("events", scope=bob)
    with pytest.raises(needle.AuthError):
        ids("lookup('events', ['bob', 'ann'])", scope=bob)
    for call, org, words in [
        ("'secrets', [1]", 1, 'no table or index "secrets"'),
        ("'secrets', ['x']", ..., 'a key of "secrets"'),
        ("'events', [{'a': 1}]", 1, "no struct"),
        ("'events', ['ann']", ..., "needs a namespace"),
        ("NULL, 1", 1, "needs the name"),
    ]:
        with pytest.raises(needle.BadRequestError, match=words):
            tenants.sql(f"FROM lookup({call})", namespace=org)


PRO = "SELECT who FROM people WHERE plan = ?"


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT ?, id FROM lookup('events', ({PRO})) WHERE n > ?",
        f"SELECT ?, id FROM lookup('events', (SELECT list(who) FROM ({PRO}))) WHERE n > ?",
        f"SELECT ?, id FROM lookup('events', (SELECT who FROM lookup('people', ({PRO})))) WHERE n > ?",
        "WITH a(w) AS (SELECT who FROM people WHERE plan = $2), b AS (FROM lookup('events', (FROM a))) "
        "SELECT $1, id FROM b WHERE n > $3",
    ],
)
def test_a_subquery_may_give_the_keys(tenants, sql):
    params = ["'?')", "pro", 2]
    plain = tenants.sql(f"SELECT ?, id FROM events WHERE who IN ({PRO}) AND n > ?", params, namespace=1)
    rows = tenants.sql(sql, params, namespace=1)
    assert sorted(tuples(rows)) == sorted(tuples(plain)) != [] and scanned(rows) < scanned(plain)


def test_a_subquery_of_keys_leaves_the_names_of_columns_alone(tenants):
    sql = "SELECT ? + 1, upper(?) FROM lookup('people', {})"
    plain, cut = (
        pa.table(tenants.sql(sql.format(keys), [1, "a", "ann"], namespace=1)) for keys in ("?", "(SELECT ?)")
    )
    assert cut.column_names == plain.column_names and cut == plain


@pytest.mark.parametrize(
    ("sql", "is_guessed_right"),
    [
        ("SELECT url, n, id FROM events WHERE ok", True),
        ("SELECT count(*) FROM events", True),
        ("SELECT n AS url, id FROM events", False),
        ("SELECT #4, n FROM events", False),
        ("SELECT n FROM events WHERE 1 = 2", False),
        ("SELECT n FROM events WHERE n IN (FROM (SELECT count(*) FROM people))", True),
    ],
)
def test_a_scan_that_starts_before_the_plan_gives_the_same_rows(tenants, sql, is_guessed_right):
    planned = tenants.sql(f"FROM ({sql})", namespace=2)
    for _ in range(2):
        early = tenants.sql(sql, namespace=2)
        assert sorted(tuples(early), key=repr) == sorted(tuples(planned), key=repr)
        assert scanned(early) == scanned(planned) or not is_guessed_right


def test_a_subquery_of_keys_is_pruned_and_stands_alone(tenants):
    rows = tenants.sql("FROM lookup('people', (SELECT who FROM events WHERE who = 'nobody'))", namespace=1)
    assert len(rows) == scanned(rows) == 0
    for sql, params, words in [
        ("FROM people p, lookup('events', (SELECT p.who))", [], "the keys of lookup"),
        ("FROM lookup('events', (FROM people))", [], "the keys of lookup"),
        ("FROM (WITH people AS (SELECT 'ann') FROM lookup('events', (FROM people)))", [], "inner WITH"),
        ("FROM lookup('events', (SELECT ?))", [], "not given"),
        ("FROM lookup('events', (SELECT ?))", ["ann", "bob"], "does not use parameter 2"),
    ]:
        with pytest.raises(needle.BadRequestError, match=words):
            tenants.sql(sql, params, namespace=1)


@pytest.mark.parametrize(
    ("kind", "first", "step", "epoch_unit"),
    [
        (pa.int64(), 1_700_000_000, 1, "s"),
        (pa.int64(), 1_700_000_000_000, 1, "ms"),
        (pa.int64(), 1_700_000_000_000_000, 400, "us"),
        (pa.date32(), -3, 1, None),
        (pa.timestamp("ms"), -3, 1, None),
        (pa.timestamp("us", "UTC"), -1200, 400, None),
        (pa.timestamp("ns"), -1_200_001, 400_000, None),
    ],
)
def test_a_time_column_of_any_unit_loses_no_row_to_pruning(tmp_path, kind, first, step, epoch_unit):
    times = pa.array([*range(first, first + 8 * step, step), None], kind)
    pq.write_table(pa.table({"k": [1] * 9, "t": times, "n": range(9)}), tmp_path / "a.parquet")
    options = {"epoch_unit": epoch_unit} if epoch_unit else {}
    needle.build_index(tmp_path / "a.parquet", tmp_path / "index", key_column="k", time_column="t", **options)
    with needle.open(tmp_path / "index") as index:
        (bound,) = tuples(index.sql("SELECT t::VARCHAR FROM hits WHERE n = 4", key=1))
        for sign, wanted in {
            "<": range(4),
            "<=": range(5),
            "=": [4],
            ">=": range(4, 8),
            ">": range(5, 8),
        }.items():
            rows = index.sql(f"SELECT n FROM hits WHERE t {sign} ? ORDER BY n", bound, key=1)
            assert rows.to_pydict()["n"] == list(wanted) and scanned(rows) < 9
        assert len(index.sql("FROM hits WHERE t IS NOT DISTINCT FROM NULL", key=1)) == 1


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    tables = {"plans": {"plan": ["pro", "free", "pro"]}, "cities": {"city": ["Oslo", "Rome", "Lima"]}}
    for name, columns in tables.items():
        pq.write_table(pa.table({"who": ["ann", "bob", "cy"], **columns}), folder / f"{name}.parquet")
        needle.build_index(folder / f"{name}.parquet", folder / name, key_column="who")
    return {name: folder / name for name in tables}


JOIN = """SELECT who, plan, city
    FROM lookup('plans', ['ann', 'bob']) JOIN lookup('cities', ['bob', 'cy']) USING (who)"""


def test_the_command_joins_named_indexes_and_a_lake(cli, roots, tenant_folder):
    named = [word for name, root in roots.items() for word in ("--index", f"{name}={root}")]

    def ask(sql, *options):
        return [
            tuple(row.values()) for row in cli.json("sql", *named, *options, "--rows", "--sql", sql)["rows"]
        ]

    assert ask(JOIN) == [("bob", "free", "Rome")]
    assert ask("SELECT city FROM cities WHERE who = 'cy'") == [("Lima",)]
    assert ask("SELECT plans.plan, city FROM plans, cities, hits", "--key", "ann") == [("pro", "Oslo")]
    assert ask("SELECT table_name FROM information_schema.tables") == [("cities",), ("plans",)]
    sql = "SELECT DISTINCT org, city FROM events JOIN lookup('cities', 'bob') USING (who)"
    assert ask(sql, "--lake", tenant_folder, "--namespace", 1) == [(1, "Rome")]
    assert "only be read by key" in cli.fails("sql", *named, "--sql", "FROM plans")
    assert "two indexes" in cli.fails("sql", *named, *named, "--sql", "SELECT 1")
    unnamed = ("--index", roots["plans"])
    assert "need names" in cli.fails("sql", *unnamed, *unnamed, "--key", "ann", "--sql", "SELECT 1", status=2)
    assert "one key's rows" in cli.fails(
        "sql", *unnamed, "--key", "ann", "--sql", "FROM lookup('hits', 'bob')"
    )


def test_a_scope_decides_which_named_indexes_are_in_reach(roots):
    with needle.open(roots["plans"]) as plans, needle.open(roots["cities"]) as cities:

        def ask(sql, **claims):
            whose = {"scope": needle.Scope(**claims)} if claims else {}
            return tuples(needle.sql_run(sql, indexes={"plans": plans, "cities": cities}, **whose))

        assert ask(JOIN) == ask(JOIN.replace("'ann', ", "").replace(", 'cy'", ""), key="bob")
        with pytest.raises(needle.AuthError):
            ask(JOIN, key="bob")
        for claims in ({"all": True, "tables": ["plans"]}, {"namespace": 1}):
            with pytest.raises(needle.BadRequestError, match="finds no table or index"):
                ask(JOIN, **claims)
