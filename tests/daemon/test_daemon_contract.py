"""The OpenAPI file against real replies, and the metrics against promtool."""

import re
import socket
import subprocess

import jsonschema
import pytest
import yaml

from support.daemon import ARROW, Daemon
from support.paths import SOURCE_DIR, TOOLS_DIR
from support.tokens import OPERATOR, SECRET, token

SPEC = yaml.safe_load((SOURCE_DIR / "docs" / "openapi.yaml").read_text())
ALERTS = SOURCE_DIR / "examples" / "prometheus" / "alerts.yml"


@pytest.fixture(scope="module")
def daemon(small, tmp_path_factory):
    """An index, a lake, and a topic whose broker refuses connections."""
    config = tmp_path_factory.mktemp("contract") / "c.toml"
    env = {"NEEDLED_TOKEN": OPERATOR, "NEEDLED_JWT_SECRET": SECRET}
    with socket.socket() as broker:
        broker.bind(("127.0.0.1", 0))
        config.write_text(f"""
            lake = "lake"
            tables.t = {{columns = "k:utf8", packing_key = "k"}}
            topics.a = {{table = "t", brokers = "127.0.0.1:{broker.getsockname()[1]}"}}
        """)
        with Daemon("--index", small.index, "--config", config, "--max-keys", 2, env=env) as running:
            yield running


def resolved(node):
    if "$ref" not in node:
        return node
    _, components, kind, name = node["$ref"].split("/")
    return SPEC[components][kind][name]


def assert_described(method, path, reply):
    response = resolved(SPEC["paths"][path][method]["responses"][str(reply.status)])
    kind = reply.headers["Content-Type"].split(";")[0]
    schema = response["content"][kind].get("schema")
    if kind == "application/json":
        jsonschema.validate(reply.json(reply.status), {**schema, "components": SPEC["components"]})
    for name, header in response.get("headers", {}).items():
        assert name in reply.headers or not header.get("required")
    return method, path, reply.status


def test_real_replies_fit_the_file(daemon, small):
    key, seen = small.light, set()
    variants = [
        {},
        {"key": key},
        {"key": key, "covering_only": 1},
        {"key": [key, "nobody"]},
        {"key": ["a", "b", "c"]},
        {"key": key, "table": "other"},
        {"table": "other"},
        {"key": key, "table": "t"},
        {"table": "t"},
        {"dimension": "duration_ms", "range_start": 1000, "range_end": 1010},
        {"key": key, "headers": {"Accept": ARROW}},
    ]
    for bearer in (OPERATOR, token(key=key), None):
        for table in ("t", "other", "default"):
            reply = daemon.request("POST", f"/api/ingest?table={table}", f'{{"k": "{key}"}}', token=bearer)
            seen.add(assert_described("post", "/api/ingest", reply))
        for members in ({}, {"format": "rows"}, {"format": "arrow"}, {"sql": "x"}, {"key": key}):
            reply = daemon.sql(**{"sql": "SELECT 1", **members}, token=bearer)
            seen.add(assert_described("post", "/api/query", reply))
        for arguments in variants:
            for path in (path for path, methods in SPEC["paths"].items() if "get" in methods):
                seen.add(assert_described("get", path, daemon.get(path, token=bearer, **arguments)))
            body = {("keys" if isinstance(v, list) else k): v for k, v in arguments.items()}
            seen.add(assert_described("post", "/v1/query", daemon.post(token=bearer, **body)))
    assert {status for *_, status in seen} == {200, 400, 401, 403, 404, 413}
    described = {(method, path, 200) for path, methods in SPEC["paths"].items() for method in methods}
    assert described <= seen


def test_the_file_has_every_route_and_parameter():
    routes = re.findall(r'\{"(\w+)", "(/[^"]*)"', (SOURCE_DIR / "daemon/routes/routes.c").read_text())
    assert {(m.lower(), p) for m, p in routes} == {(m, p) for p in SPEC["paths"] for m in SPEC["paths"][p]}
    taken = set(re.findall(r'\{"(\w+)", PARAM_', (SOURCE_DIR / "daemon/routes/lookups.c").read_text()))
    in_url = {resolved(item)["name"] for item in SPEC["paths"]["/v1/query"]["get"]["parameters"]}
    assert in_url | {"keys"} == taken == set(SPEC["components"]["schemas"]["Lookup"]["properties"])
    taken = set(re.findall(r'\{"(\w+)", PARAM_', (SOURCE_DIR / "daemon/routes/sql.c").read_text()))
    assert taken == set(SPEC["components"]["schemas"]["Sql"]["properties"])


@pytest.mark.services
def test_the_file_is_valid_openapi():
    from openapi_spec_validator import validate

    validate(SPEC)


def test_metrics_count_and_reveal_nothing(daemon, small):
    series = 'needled_requests_total{route="/v1/query",code="403",error="forbidden"}'
    before = daemon.metric(series)
    daemon.query(key=small.heavy, token=token(key="a"))
    daemon.get(f"/{small.heavy}")
    assert daemon.metric(series) == before + 1
    text = daemon.get("/metrics").body.decode()
    assert small.heavy not in text and str(small.index.parent) not in text and "parquet" not in text

    served = set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))
    page = (SOURCE_DIR / "docs" / "daemon.md").read_text()
    assert [name for name in served if f"`{name}`" not in page] == []
    assert {name.removesuffix("_bucket") for name in re.findall(r"needled_\w+", ALERTS.read_text())} <= served


@pytest.mark.services
def test_promtool(daemon, small):
    promtool = TOOLS_DIR / "promtool" / "promtool"
    daemon.query(key=small.light, token=OPERATOR)
    daemon.query(key=small.light)
    subprocess.run([promtool, "check", "metrics"], input=daemon.get("/metrics").body, check=True)
    subprocess.run([promtool, "check", "rules", ALERTS], check=True)
