"""What reads cost at a store: which ranges share a request, which are hedged, and how they are counted."""

import itertools
import random
import threading

import pyarrow as pa
import pytest

import needle
from support.buckets import error
from support.daemon import Daemon
from support.remote_lake import fill, parquet_bytes, rows_of
from support.web import Reply

DATA = random.Random(3).randbytes(400_000)
SILENCE = Reply(cut=0, stall=True)
PATIENT = {"NEEDLE_STORE_STALL_TIMEOUT_MS": 90_000}  # so that only a hedge gets past a silent request
# Eight replies show the usual wait, so a wave of nine can hedge only its last read, however busy the machine.
SPANS = [(offset, 5000) for offset in range(0, 90_000, 10_000)]
WANTED = b"".join(DATA[offset : offset + size] for offset, size in SPANS)


def starts_at(offset):
    return lambda request: request.headers.get("Range", "").startswith(f"bytes={offset}-")


def hedging_store(service, shell, **env):
    store = shell(service.env(), NEEDLE_STORE_HEDGING="on", **env)
    return store, service.add("k", DATA)


@pytest.mark.parametrize("silent", [1, 2])
def test_the_straggler_of_a_first_wave_is_hedged(service, shell, silent):
    store, uri = hedging_store(service, shell, **PATIENT)
    service.fault(SILENCE, times=silent, when=starts_at(0))
    assert store.read(uri, *SPANS) == WANTED


def test_a_lone_read_is_hedged_once_the_usual_wait_is_known(s3, shell):
    store, uri = hedging_store(s3, shell, **PATIENT)
    assert store.read(uri, *SPANS) == WANTED
    s3.fault(lambda request, answer: answer().but(cut=1000, stall=True), when=starts_at(7))
    assert store.read(uri, (7, 90_000)) == DATA[7:90_007]


def test_the_bytes_of_a_hedge_that_lost_are_not_used(s3, shell):
    store, uri = hedging_store(s3, shell, **PATIENT)
    hedged_twice = threading.Event()

    def original(request, answer):
        assert hedged_twice.wait(60)
        return answer()

    def refusal(request, answer):
        hedged_twice.set()
        return error(403, "AccessDenied")

    s3.fault(original, when=starts_at(0))
    s3.fault(lambda request, answer: answer().but(body=bytes(5000), cut=4000, stall=True), when=starts_at(0))
    s3.fault(refusal, when=starts_at(0))
    assert store.read(uri, *SPANS) == WANTED


def test_hedges_add_at_most_one_request_in_ten(s3, shell):
    store, uri = hedging_store(s3, shell, **PATIENT)
    assert store.read(uri, *SPANS) == WANTED
    numbers = itertools.count()

    def ever_slower(request, answer):
        threading.Event().wait(0.02 * 1.1 ** min(next(numbers), 16))
        return answer()

    s3.fault(ever_slower, times=1000)
    for offset in range(20):
        assert store.read(uri, (offset, 10)) == DATA[offset : offset + 10]
    asked = len(SPANS) + 20
    assert len(s3.log) <= asked + asked // 10 + 8


def test_hedging_can_be_turned_off(s3, shell):
    store, uri = shell(s3.env(), NEEDLE_STORE_HEDGING="off"), s3.add("k", DATA)
    s3.fault(lambda request, answer: threading.Event().wait(0.3) or answer(), when=starts_at(0))
    assert store.read(uri, *SPANS) == WANTED
    assert len(s3.log) == len(SPANS)


def test_seeded_faults_among_hedges_never_give_a_wrong_byte(s3, shell):
    store, uri = hedging_store(s3, shell, NEEDLE_STORE_STALL_TIMEOUT_MS=200)
    rng = random.Random(4)

    def unreliable(request, answer):
        cut = rng.randrange(4000)
        spoiled = [SILENCE, error(503, "SlowDown"), answer().but(cut=cut), answer().but(cut=cut, stall=True)]
        return rng.choice(spoiled) if rng.random() < 0.06 else answer()

    s3.fault(unreliable, times=10_000)
    for _ in range(25):
        assert store.read(uri, *SPANS) == WANTED


@pytest.fixture
def wide_index(s3, monkeypatch, tmp_path):
    """One row lies in twelve column chunks of 100 kB."""
    rng = random.Random(5)
    columns = {f"c{i}": [rng.randbytes(100) for _ in range(1000)] for i in range(12)}
    s3.add("d/a.parquet", parquet_bytes(pa.table({"k": range(1000), **columns})))
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    needle.build_index(f"{s3.uri}/d", tmp_path / "idx", key_column="k")
    return tmp_path / "idx"


def test_a_dearer_request_buys_fewer_requests_with_more_bytes(s3, wide_index):
    def look_up(**settings):
        s3.log.clear()
        with needle.open(wide_index, cache_mb=0, store=needle.Store(**settings)) as index:
            rows = index.lookup(500, columns=["c0", "c2", "c4", "c9"], report=True)
        totals = rows.report["totals"]
        assert totals["requests"] == len(s3.log)
        return rows.to_pylist(), totals["requests"], totals["bytes_ranged"]

    rows, requests, sizes = zip(
        look_up(request_cost_kb=0), look_up(), look_up(request_cost_kb=1024), strict=True
    )
    assert rows[0] == rows[1] == rows[2]
    assert requests[0] >= 4 and requests[1:] == (2, 1)
    assert sizes[0] < sizes[1] < sizes[2]


def test_a_cost_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("NEEDLE_STORE_REQUEST_COST_KB", "-1")
    with pytest.raises(needle.BadRequestError, match="NEEDLE_STORE_REQUEST_COST_KB"):
        needle.Store()


@pytest.fixture
def remote_index(s3, monkeypatch):
    """An index on the store that is too large to be mirrored whole when it is opened."""
    s3.add("d/big.parquet", parquet_bytes(pa.table({"k": [f"other{i}" for i in range(100_000)]})))
    for name, value in s3.env().items():
        monkeypatch.setenv(name, value)
    needle.build_index(fill(s3, range(2)), f"{s3.uri}/idx", key_column="k")
    return f"{s3.uri}/idx"


def logged_traffic(service):
    ranges = [request.headers["Range"].removeprefix("bytes=").split("-") for request in service.log]
    return len(ranges), sum(int(last) + 1 - int(first) for first, last in ranges)


def test_totals_and_counters_include_the_reads_of_the_index(s3, remote_index, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "no mirror yet"))
    with needle.open(remote_index) as index:
        s3.log.clear()
        before = needle.counters()
        rows = index.lookup("user7", report=True)
        after, totals = needle.counters(), rows.report["totals"]
        assert rows.to_pylist() == rows_of("user7", range(2))
        assert (totals["requests"], totals["bytes_ranged"]) == logged_traffic(s3)
        assert totals["index_requests"] == sum("/idx/" in request.path for request in s3.log) > 0
        assert after["store_requests"] - before["store_requests"] == totals["requests"]
        assert after["store_bytes_received"] - before["store_bytes_received"] == totals["bytes_ranged"]
        assert index.lookup("user8", report=True).report["totals"]["cache_hits"] > 0


def test_the_daemon_counts_every_request_to_the_store(s3, remote_index):
    s3.log.clear()
    with Daemon("--index", remote_index, "--poll-secs", 0, env=s3.env()) as daemon:
        assert daemon.query(key="user7").json()["rows"] == rows_of("user7", range(2))
        assert daemon.metric("needled_store_requests_total") == len(s3.log)
        assert daemon.metric("needled_store_received_bytes_total") > 0
