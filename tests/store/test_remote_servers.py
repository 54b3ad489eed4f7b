"""A real MinIO and a real Azurite, each reached directly and through the proxy."""

import random
import subprocess
from collections import Counter
from urllib.parse import unquote

import pytest

from support.indexed import IndexedLake
from support.proxy import SLOW_DOWN, Proxy
from support.store_shell import fails

pytestmark = pytest.mark.services


@pytest.fixture(scope="module", params=["minio", "azurite"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def proxy(server, monkeypatch):
    with Proxy(server.port) as proxy:
        for name, value in server.env(proxy.endpoint).items():
            monkeypatch.setenv(name, value)
        yield proxy


@pytest.fixture(scope="module")
def uploaded(server, small):
    return server.upload(small.lake, server.bucket(), "lake")


@pytest.fixture
def lake(cli, proxy, uploaded, tmp_path):
    """The lake `small` on the server, with a local index."""
    return IndexedLake(cli, uploaded, tmp_path / "idx", "--key-column", "user_id")


def test_conditional_writes(server, shell):
    ours, theirs, uri = shell(server.env()), shell(server.env()), f"{server.uri(server.bucket())}/k"
    ours.put(uri, b"1", "if_absent")
    assert ours.get(uri) == theirs.get(uri)
    theirs.put(uri, b"2", "if_match")
    for mode in ("if_absent", "if_match"):
        with fails("conflict"):
            ours.put(uri, b"3", mode)
    assert ours.get(uri) == b"2"


def test_indexing_reads_each_object_once(lake, proxy, small):
    read = Counter()
    for entry in proxy.take_log():
        if entry.range:
            read[unquote(entry.target).split("/lake/")[1]] += entry.bytes
    assert len(read) == lake.report["files_scanned"] > 1
    again = sorted(size - (small.lake / name).stat().st_size for name, size in read.items())
    assert again[-2] <= 0 and again[-1] <= 256 << 10  # one footer, which helps to type the Hive folders


def test_waves_and_totals_by_the_proxys_log(lake, proxy, small):
    proxy.take_log()
    assert lake.json("query", "nobody")["rows"] == proxy.take_log() == []

    proxy.quiet = 1.0
    reply, log = lake.json("query", small.heavy), proxy.take_log()
    assert reply["rows"] == small.json("query", small.heavy)["rows"]
    assert {(entry.wave, entry.method, entry.status) for entry in log} == {(1, "GET", 206)}
    assert reply["totals"]["requests"] == len(log)
    assert reply["totals"]["bytes_ranged"] == sum(entry.bytes for entry in log)
    for entry in log:
        data = (small.lake / unquote(entry.target).split("/lake/")[1]).read_bytes()
        assert entry.range[1] <= len(data) - 8 - int.from_bytes(data[-8:-4], "little")

    keys = [
        row["user_id"]
        for row in small.sql("SELECT DISTINCT user_id FROM lake ORDER BY hash(user_id) LIMIT 50")
    ]
    assert lake.rows(*keys, "--columns", "timestamp,track_uri") == small.rows(
        *keys, "--columns", "timestamp,track_uri"
    )
    assert max(entry.wave for entry in proxy.take_log()) <= 2


def test_everything_through_a_faulty_network(cli, proxy, uploaded, small, monkeypatch):
    rng = random.Random(6)

    def spoil(entry, reply):
        if rng.random() < 0.15:
            return (
                SLOW_DOWN
                if entry.method == "GET" and rng.random() < 0.3
                else reply[: rng.randrange(len(reply))]
            )
        return None

    monkeypatch.setenv("NEEDLE_STORE_MAX_ATTEMPTS", "20")
    proxy.fault = spoil
    lake = IndexedLake(cli, uploaded, f"{uploaded}-index", "--key-column", "user_id")
    for key in (small.heavy, small.light):
        assert lake.rows(key) == small.expected("user_id = ?", key)
    assert lake.json("verify", "--deep")["ok"]


def test_racing_first_builds(cli, proxy, uploaded, small):
    root = f"{uploaded}-raced"
    command = cli.command("index", "--data", uploaded, "--index", root, "--key-column", "user_id")
    writers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    statuses = {writer.wait() for writer in writers}
    assert 0 in statuses and statuses <= {0, 75}
    assert cli.json("query", small.heavy, "--index", root)["rows"] == small.json("query", small.heavy)["rows"]
    assert cli.json("verify", "--deep", "--index", root)["ok"]
