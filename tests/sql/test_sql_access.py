"""What a query sees and reads."""

import threading

import pyarrow as pa
import pytest

import needle
from support.sql import NOBODY, SIZES, make_lake, tuples

pytestmark = pytest.mark.usefixtures("each_duckdb")

TABLES = "SELECT table_name FROM information_schema.tables ORDER BY 1"


@pytest.fixture
def ask(tenants):
    return lambda sql, params=None, **options: tuples(tenants.sql(sql, params, **options))


@pytest.fixture
def own_lake(tmp_path, tenant_rows):
    with needle.open_lake(make_lake(tmp_path / "lake", tenant_rows)) as lake:
        yield lake


def test_a_tenant_sees_its_own_rows_and_the_operator_all(ask):
    counts = "SELECT org, count(*) FROM events GROUP BY 1 ORDER BY 1"
    assert ask(counts) == list(SIZES.items())
    assert ask(counts, namespace=2) == ask(counts, scope=needle.Scope(namespace=2)) == [(2, SIZES[2])]
    assert ask("SELECT count(*) FROM events WHERE org = 1 OR org IN (1, 3)", namespace=2) == [(0,)]


def test_a_table_that_is_closed_looks_like_one_that_is_missing(ask):
    assert ask(TABLES) == [("events",), ("people",), ("secrets",)]
    assert ask(TABLES, namespace=1) == [("events",), ("people",)]
    messages = set()
    for name in ("secrets", "secretz"):
        with pytest.raises(needle.BadRequestError) as caught:
            ask(f"SELECT * FROM {name}", namespace=1)
        messages.add(str(caught.value).replace(name, "?"))
    assert len(messages) == 1 and "secret" not in messages.pop()


def test_scopes_narrow(ask, tenant_rows):
    narrow = needle.Scope(namespace=1, tables=["people", "secrets"])
    assert ask(TABLES, scope=narrow) == [("people",)]
    assert ask(TABLES, scope=needle.Scope(all=True, tables=["secrets"])) == [("secrets",)]
    assert ask(TABLES, scope=needle.Scope(all=True, tables=["people"]), namespace=2) == [("people",)]
    with pytest.raises(needle.BadRequestError, match="events"):
        ask("SELECT * FROM events", scope=narrow)

    bob = needle.Scope(namespace=1, key="bob")
    count = sum(row["org"] == 1 and row["who"] == "bob" for row in tenant_rows["events"])
    assert ask("SELECT who, count(*) FROM events GROUP BY 1", scope=bob) == [("bob", count)]
    assert ask("SELECT count(*) FROM events WHERE who = 'ann'", scope=bob) == [(0,)]
    # Without a namespace, a key reaches only tables in which it is one.
    assert ask(TABLES, scope=needle.Scope(key="2")) == [("secrets",)]
    assert ask("SELECT note FROM secrets", scope=needle.Scope(key="2")) == [("two",)]


def test_a_namespace_must_be_that_of_the_scope(ask):
    one = needle.Scope(namespace=1)
    assert ask("SELECT count(*) FROM events", scope=one, namespace="1") == [(SIZES[1],)]
    for scope, namespace in [
        (one, 2),
        (one, "001"),
        (one, "x"),
        (one, ""),
        (needle.Scope(namespace=1, tables=[]), 2),
    ]:
        with pytest.raises(needle.AuthError, match="not that of the scope"):
            ask("SELECT 1", scope=scope, namespace=namespace)
    with pytest.raises(needle.AuthError, match="reading"):
        ask("SELECT 1", scope=needle.Scope(namespace=1, access="write"))


def test_a_logical_table_hides_its_other_columns(own_lake):
    def ask(sql, namespace=1):
        return tuples(own_lake.sql(sql, namespace=namespace))

    own_lake.give_table(1, "secrets", "secrets", {"text": "note"})
    own_lake.give_table(2, "columns", "secrets", ["note"])
    assert ask("SELECT * FROM secrets") == [("one",)] and ask("SELECT count(*) FROM secrets") == [(1,)]
    assert ask(
        "SELECT column_name, ordinal_position, data_type, is_nullable FROM information_schema.columns "
        "WHERE table_name = 'secrets'"
    ) == [("text", 1, "utf8", "YES")]
    for column in ("margin", '"margin"', "note", "org"):
        with pytest.raises(needle.BadRequestError, match=column.strip('"')):
            ask(f"SELECT 1 FROM secrets WHERE {column} IS NOT NULL")
    assert ask(
        "SELECT note, column_name FROM columns, information_schema.columns c WHERE c.table_name = 'columns'",
        2,
    ) == [("two", "note")]
    assert ask(TABLES, 3) == [("events",), ("people",)]


def test_erased_rows_are_gone_at_once(own_lake, tenant_rows):
    own_lake.erase("events", namespace=1, key="bob")
    own_lake.erase("events", namespace=2)
    left = [
        row for row in tenant_rows["events"] if row["org"] != 2 and (row["org"], row["who"]) != (1, "bob")
    ]
    for org in (1, 2, None):
        found = tuples(
            own_lake.sql("SELECT id FROM events ORDER BY id", namespace=... if org is None else org)
        )
        assert found == [(row["id"],) for row in left if org in (None, row["org"])]


def test_views_and_computed_columns_on_each_catalog(managed):
    def ask(sql, **options):
        return tuples(managed.sql(sql, **options))

    managed.create_table("t", "k:int64,n:int64,twice:int64 alias n * 2", packing_key="k", tenant_scoped=True)
    total = {"name": "total", "function": "sum", "expression": "n"}
    managed.create_table("sums", source="t", group_by=["n"], aggregates=[total])
    managed.commit("t", pa.table({"k": [1, 1, 2], "n": [5, 5, 7]}))
    managed.materialize()
    managed.commit("t", pa.table({"k": [1], "n": [6]}))
    sql = "SELECT DISTINCT twice, total FROM t JOIN sums USING (k, n) ORDER BY 1"
    assert ask(sql, namespace=1) == [(10, 10), (12, 6)] and ask(sql) == [(10, 10), (12, 6), (14, 7)]
    assert ask("SELECT count(*) FROM sums WHERE k IN (2, 3)") == [(1,)]
    kinds = "SELECT table_name, table_type FROM information_schema.tables ORDER BY 1"
    assert ask(kinds, namespace=1) == [("sums", "VIEW"), ("t", "BASE TABLE")]


def test_a_tenant_with_no_rows_touches_no_object(own_lake, tmp_path):
    (tmp_path / "lake/data").rename(tmp_path / "away")
    with needle.open_lake(tmp_path / "lake") as lake:
        sql = "SELECT count(*), max(ts) FROM events JOIN people USING (who)"
        rows = lake.sql(sql, namespace=NOBODY)
        assert tuples(rows) == [(0, None)] and set(rows.report["totals"].values()) == {0}
        with pytest.raises(needle.NeedleError) as caught:
            lake.sql(sql, scope=needle.Scope(namespace=1))
        assert "/" not in str(caught.value)


def test_only_the_named_columns_are_read(tenants):
    def cost(columns):
        rows = tenants.sql(f"SELECT {columns} FROM events", namespace=1)
        return rows.report["totals"]["bytes_ranged"]

    assert 0 == cost("count(*)") < cost("n") < cost("n, url") < cost("*")


def test_all_tables_are_as_of_one_commit(tmp_path):
    """A writer adds a row to `a` and then one to `b`, so `a` is never behind. It is read long before `b`."""
    needle.init_lake(tmp_path)
    sql = (
        "WITH RECURSIVE wait(n, i) AS (SELECT count(*), 0 FROM a UNION ALL SELECT n, i + 1 FROM wait "
        "WHERE i < 50) "
        "SELECT max(n) - (SELECT count(*) FROM b WHERE k >= m) "
        "FROM (SELECT n, max(i) * 0 AS m FROM wait GROUP BY n) GROUP BY m"
    )
    with needle.open_lake(tmp_path) as lake:
        for name in "ab":
            lake.create_table(name, "k:int64", packing_key="k", tenant_scoped=True)

        def write():
            for name in "ab" * 15:
                lake.commit(name, pa.table({"k": [1]}))

        writer, leads = threading.Thread(target=write), set()
        writer.start()
        while writer.is_alive() or not leads:
            leads |= set(tuples(lake.sql(sql, namespace=1)))
        writer.join()
    assert leads <= {(0,), (1,)}


def test_parameters_stay_values(ask):
    text = "'; DROP TABLE events; --\0é"
    assert ask("SELECT ?, ?, ?, ?, ?", [text, 2**63 - 1, 0.1, None, b"\0\xff"]) == [
        (text, 2**63 - 1, 0.1, None, b"\0\xff")
    ]
    assert ask("SELECT $2, $1, $2", [1, 2]) == [(2, 1, 2)]
    assert ask("SELECT count(*) FROM events WHERE org = $org", {"org": 3}) == [(SIZES[3],)]
    for sql, params in [("SELECT ?", []), ("SELECT ?", None), ("SELECT ?", [1, 2]), ("SELECT $a", {"b": 1})]:
        with pytest.raises(needle.BadRequestError):
            ask(sql, params)


@pytest.mark.parametrize(
    "sql",
    [
        "",
        " -- nothing",
        "SELEC 1",
        "SELECT 'unfinished",
        "SELECT absent FROM events",
        "SELECT 1; SELECT 2",
        "SELECT 1; DROP TABLE events",
        "SELECT 1\0; SELECT 2",
        "INSERT INTO events (org, who) VALUES (1, 'x')",
        "UPDATE events SET n = 1",
        "WITH gone AS (SELECT 1) DELETE FROM events",
        "DROP TABLE events",
        "CREATE TABLE t AS SELECT 1",
        "CREATE TEMP VIEW v AS SELECT 1",
        "BEGIN",
    ],
)
def test_what_is_not_one_select_is_refused(ask, sql):
    with pytest.raises(needle.BadRequestError):
        ask(sql, namespace=1)
    assert ask("SELECT count(*) FROM events; -- as it was", namespace=1) == [(SIZES[1],)]


def test_runaway_queries_are_stopped(ask):
    product = "FROM events a, events b, events c, events d, events e"
    with pytest.raises(needle.NeedleError) as caught:
        ask(f"SELECT sum(a.n * b.n + c.n * d.n - e.n) {product}", timeout=0.05)
    assert caught.value.code == "timeout"
    with pytest.raises(needle.LimitError, match="result"):
        ask(f"SELECT a.url, b.id {product}", result_mb=1)
    with pytest.raises(needle.LimitError, match="memory"):
        ask(
            f"SELECT a.id || b.id || c.id || d.id || e.id || '{'x' * 900}' AS v {product} ORDER BY v",
            memory_mb=32,
        )


def test_a_key_of_an_index(small):
    sql = "SELECT day, count(*), sum(duration_ms), max(timestamp) FROM {} GROUP BY 1 ORDER BY 1"
    rows = small.sql(sql.format("lake WHERE user_id = ?"), small.heavy)
    with needle.open(small.index) as index:
        for name in ("hits", "needle_lookup"):
            found = tuples(index.sql(sql.format(name), key=small.heavy))
            assert [row[:3] for row in found] == [tuple(row.values())[:3] for row in rows]
            assert [row[3].timestamp() for row in found] == [[*row.values()][3].timestamp() for row in rows]
        assert tuples(index.sql("SELECT count(*) FROM hits", key="nobody")) == [(0,)]
        with pytest.raises(needle.AuthError):
            index.sql("SELECT 1", key=small.heavy, scope=needle.Scope(key=small.light))
