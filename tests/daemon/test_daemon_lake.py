"""needled on a managed lake: its configuration, lookups, /api/ingest, readiness and metrics."""

import json
import shutil
from urllib.parse import urlencode

import pytest

import needle
from support.daemon import Daemon, eventually, run_needled
from support.paths import SOURCE_DIR
from support.tokens import OPERATOR, SECRET, token

CREDENTIALS = {"NEEDLED_TOKEN": OPERATOR, "NEEDLED_JWT_SECRET": SECRET}
CONFIG = """
lake = "lake"

[tables.events]
columns = "tenant:utf8,user:utf8,n:int64,cost:int32"
packing_key = "tenant"
lookup_key = "user"
tenant_scoped = true

[tables.shared]
columns = [{name = "tenant", type = "utf8"}, {name = "n", type = "int64"}, {name = "cost", type = "int32"}]
packing_key = "tenant"

[namespaces.acme.counts]
table = "shared"
columns = ["tenant", {name = "count", source = "n"}]
"""


def ingest(daemon, rows, bearer=OPERATOR, headers=None, **parameters):
    body = rows if isinstance(rows, bytes) else "".join(json.dumps(row) + "\n" for row in rows)
    return daemon.request("POST", f"/api/ingest?{urlencode(parameters)}", body, headers, bearer)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "c.toml").write_text(CONFIG)
    return tmp_path / "c.toml"


@pytest.fixture
def daemon(serve, config):
    return serve("--config", config, "--max-ingest-bytes", 2_000_000, "--roles", "api", env=CREDENTIALS)


def count(daemon, table="events"):
    return daemon.get("/v1/stats", table=table, token=OPERATOR).json()["num_rows"]


def test_declarations_are_made_once_and_a_check_makes_nothing(config, tmp_path):
    assert run_needled("--config", config, "--check", status=0).stdout == "ok\n"
    assert not (tmp_path / "lake").exists()
    heads = []
    for _ in range(2):
        with Daemon("--config", config) as daemon:
            heads.append(daemon.metric("needled_lake_head"))
    assert heads[0] == heads[1] > 0
    with Daemon(env={"NEEDLE_LAKE": tmp_path / "lake"}) as daemon:
        assert daemon.query(table="counts", namespace="acme", key="acme").json()["rows"] == []


def test_an_edited_declaration_alters_nothing_and_says_so(config, tmp_path):
    def differences():
        with Daemon("--config", config) as daemon:
            lines = [line for line in daemon.log() if line["event"] == "table_differs"]
        return sorted((line["table"], line["message"].split("`")[1]) for line in lines)

    assert differences() == []
    with needle.open_lake(tmp_path / "lake") as lake:
        lake.alter_table("shared", add_columns="more:utf8")
        config.write_text(CONFIG.replace("tenant_scoped = true", "").replace("cost:int32", "cost:int64"))
        assert differences() == [("events", "columns"), ("events", "tenant_scoped")]
        assert lake.describe("events")["tenant_scoped"]
        config.write_text(CONFIG.replace("tenant_scoped = true", "tenant_scoped = false"))
        assert differences() == [] and not lake.describe("events")["tenant_scoped"]


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ('lake = "nowhere"', 1, "holds no lake"),
        ('lake = "l"\nroles = ["api", "cook"]', 2, 'unknown role "cook"'),
        ('[tables.t]\ncolumns = "k:utf8"', 2, "need a lake"),
        ('lake = "l"\n[tables.t]\ncolumns = "k:words"\npacking_key = "k"', 1, "c.toml, line 2: "),
        ('lake = "l"\n[tables]\nt = 1', 1, "line 3: t is not a table"),
        ('lake = "l"\n[namespaces.a.t]\ntable = "none"', 1, "line 2: "),
        ('lake = "l"\n[topics.a]\nbrokers = "b"', 1, 'line 2: topic "a" has no table'),
        ('lake = "l"\n[topics.a]\ntable = "t"\nflush = 1', 1, 'line 4: unknown setting "flush"'),
        ('lake = "l"\nstore = "s"\n[topics.a]\ntable = "t"', 1, "topics.a: no Kafka brokers"),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, text, status, message):
    (tmp_path / "c.toml").write_text(text)
    assert message in run_needled("--config", tmp_path / "c.toml", status=status).stderr


def test_the_example_file_starts(serve, tmp_path):
    example = SOURCE_DIR / "examples" / "needled.toml"
    places = ["--lake", tmp_path / "lake", "--store", tmp_path / "data"]
    daemon = serve("--config", example, *places, "--roles", "api")
    assert daemon.query(table="clicks", namespace="acme", key="u").json()["rows"] == []
    run_needled("--config", example, *places, "--check", status=0)


def test_a_tenant_reads_and_writes_only_its_own(daemon):
    writer, reader = token(namespace="acme", scope="write"), token(namespace="acme")
    assert ingest(daemon, [{"user": "u", "n": 2**63 - 1}], writer, table="events").json()["rows"] == 1
    ingest(daemon, [{"tenant": "zeta", "user": "u", "n": 5}], table="events").json()
    ingest(daemon, [{"tenant": "zeta", "user": "u"}], writer, table="events").refusal(403, "forbidden")
    ingest(daemon, [{"tenant": "acme"}], writer, table="shared").refusal(403, "forbidden")
    ingest(daemon, [{"user": "u"}], reader, table="events").refusal(403, "forbidden")
    ingest(daemon, [{"user": "u"}], None, table="events").refusal(401, "unauthenticated")

    own = daemon.query(table="events", key="u", token=reader)
    assert [row["n"] for row in own.json()["rows"]] == [2**63 - 1] and b"parquet" not in own.body
    daemon.query(table="events", key="u", namespace="zeta", token=reader).refusal(403, "forbidden")
    daemon.query(table="events", key="u", token=writer).refusal(403, "forbidden")
    for path in ("/v1/explain", "/v1/stats"):
        daemon.get(path, table="events", token=reader).refusal(403, "forbidden")
    asked = {"table": "events", "key": "u", "namespace": "zeta", "token": OPERATOR}
    assert [row["n"] for row in daemon.query(**asked).json()["rows"]] == [5]
    assert len(daemon.get("/v1/explain", **asked).json()["files"]) == 1

    ingest(daemon, [{"count": 3}], writer, table="counts").json()
    assert daemon.query(table="counts", key="acme", token=reader).json()["rows"] == [
        {"tenant": "acme", "count": 3}
    ]
    for table in ("counts", "none"):
        daemon.query(table=table, key="zeta", token=token(namespace="zeta")).refusal(403, "forbidden")
    daemon.query(table="none", key="u", token=OPERATOR).refusal(404, "not_found")
    assert "table" in daemon.query(key="u", token=OPERATOR).refusal(400, "bad_request")


def test_ingest_is_all_or_nothing_and_may_be_repeated(daemon):
    row = {"tenant": "a", "user": "u"}
    assert "line 2" in ingest(daemon, [row, {**row, "n": "x"}], table="events").refusal(400, "bad_request")
    ingest(daemon, [{**row, "z": 1}], table="events").refusal(400, "bad_request")
    ingest(daemon, [row]).refusal(400, "bad_request")
    ingest(daemon, [row], table="none").refusal(404, "not_found")
    ingest(daemon, [row], headers={"Content-Encoding": "gzip"}, table="events").refusal(400, "bad_request")
    ingest(daemon, b" " * 2_000_001, table="events").refusal(413, "limit_exceeded")
    assert ingest(daemon, b"", table="events").json()["rows"] == count(daemon) == 0

    first = ingest(daemon, [row] * 50_000, headers={"Idempotency-Key": "k"}, table="events").json()
    again = ingest(daemon, [row] * 50_000, table="events", idempotency_key="k").json()
    assert (first["repeated"], again["repeated"], again["seq"]) == (False, True, first["seq"])
    assert "other rows" in ingest(daemon, [row], table="events", idempotency_key="k").refusal(
        400, "bad_request"
    )
    ingest(daemon, [{**row, "z": 1}], table="events", ignore_unknown=1).json()
    assert (count(daemon), daemon.metric("needled_ingest_memory_bytes")) == (50_001, 0)


def test_uploads_share_a_memory_budget(serve, config):
    daemon, rows = serve("--config", config, "--ingest-memory-mb", 1), [{"tenant": "a"}]
    head = b"POST /api/ingest?table=shared HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2000000\r\n\r\n"
    with daemon.send(head + b" " * (1 << 20)):
        eventually(lambda: daemon.metric("needled_ingest_memory_bytes") == 1 << 20)
        ingest(daemon, rows, table="shared").refusal(503, "overloaded")
    eventually(lambda: ingest(daemon, rows, table="shared").status == 200)


def test_a_web_page_cannot_write_to_an_open_daemon(serve, config):
    daemon, rows = serve("--config", config, "--cors-origins", "https://ours.example"), [{"tenant": "a"}]
    ingest(daemon, rows, None, {"Origin": "https://other.example"}, table="shared").refusal(403, "forbidden")
    ingest(daemon, rows, None, {"Origin": "https://ours.example"}, table="shared").json()


def test_without_its_role_there_is_no_api(serve, config):
    daemon = serve("--config", config, "--roles", "ingest")
    daemon.query(table="shared", key="a").refusal(404, "not_found")
    daemon.get("/readyz").json()


def test_readiness_covers_the_catalog_and_the_store(serve, site):
    daemon = serve("--lake", site.location)

    def becomes(status):
        eventually(lambda: daemon.get("/readyz").status == status)
        assert daemon.metric("needled_lake_ready") == (status == 200)

    becomes(200)
    if site.postgres:
        site.postgres.stop()
        try:
            becomes(503)
        finally:
            site.postgres.start()
    else:
        shutil.move(site.data, f"{site.data}-away")
        becomes(503)
        shutil.move(f"{site.data}-away", site.data)
    becomes(200)


def test_metrics_count_and_reveal_nothing(daemon, tmp_path):
    before = daemon.metric("needled_lake_commits_total")
    with needle.open_lake(tmp_path / "lake") as lake:
        lake.set_cursor("export", lake.stats()["head"])
    ingest(daemon, [{"tenant": "private-key"}], table="shared").json()
    daemon.query(table="shared", key="private-key", token=OPERATOR).json()
    assert daemon.metric("needled_lake_commits_total") == before + 1
    assert daemon.metric('needled_feed_lag{cursor="export"}') == 1
    assert daemon.metric('needled_table_parts{table="shared"}') == 1
    text = daemon.get("/metrics").body.decode()
    assert "private-key" not in text and str(tmp_path) not in text and "acme" not in text
    assert ".parquet" not in text


def test_a_copy_that_may_only_read_is_served(serve, config, tmp_path):
    needle.init_lake(tmp_path / "lake", tmp_path / "store")
    with Daemon("--config", config, "--roles", "api") as owner:
        for _ in range(4):
            ingest(owner, [{"tenant": "acme", "user": "ann"}], table="events").json()
    shutil.copytree(tmp_path / "lake", tmp_path / "copy")
    stored = sorted((tmp_path / "store").rglob("*"))
    daemon = serve("--config", config, "--lake", tmp_path / "copy", "--gc-grace-secs", 0)
    daemon.logged("role_failed")
    assert len(daemon.query(table="events", namespace="acme", key="ann").json()["rows"]) == 4
    assert daemon.get("/readyz").status == 200 and sorted((tmp_path / "store").rglob("*")) == stored
