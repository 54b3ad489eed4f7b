"""Nothing that a caller leaves out, repeats or respells gives it another tenant's rows, in any interface."""

import json
import pickle

import pytest

import needle
from support.daemon import eventually
from support.tokens import OPERATOR, SECRET, token

CREDENTIALS = {"NEEDLED_TOKEN": OPERATOR, "NEEDLED_JWT_SECRET": SECRET}
RESPELLED = ["007", "+7", "7.0", " 7", "7 ", "7\n", "\t7"]


@pytest.fixture
def lake(tmp_path):
    needle.init_lake(tmp_path / "managed")
    with needle.open_lake(tmp_path / "managed") as opened:
        columns = "org:int64,user:utf8,timestamp:timestamp_ms"
        opened.create_table("t", columns, packing_key="org", lookup_key="user", tenant_scoped=True)
        opened.ingest("t", b'{"org": 7, "user": "ann"}\n{"org": 8, "user": "bob"}')
        yield opened


def users(rows):
    return sorted(row["user"] for row in rows.to_pylist())


def sees(lake, table, namespace=7):
    """Whether a tenant reads the table, on which every way of reading must agree."""
    scope, outcomes = needle.Scope(namespace=namespace), []
    for read in (
        lambda: lake.lookup("ann", table=table, scope=scope),
        lambda: lake.scan(table, scope=scope).to_pylist(),
        lambda: lake.sql(f"SELECT * FROM {table}", namespace=namespace),
    ):
        try:
            outcomes.append(read() is not None)
        except (needle.AuthError, needle.BadRequestError):
            outcomes.append(False)
    outcomes += [table in lake.tenant(namespace).tables(), lake.describe(table)["tenant_scoped"]]
    assert len(set(outcomes)) == 1, outcomes
    return outcomes[0]


def test_a_view_follows_its_source_unless_it_is_opened_alone(lake):
    lake.create_table("v", ["user"], source="t")
    lake.create_table("w", ["user"], source="t", tenant_scoped=True)
    assert sees(lake, "v") and sees(lake, "w")
    lake.alter_table("t", tenant_scoped=False)
    lake.alter_table("w", fanout=4)
    assert not sees(lake, "v") and not sees(lake, "w")

    lake.alter_table("v", tenant_scoped=True)
    lake.create_table("x", ["user"], source="t", tenant_scoped=True)
    assert [sees(lake, name) for name in "tvwx"] == [False, True, False, True]
    for scoped in (True, False):
        lake.alter_table("t", tenant_scoped=scoped)
        assert [sees(lake, name) for name in "tvwx"] == [scoped] * 4


@pytest.mark.parametrize("spelling", RESPELLED)
def test_a_namespace_has_one_spelling(lake, spelling):
    lake.give_table(7, "mine", "t")
    for call in (
        lambda: lake.lookup("ann", table="t", namespace=spelling),
        lambda: lake.ingest("t", b'{"user": "eve"}', namespace=spelling),
        lambda: lake.erase("t", namespace=spelling),
        lambda: lake.set_retention("t", spelling, "1d"),
        lambda: lake.give_table(spelling, "other", "t"),
    ):
        with pytest.raises(needle.BadRequestError, match='spelling of "7"'):
            call()
    tenant = lake.tenant(spelling)
    for table in ("t", "mine"):
        with pytest.raises(needle.AuthError):
            tenant.lookup("ann", table=table)
        with pytest.raises(needle.AuthError):
            tenant.ingest(table, b'{"user": "eve"}')
        with pytest.raises(needle.BadRequestError, match=table):
            lake.sql(f"SELECT * FROM {table}", namespace=spelling)
    lake.revoke_table(spelling, "mine")
    assert (tenant.tables(), users(lake.scan("mine", namespace=7))) == ([], ["ann"])


def test_text_that_looks_like_a_number_is_a_namespace_of_its_own(lake):
    lake.create_table("notes", "org:utf8,user:utf8", packing_key="org", tenant_scoped=True)
    for name in ("7", "007", ""):
        lake.tenant(name).ingest("notes", json.dumps({"user": f"of {name}"}).encode())
    for name in ("7", "007", ""):
        assert users(lake.sql("SELECT * FROM notes", namespace=name)) == [f"of {name}"]
        assert users(lake.scan("notes", namespace=name)) == [f"of {name}"]


def test_a_key_scope_needs_its_tables_where_key_columns_differ(lake):
    lake.create_table("profiles", "user:int64", packing_key="user")
    lake.create_table("renamed", [{"name": "id", "expression": "user"}], source="profiles")
    lake.ingest("profiles", b'{"user": 42}')
    scope = needle.Scope(key=42)
    assert lake.lookup(42, table="renamed", scope=scope).num_rows == 1
    with pytest.raises(needle.AuthError):
        lake.lookup(42, table="profiles", scope=needle.Scope(key="042"))

    lake.create_table("invoices", "org:int64", packing_key="org")
    for call in (
        lambda: lake.lookup(42, table="invoices", scope=scope),
        lambda: lake.lookup(42, table="profiles", scope=scope),
        lambda: lake.sql("SELECT * FROM invoices", scope=scope),
        lambda: lake.ingest("invoices", b"{}", scope=needle.Scope(key=42, access="write")),
    ):
        with pytest.raises(needle.AuthError, match='"tables"'):
            call()
    assert lake.lookup(42, table="profiles", scope=needle.Scope(key=42, tables="profiles")).num_rows == 1
    lake.alter_table("invoices", rename_columns={"org": "user"})
    assert lake.lookup(42, table="profiles", scope=scope).num_rows == 1


def test_a_key_in_a_namespace_is_held_to_the_same_rule(lake):
    lake.create_table("bills", "org:int64", packing_key="org", tenant_scoped=True)
    lake.create_table("orders", "org:int64,id:utf8", packing_key="org", lookup_key="id")
    ann = needle.Scope(namespace=7, key="ann")
    assert lake.lookup("ann", table="t", scope=ann).num_rows == 1
    with pytest.raises(needle.AuthError):
        lake.lookup(7, table="bills", scope=needle.Scope(namespace=7, key=7))
    lake.give_table(7, "mine", "orders")
    for table in ("t", "mine"):
        with pytest.raises(needle.AuthError, match='"tables"'):
            lake.lookup("ann", table=table, scope=ann)
    assert lake.lookup("bob", table="t", scope=needle.Scope(namespace=8, key="bob")).num_rows == 1


def test_a_daemon_counts_its_indexes_among_the_tables(serve, lake, tiny, small, tmp_path):
    config = tmp_path / "c.toml"
    config.write_text(f'indexes.a.path = "{tiny.index}"\nindexes.b.path = "{small.index}"')
    mixed = serve("--config", config, env=CREDENTIALS)
    assert '"tables"' in mixed.query(key="a", table="a", token=token(key="a")).refusal(403, "forbidden")
    assert mixed.query(key="a", table="a", token=token(key="a", tables=["a"])).json()["rows"]

    daemon = serve("--index", tiny.index, "--lake", tmp_path / "managed", env=CREDENTIALS)
    lake.create_table("same", "k:utf8", packing_key="k")
    assert daemon.query(key="a", token=token(key="a")).json()["rows"]
    lake.alter_table("same", rename_columns={"k": "org"})
    daemon.query(key="a", token=token(key="a")).refusal(403, "forbidden")
    daemon.query(key="a", table="same", token=token(key="a")).refusal(403, "forbidden")
    daemon.sql("SELECT * FROM same", token=token(key="a")).refusal(403, "forbidden")


@pytest.mark.parametrize("name", ["namespace", "scope"])
def test_none_lifts_no_restriction(lake, tiny, name):
    missing = {name: None}
    with needle.open(tiny.index) as index:
        for call in (
            lambda: lake.lookup("ann", table="t", **missing),
            lambda: lake.lookup_many(["ann"], table="t", **missing),
            lambda: lake.scan("t", **missing),
            lambda: lake.sql("SELECT * FROM t", **missing),
            lambda: lake.ingest("t", b'{"org": 8, "user": "eve"}', **missing),
            lambda: index.lookup("a", **missing),
            lambda: lake.tenant(None),
            lambda: needle.Scope(namespace=7, key=None),
            lambda: needle.Scope(namespace=None, key="ann"),
            lambda: needle.Scope(key="ann", tables=None),
        ):
            with pytest.raises(needle.BadRequestError, match="is None"):
                call()


def test_a_tenants_handle_reaches_no_other(lake):
    lake.create_table("closed", "org:int64", packing_key="org")
    tenant = pickle.loads(pickle.dumps(lake.tenant(7)))
    assert tenant.ingest("t", b'{"user": "cat"}')["rows"] == 1
    assert users(tenant.scan("t")) == users(tenant.sql("SELECT * FROM t")) == ["ann", "cat"]
    assert users(tenant.lookup_many(["ann", "bob"], table="t")) == ["ann"]
    for call in (
        lambda: tenant.lookup("bob", table="t", namespace=8),
        lambda: tenant.sql("SELECT * FROM t", namespace=8),
        lambda: tenant.ingest("t", b'{"org": 8, "user": "eve"}'),
        lambda: tenant.lookup(7, table="closed"),
    ):
        with pytest.raises(needle.AuthError):
            call()
    with pytest.raises(needle.BadRequestError, match="own scope"):
        tenant.scan("t", scope=needle.Scope(all=True))


def test_null_and_repeated_parameters_are_refused(serve, lake, tiny, tmp_path):
    daemon = serve("--lake", tmp_path / "managed", "--index", tiny.index)
    for wrong in (None, 7.0, [], True):
        for name in ("namespace", "namespace_id", "key"):
            assert name in daemon.sql("SELECT * FROM t", **{name: wrong}).refusal(400, "bad_request")
        daemon.post(table="t", key="ann", namespace=wrong).refusal(400, "bad_request")
    daemon.sql("SELECT * FROM t", namespace="").refusal(400, "bad_request")
    daemon.sql("SELECT * FROM t", namespace=7, namespace_id=8).refusal(400, "bad_request")
    daemon.query(table="t", key="ann", namespace=[7, 8]).refusal(400, "bad_request")
    twice = b"GET /health HTTP/1.1\r\nAuthorization: Bearer a\r\nauthorization: Bearer b\r\n\r\n"
    assert "twice" in daemon.raw(twice).refusal(400, "bad_request")


def test_an_open_daemon_answers_only_to_its_own_names(serve, tiny):
    daemon = serve("--index", tiny.index, "--allowed-hosts", "needle.internal,b.internal:80")
    for host in (
        "localhost",
        "LOCALHOST.:1",
        "127.8.0.1:80",
        "[::1]:7780",
        "Needle.Internal:7780",
        "b.internal",
    ):
        assert daemon.query(key="a", headers={"Host": host}).status == 200, host
    for host in (
        "a.example",
        "localhost.a.example",
        "127.0.0.1.a.example:80",
        "0.0.0.0",
        "10.0.0.1",
        "",
        "[",
    ):
        for path in ("/v1/query?key=a", "/metrics"):
            assert "allowed_hosts" in daemon.get(path, {"Host": host}).refusal(403, "forbidden")
    daemon.raw(b"GET http://a.example/health HTTP/1.1\r\nHost: localhost\r\n\r\n").refusal(403, "forbidden")
    guarded = serve("--index", tiny.index, env=CREDENTIALS)
    assert guarded.query(key="a", headers={"Host": "a.example"}, token=OPERATOR).status == 200


def test_a_foreign_page_cannot_post_to_an_open_daemon(serve, lake, tmp_path):
    daemon = serve("--lake", tmp_path / "managed", "--cors-origins", "https://app.example")
    for origin, status in [
        ("https://a.example", 403),
        ("null", 403),
        ("https://app.example", 200),
        (daemon.url, 200),
    ]:
        row, headers = '{"org": 9, "user": "eve"}', {"Origin": origin}
        assert daemon.request("POST", "/api/ingest?table=t", row, headers).status == status
        assert daemon.sql("SELECT 1", headers).status == status
    assert users(lake.scan("t", namespace=9)) == ["eve", "eve"]


def test_default_roles_finish_an_erasure(serve, lake, tmp_path):
    lake.create_table("v", ["user"], source="t")
    lake.materialize()
    serve("--lake", tmp_path / "managed", "--gc-grace-secs", 0, "--upkeep-secs", 0.05)
    erasure = lake.erase("t", namespace=7, key="ann")["id"]
    eventually(lambda: lake.receipt(erasure)["state"] == "destroyed")


def test_python_checks_a_key_scope_against_several_indexes(lake, tiny):
    with needle.open(tiny.index) as index:
        lake.create_table("invoices", "org_id:int64", packing_key="org_id")
        needle.Scope(key=42).check_tables([index, index])
        needle.Scope(key=42, tables=["invoices"]).check_tables([index], lake)
        with pytest.raises(needle.AuthError, match="must list"):
            needle.Scope(key=42).check_tables([index], lake)
