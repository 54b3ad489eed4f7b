"""The role `indexer`, lag, and the list of tables."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import needle
from support import iceberg_by_hand
from support.daemon import eventually, run_needled
from support.delta import HandTable, removal
from support.tokens import OPERATOR, SECRET, token

DECLARED = """
follow_secs = 0.02
settle_secs = 0.02
[indexes.events]
path = "idx"
data = "t"
key_column = "k"
include = ["v"]
"""


def values(daemon, **options):
    return sorted(row["v"] for row in daemon.query(key="a", **options).json()["rows"])


def configure(folder, text):
    (folder / "needled.toml").write_text(text)
    return "--config", folder / "needled.toml"


def test_a_declared_index_is_built_and_followed(serve, tmp_path):
    table, options = HandTable(tmp_path / "t"), configure(tmp_path, DECLARED)
    table.append(1)
    run_needled(*options, "--check", status=0)
    waiting = serve(*options, "--roles", "api", "--poll-secs", 0.02)
    waiting.query(key="a").refusal(503, "unavailable")
    waiting.get("/readyz").refusal(503, "unavailable")
    assert not waiting.get("/v1/tables").json()["tables"][0]["built"] and not (tmp_path / "idx").exists()

    daemon = serve(*options, "--poll-secs", 3600)
    table.append(2)
    for one in (daemon, waiting):
        eventually(lambda one=one: one.query(key="a").status == 200 and values(one) == [1, 2])
    eventually(lambda: daemon.get("/readyz").json() == {"ok": True, "lag_seconds": 0})
    assert daemon.metric('needled_index_updates_total{table="events"}') >= 1
    with needle.open(tmp_path / "idx") as index:
        assert index.describe()["include"] == ["v"]


def test_a_catalog_s_table_can_be_declared(serve, rest_catalog, tmp_path):
    table = rest_catalog.table = iceberg_by_hand.HandTable(tmp_path / "t")
    table.commit(table.data("a", [1]))
    rest_catalog.tokens = ["a-secret"]
    source = f'rest_uri = "{rest_catalog.uri}"\nnamespace = "db"\ntable_name = "t"'
    options = configure(tmp_path, DECLARED.replace('data = "t"', source))
    daemon = serve(*options, env={"NEEDLE_ICEBERG_TOKEN": "a-secret"})
    table.commit(table.data("a", [2]))
    eventually(lambda: daemon.query(key="a").status == 200 and values(daemon) == [1, 2])


def test_lookups_use_the_credentials_of_a_declared_catalog(serve, rest_catalog, tmp_path):
    table = rest_catalog.table = iceberg_by_hand.HandTable(tmp_path / "t", prefix="s3://bucket")
    table.commit(table.data("a", [1]))
    rest_catalog.config = {"defaults": {"s3.endpoint": rest_catalog.uri, "s3.path-style-access": "true"}}
    rest_catalog.result = {"config": {"s3.access-key-id": "vended", "s3.secret-access-key": "secret"}}
    source = f'rest_uri = "{rest_catalog.uri}"\nnamespace = "db"\ntable_name = "t"'
    options = configure(tmp_path, DECLARED.replace('data = "t"', source).replace('include = ["v"]', ""))
    own = {"AWS_ENDPOINT_URL": rest_catalog.uri, "AWS_ACCESS_KEY_ID": "own", "AWS_SECRET_ACCESS_KEY": "own"}
    answer = rest_catalog.answer
    rest_catalog.answer = lambda request: (
        (403, b"", {}) if "Credential=own/" in request.headers.get("Authorization", "") else answer(request)
    )
    daemon = serve(*options, env=own)
    eventually(lambda: daemon.get("/readyz").status == 200)
    assert values(daemon) == [1]
    daemon.stop()

    rest_catalog.script += [(404, {"error": {"message": "gone", "code": 404}})] * 2
    replica = serve(*options, "--roles", "api", "--poll-secs", 0.02, env=own)
    assert "gives no credentials" in replica.logged("not_ready")["message"]
    eventually(lambda: replica.get("/readyz").status == 200)
    assert values(replica) == [1]


def test_lag_grows_while_the_source_is_unreadable(serve, tmp_path):
    table = HandTable(tmp_path / "t")
    table.append(1)
    daemon = serve(*configure(tmp_path, DECLARED + "max_lag_secs = 0.1\n"))
    eventually(lambda: daemon.get("/readyz").status == 200)
    table.entry(2).write_text("{")
    eventually(lambda: daemon.get("/readyz").status == 503)
    assert daemon.metric('needled_index_lag_seconds{table="events"}') > 0.1
    assert daemon.metric('needled_index_poll_failures_total{table="events"}') > 0
    assert table.entry(2).name in daemon.logged("indexer", table="events")["message"]
    assert values(daemon) == [1]
    table.append(2)
    eventually(lambda: daemon.get("/readyz").status == 200 and values(daemon) == [1, 2])


@pytest.mark.parametrize("in_process", [True, False])
def test_a_request_that_meets_a_vanished_file_waits_for_the_indexer(serve, tmp_path, in_process):
    table = HandTable(tmp_path / "t")
    action = table.append(1)
    needle.build_index(table.folder, tmp_path / "idx", key_column="k")
    options = ["--index", tmp_path / "idx", "--poll-secs", 3600, "--cache-mb", 0]
    daemon = indexer = serve(*options, "--roles", "api,indexer" if in_process else "indexer")
    if not in_process:
        daemon = serve(*options)
    eventually(lambda: indexer.metric('needled_index_polls_total{table="default"}'))
    for ask in (
        lambda: daemon.query(key="a"),
        lambda: daemon.sql("SELECT v FROM hits", key="a", format="rows"),
    ):
        old, action = action, table.write({"k": ["a"], "v": [1]})
        table.commit(removal(old), action)
        (table.folder / old["add"]["path"]).unlink()
        assert len(ask().json()["rows"]) == 1


def test_a_request_that_waits_holds_no_worker(serve, tmp_path):
    table = HandTable(tmp_path / "t")
    old = table.append(1)
    with (
        needle.Follower(table.folder, tmp_path / "idx", key_column="k") as follower,
        ThreadPoolExecutor() as pool,
    ):
        follower.poll()
        daemon = serve("--index", tmp_path / "idx", "--workers", 1, "--cache-mb", 0)
        table.commit(removal(old), table.write({"k": ["a"], "v": [2]}))
        (table.folder / old["add"]["path"]).unlink()
        asked = (tmp_path / "idx/.follower").stat().st_mtime_ns
        waiting = pool.submit(values, daemon)
        eventually(lambda: (tmp_path / "idx/.follower").stat().st_mtime_ns != asked)
        assert daemon.query(key="b").json()["rows"] == [] and not waiting.done()
        follower.poll()
        assert waiting.result() == [2]


def test_an_index_that_is_only_served_is_never_written(serve, tiny):
    daemon = serve("--index", tiny.index)
    assert b"needled_index_polls_total{" not in daemon.get("/metrics").body
    assert not (tiny.index / ".follower").exists()


@pytest.mark.parametrize(
    "members, message",
    [
        ('data = "t"', "needs `key_column`"),
        ('data = "t"\ntable = "u"\nkey_column = "k"', "not both"),
        ('rest_uri = "http://127.0.0.1:1"', "`table_name`"),
        ("data = [1]", "line 3"),
    ],
)
def test_a_wrong_declaration_is_explained(tmp_path, members, message):
    options = configure(tmp_path, f'[indexes.a]\npath = "idx"\n{members}\n')
    assert message in run_needled(*options, status=1).stderr


def test_each_caller_is_shown_only_its_own_tables(serve, tiny, tmp_path):
    text = f"""
        lake = "managed"
        store = "store"
        token = "{OPERATOR}"
        jwt_secret = "{SECRET}"
        [indexes.attached]
        path = "{tiny.index}"
        [tables.events]
        columns = "tenant:utf8,k:utf8"
        packing_key = "tenant"
        lookup_key = "k"
        tenant_scoped = true
        [tables.shared]
        columns = "k:utf8"
        packing_key = "k"
    """
    daemon = serve(*configure(tmp_path, text))

    def names(bearer, **parameters):
        return [
            table["name"] for table in daemon.get("/v1/tables", token=bearer, **parameters).json()["tables"]
        ]

    assert names(OPERATOR) == ["attached", "events", "shared"]
    assert names(OPERATOR, namespace="acme") == names(token(namespace="acme")) == ["events"]
    assert names(token(key="a", tables=["attached"])) == ["attached"]
    assert names(token(all=True, tables=["shared", "absent"])) == ["shared"]
    assert names(token(all=True, scope="write")) == []
    daemon.get("/v1/tables").refusal(401, "unauthenticated")
    entries = daemon.get("/v1/tables", token=OPERATOR).json()["tables"]
    assert [(entry["kind"], entry["key_columns"]) for entry in entries[:2]] == [
        ("index", ["k"]),
        ("table", ["k"]),
    ]
