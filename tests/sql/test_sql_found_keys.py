"""Pruning by values that the statement itself finds: those of subqueries, and the keys of joins."""

import uuid

import pyarrow as pa
import pytest

import needle
from support.sql import judge, tuples

pytestmark = pytest.mark.usefixtures("each_duckdb")

PRO = "(SELECT who FROM people WHERE plan = 'pro')"


@pytest.fixture(scope="module")
def ask(tenant_rows):
    with judge({name: [row for row in rows if row["org"] == 1] for name, rows in tenant_rows.items()}) as ask:
        yield ask


def answer(tenants, ask, sql, params=()):
    rows = tenants.sql(sql, list(params), namespace=1)
    assert sorted(tuples(rows), key=repr) == sorted(ask(sql, params), key=repr)
    return rows


@pytest.mark.parametrize(
    "rest",
    [
        f"WHERE who IN {PRO}",
        "WHERE who IN (SELECT who FROM people WHERE plan = 'none')",
        "WHERE who = (SELECT who FROM people ORDER BY joined, who LIMIT 1)",
        "WHERE who = (SELECT who FROM people WHERE plan = 'none')",
        "WHERE (SELECT max(joined) FROM people) <= e.ts",
        "WHERE ts >= (SELECT max(joined) FROM people WHERE plan = ?) - INTERVAL 1 DAY AND 'pro' = ?",
        "WHERE ts BETWEEN (SELECT median(joined) FROM people) AND (SELECT max(joined) FROM people)",
        "WHERE ts::DATE = (SELECT max(joined)::DATE FROM people WHERE who IN (SELECT min(who) FROM people))",
        "JOIN people p ON p.who = e.who WHERE p.plan = 'pro'",
        "JOIN people p USING (who) WHERE p.plan IN (?, 'it''s') AND p.who LIKE '%u%'",
        "RIGHT JOIN (FROM people WHERE plan = 'pro' OR org < 0) p USING (who)",
        "JOIN (VALUES ('ann'), ('bob'), ('bob'), (NULL)) v(who) USING (who)",
        "WHERE who IN (SELECT unnest(['ann', NULL, '']))",
    ],
)
def test_subqueries_and_joins_prune(tenants, ask, rest):
    rows = answer(tenants, ask, f"SELECT id FROM events e {rest}", ["pro"] * rest.count("?"))
    assert rows.report["totals"]["rows_scanned"] < 450


@pytest.mark.parametrize(
    "rest",
    [
        f"WHERE who NOT IN {PRO}",
        f"WHERE who IN {PRO} OR n = 1",
        "WHERE (who IN (SELECT nullif(who, 'u1') FROM people)) IS NULL",
        f"WHERE who = ANY {PRO}",
        "WHERE NOT (who IN ((SELECT who FROM people WHERE false)))",
        "WHERE who = ALL (((SELECT who FROM people WHERE false)))",
        "WHERE (who = 'ann') = EXISTS ((SELECT who FROM people WHERE false))",
        f"WHERE (who, 1) IN (SELECT who, 1 FROM {PRO})",
        "WHERE who = (SELECT 'ANN' COLLATE NOCASE)",
        "WHERE who IN (SELECT 'u' || range FROM range(5000))",
        "WHERE ts > (SELECT max(joined) FROM people p WHERE p.who = e.who)",
        "WHERE ts > (SELECT min(joined) FROM people WHERE length(who) = n)",
        ", (SELECT 'ann' AS user) WHERE who = (SELECT user)",
        "WHERE false AND who = (SELECT who FROM people)",
        "WHERE ts > (SELECT min(joined) FROM people) AND who = (SELECT max(who) FROM people WHERE e.ok)",
        "WHERE EXISTS (FROM people p WHERE p.who = e.who AND plan = 'pro')",
        f"LEFT JOIN {PRO} p USING (who)",
        f"FULL JOIN {PRO} p USING (who)",
        f"ANTI JOIN {PRO} p USING (who)",
        f"JOIN {PRO} p ON e.who = p.who OR e.n = 1",
        f"JOIN {PRO} p ON e.who = upper(p.who)",
        f"JOIN ({PRO} UNION SELECT 'cy') p USING (who)",
        "JOIN (VALUES ('ANN' COLLATE NOCASE)) v(k) ON who = k",
        "JOIN people p USING (who) WHERE p.plan = 'PRO' COLLATE NOCASE",
        "JOIN people p USING (who) WHERE p.plan = 'pro' OR p.plan IS NULL",
        "JOIN (SELECT who FROM events WHERE id < 30 AND ok) USING (who)",
    ],
)
def test_what_must_not_prune_loses_no_row(tenants, ask, rest):
    answer(tenants, ask, f"SELECT id FROM events e {rest}")


def test_a_with_query_is_evaluated_once_and_hides_a_table(tenants, ask):
    answer(
        tenants, ask, f"WITH people AS (SELECT 'cy' who, 'pro' plan) SELECT id FROM events WHERE who IN {PRO}"
    )
    sql = """WITH one AS MATERIALIZED (SELECT who FROM events ORDER BY random() LIMIT 1)
        SELECT DISTINCT e.who = one.who FROM one, events e WHERE e.who = (SELECT who FROM one)"""
    for _ in range(5):
        answer(tenants, ask, sql)


@pytest.mark.parametrize(
    ("sql", "params"),
    [
        ("SELECT count(*) FILTER (WHERE who = (SELECT 'ann')), ? FROM events WHERE {}", [1]),
        (
            "SELECT (SELECT count(*) FROM events WHERE who = (SELECT 'ann')), $n FROM events WHERE {}",
            {"n": 1},
        ),
    ],
)
def test_result_columns_keep_their_names(tenants, sql, params):
    pruned, plain = (
        pa.table(tenants.sql(sql.format(where), params, namespace=1))
        for where in ("who = (SELECT 'ann')", "who || '' = 'ann'")
    )
    assert pruned == plain and "needle" not in str(pruned.schema)


def test_a_subquery_of_several_rows_is_still_an_error(tenants):
    with pytest.raises(needle.NeedleError, match="More than one row"):
        tenants.sql("FROM events WHERE who = (SELECT who FROM people)", namespace=1)


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("int64", [-(2**63), 2**63 - 1, 5]),
        ("utf8", ["a\0b", "", "a"]),
        ("binary", [b"\0\\x'\xff", b"", b"a"]),
        ("uuid", [uuid.UUID(int=number).bytes for number in (1, 2**127, 7)]),
    ],
)
def test_keys_of_each_type_are_found(tmp_path, kind, keys):
    needle.init_lake(tmp_path)
    with needle.open_lake(tmp_path) as lake:
        for name, times in (("few", 1), ("many", 10)):
            lake.create_table(name, f"k:{kind},n:int32", packing_key="k")
            lake.commit(name, pa.table({"k": keys * times, "n": [0, 1, 2] * times}))
        for rest in ("JOIN few USING (k) WHERE few.n < 2", "WHERE k IN (SELECT k FROM few WHERE n < 2)"):
            assert tuples(lake.sql(f"SELECT count(*) FROM many {rest}")) == [(20,)]
