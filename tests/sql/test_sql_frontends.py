"""`needle sql`, POST /api/query and Python's parameters."""

import datetime as dt
import io
import json
import math
import socket
from decimal import Decimal
from uuid import UUID

import pyarrow.parquet as pq
import pytest

import needle
from support.daemon import ARROW, Daemon, eventually, run_needled
from support.rows import read_ipc
from support.sql import SIZES, START, tuples
from support.tokens import OPERATOR, SECRET, token

COUNT = "SELECT org, count(*) AS n FROM events GROUP BY 1 ORDER BY 1"
FOREVER = "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c) SELECT max(i) FROM c"
CREDENTIALS = {"NEEDLED_TOKEN": OPERATOR, "NEEDLED_JWT_SECRET": SECRET}


@pytest.fixture(scope="module")
def daemon(tenant_folder, small):
    options = "--sql-workers 1 --sql-memory-mb 16 --sql-result-mb 1 --query-timeout-secs 3600".split()
    with Daemon("--lake", tenant_folder, "--index", small.index, *options, env=CREDENTIALS) as running:
        yield running


def test_the_command_prints_every_format(cli, tenant_folder):
    def run(*options, **given):
        where = ("--lake", tenant_folder, "--namespace", 3)
        return cli("sql", *where, "--sql", COUNT, *options, **given).stdout

    reply = json.loads(run("--json"))
    assert (reply["columns"], reply["row_count"], reply["engine"]) == ({"org": [3], "n": [12]}, 1, "duckdb")
    assert [(column["name"], column["type"]) for column in reply["schema"]] == [
        ("org", "int64"),
        ("n", "int64"),
    ]
    assert json.loads(run("--json", "--rows"))["rows"] == [{"org": 3, "n": 12}]
    assert run("--format", "csv") == "org,n\r\n3,12\r\n" and run("--format", "jsonl") == '{"org":3,"n":12}\n'
    assert tuples(read_ipc(run("--format", "arrow", binary=True))) == [(3, 12)]
    assert tuples(pq.read_table(io.BytesIO(run("--format", "parquet", binary=True)))) == [(3, 12)]
    assert run().split()[-2:] == ["3", "12"]


def test_long_json_is_whole(cli, tenant_folder):
    sql = "SELECT a.id, b.url FROM events a, events b"
    options = ("--lake", tenant_folder, "--namespace", 2, "--sql", sql)
    columns, rows = cli.json("sql", *options)["columns"], cli.json("sql", *options, "--rows")["rows"]
    assert len(rows) == SIZES[2] ** 2 and columns == {name: [row[name] for row in rows] for name in columns}


def test_the_command_on_an_index(small):
    reply = small.json(
        "sql", "--key", small.light, "--params", '{"least": 0}', "--sql",
        "SELECT count(*) AS n FROM hits WHERE duration_ms >= $least",
    )  # fmt: skip
    assert reply["columns"] == {"n": [len(small.expected("user_id = ?", small.light))]}


def test_the_options_choose_between_the_variables(cli, small, tenant_folder):
    env = {"NEEDLE_INDEX": small.index, "NEEDLE_LAKE": tenant_folder}
    assert cli.json("sql", "--namespace", 3, "--sql", COUNT, env=env)["columns"]["org"] == [3]
    assert (
        cli.json("sql", "--key", small.light, "--sql", "SELECT 1 FROM hits LIMIT 1", env=env)["row_count"]
        == 1
    )


def test_the_command_explains_its_mistakes(cli, small, tenant_folder):
    lake = ("--lake", tenant_folder)
    assert "--key K is required" in small.fails("sql", "--sql", "SELECT 1", status=2)
    assert "--key needs --index" in cli.fails("sql", *lake, "--key", 1, "--sql", "SELECT 1", status=2)
    assert 'column "absent" not found' in cli.fails("sql", *lake, "--sql", "SELECT absent FROM events")
    assert "CHANGELOG.md" in cli.fails("sql", *lake, "--sql", "SELECT 1", env={"NEEDLE_SQL_ENGINE": "sqlite"})
    assert "UTF-8" in cli.fails("sql", *lake, "--sql", b"SELECT '\xff'")
    assert "[timeout]" in cli.fails("sql", *lake, "--timeout-ms", 20, "--sql", FOREVER)
    for params, message in {
        "[1": "not JSON",
        "7": "array or object",
        "[[1]]": "parameter 1: it cannot be an array",
        '[{"type": "date", "value": "2024-02-30"}]': "no such day",
        '[{"type": "list<int32>", "value": "[]"}]': "scalar",
        '[{"value": 1}]': '"type"',
    }.items():
        assert message in cli.fails("sql", *lake, "--sql", "SELECT ?", "--params", params)


def test_python_values_as_parameters(tenants):
    values = [True, 2**64, math.inf, Decimal("1.50"), START.astimezone(dt.timezone(dt.timedelta(hours=2)))]
    values += [START.date(), UUID(int=1)]
    assert tuples(tenants.sql("SELECT epoch(?)", [dt.timedelta(seconds=-1.5)])) == [(-1.5,)]
    assert tuples(tenants.sql("SELECT " + ", ".join("?" * len(values)), values)) == [tuple(values)]
    for params, options in [([object()], {}), ("text", {}), ([1], {"limit": 1})]:
        with pytest.raises(TypeError):
            tenants.sql("SELECT ?", params, **options)
    for options in ({"engine": "other"}, {"timeout": 0}):
        with pytest.raises(needle.BadRequestError):
            tenants.sql("SELECT 1", **options)
    assert len(tenants.sql("SELECT 1", timeout=math.inf, memory_mb=math.inf, result_mb=math.inf)) == 1


def test_the_token_decides_the_namespace(daemon):
    def counts(bearer, **members):
        return daemon.sql(COUNT, token=bearer, **members).json()["columns"]

    two = {"org": [2], "n": [SIZES[2]]}
    assert counts(token(namespace="2")) == counts(token(namespace=2), namespace_id="2") == two
    assert counts(OPERATOR, namespace_id=2) == counts(token(all=True), namespace_id=2) == two
    assert counts(OPERATOR)["org"] == list(SIZES)
    daemon.sql(COUNT, token=token(namespace="2"), namespace_id=1).refusal(403, "forbidden")
    daemon.sql(COUNT, token=token(key="2"), namespace_id=1).refusal(403, "forbidden")
    daemon.sql(COUNT, token=token(namespace="2", scope="write")).refusal(403, "forbidden")
    daemon.sql(COUNT).refusal(401, "unauthenticated")
    for bearer in (token(namespace="2", tables=["people"]), token(key="bob", tables=["events"])):
        assert "events does not exist" in daemon.sql(COUNT, token=bearer).refusal(400, "bad_request")


def test_formats_and_parameters(daemon):
    def ask(**members):
        sql = "SELECT ? AS text, ? AS big, min(ts) AS first FROM events WHERE ts = ?"
        return daemon.sql(sql, token=token(namespace="1"), params=["\0é", 2**63 - 1, "2024-01-01"], **members)

    row = {"text": "\0é", "big": 2**63 - 1, "first": "2024-01-01T00:00:00.000Z"}
    assert ask().json()["columns"] == {name: [value] for name, value in row.items()}
    assert ask(format="rows", headers={"Accept": ARROW}).json()["rows"] == [row]
    for reply in (ask(format="arrow"), ask(headers={"Accept": ARROW})):
        assert reply.headers["Content-Type"] == ARROW
        assert read_ipc(reply.body).to_pylist() == [{**row, "first": START}]
    reply = ask(format="parquet")
    assert reply.headers["Content-Type"] == "application/vnd.apache.parquet"
    assert pq.read_table(io.BytesIO(reply.body)).to_pylist() == [{**row, "first": START}]


def test_a_key_of_an_index_over_http(daemon, small):
    sql, own = "SELECT DISTINCT user_id FROM hits", token(key=small.light, tables=["default"])
    assert daemon.sql(sql, token=own, key=small.light).json()["columns"] == {"user_id": [small.light]}
    daemon.sql(sql, token=own, key=small.heavy).refusal(403, "forbidden")
    daemon.sql(sql, token=token(namespace="1"), key=small.light).refusal(403, "forbidden")


def test_indexes_are_looked_up_over_http_within_the_scope(daemon, small):
    sql = "SELECT DISTINCT user_id FROM lookup('default', [?])"
    own = token(key=small.light, tables=["default"])
    for bearer in (OPERATOR, own):
        assert daemon.sql(sql, token=bearer, params=[small.light]).json()["columns"] == {
            "user_id": [small.light]
        }
    daemon.sql(sql, token=own, params=[small.heavy]).refusal(403, "forbidden")
    for members in (
        {"token": token(namespace="1")},
        {"token": OPERATOR, "namespace_id": 1},
        {"token": OPERATOR, "key": small.light},
    ):
        assert "finds no table" in daemon.sql(sql, params=[small.heavy], **members).refusal(
            400, "bad_request"
        )


def test_the_daemon_goes_on_serving(daemon):
    for status, message, members in [
        (400, "syntax error", {"sql": "SELEC 1"}),
        (400, 'column "margin" not found', {"sql": 'SELECT "margin" FROM events'}),
        (400, "several", {"sql": "SELECT 1; SELECT 2"}),
        (400, "read-only", {"sql": "DELETE FROM events"}),
        (400, '"sql"', {"sql": None}),
        (400, '"format"', {"sql": "SELECT 1", "format": "xml"}),
        (400, "no engine", {"sql": "SELECT 1", "engine": "other"}),
        (400, "CHANGELOG.md", {"sql": "SELECT 1", "engine": "sqlite"}),
        (400, '"table"', {"sql": "SELECT 1", "table": "events"}),
        (400, "array or object", {"sql": "SELECT 1", "params": 5}),
        (413, "result", {"sql": "FROM range(1000000000000)"}),
        (413, "memory", {"sql": "SELECT count(DISTINCT range) FROM range(1000000000000)"}),
    ]:
        assert message in daemon.sql(token=token(namespace="1"), **members).json(status)["message"]
    assert daemon.sql(COUNT, token=token(namespace="3")).json()["row_count"] == 1


def test_a_query_stops_when_its_client_leaves(daemon, small):
    body = json.dumps({"sql": FOREVER})
    head = f"POST /api/query HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {OPERATOR}\r\n"
    with daemon.send(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()) as client:
        eventually(lambda: daemon.metric("needled_sql_workers_busy") == 1)
        assert daemon.query(key=small.light, token=OPERATOR).json()["rows"]
        client.shutdown(socket.SHUT_RDWR)
    daemon.logged("request", route="/api/query", status=499, error="cancelled")
    assert daemon.metric("needled_sql_workers_busy") == 0


def test_settings_give_the_time_limit_and_refuse_sqlite(serve, tenant_folder):
    hasty = serve("--lake", tenant_folder, "--sql-engine", "duckdb", "--query-timeout-secs", 0.05)
    hasty.sql(FOREVER).refusal(504, "timeout")
    assert "CHANGELOG.md" in run_needled("--lake", tenant_folder, "--sql-engine", "sqlite", status=2).stderr
