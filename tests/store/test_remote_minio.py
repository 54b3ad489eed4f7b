"""A real MinIO, reached directly and through the proxy."""

import os
import random
import subprocess
import sys
from collections import Counter
from urllib.parse import unquote

import pytest

from support.indexed import IndexedLake
from support.paths import SOURCE_DIR
from support.proxy import SLOW_DOWN, Proxy
from support.store_shell import fails

pytestmark = pytest.mark.services


@pytest.fixture
def proxy(minio, monkeypatch):
    with Proxy(minio.port) as proxy:
        for name, value in minio.env(proxy.endpoint).items():
            monkeypatch.setenv(name, value)
        yield proxy


@pytest.fixture(scope="module")
def uploaded(minio, small):
    return minio.upload(small.lake, minio.bucket(), "lake")


@pytest.fixture
def lake(cli, proxy, uploaded, tmp_path):
    """The lake `small` in MinIO, with a local index."""
    return IndexedLake(cli, uploaded, tmp_path / "idx", "--key-column", "user_id")


def test_objects_agree_with_boto3(minio, shell):
    store, bucket = shell(minio.env()), minio.bucket()
    keys = ["a b+c", "k=a+b%2Fc/f", "é/日本", "q?a=1&b#c", "<&>'\"", "~$*(),;@:[]"]
    for key in keys:
        store.put(f"s3://{bucket}/{key}", key.encode())
        assert minio.client.get_object(Bucket=bucket, Key=key)["Body"].read() == key.encode()
    assert store.list(f"s3://{bucket}") == {key: store.stat(f"s3://{bucket}/{key}") for key in keys}
    data = random.Random(5).randbytes(1 << 20) * 23
    assert store.upload(f"s3://{bucket}/big", data) == store.stat(f"s3://{bucket}/big")
    assert minio.client.get_object(Bucket=bucket, Key="big")["Body"].read() == data
    store.upload(f"s3://{bucket}/abandoned", data, commit=False)
    assert "Uploads" not in minio.client.list_multipart_uploads(Bucket=bucket, Prefix="abandoned")

    minio.client.upload_file(str(store.file), bucket, "big")
    with fails("stale_file_identity"):
        store.read(f"s3://{bucket}/big", (5, 5))
    assert store.get(f"s3://{bucket}/big") == data
    for algorithm in ("CRC32", "SHA1", "SHA256"):
        minio.client.put_object(Bucket=bucket, Key="sum", Body=data[:999], ChecksumAlgorithm=algorithm)
        assert store.get(f"s3://{bucket}/sum") == store.read(f"s3://{bucket}/sum", (0, 999)) == data[:999]


def test_conditional_writes(minio, shell):
    ours, theirs, uri = shell(minio.env()), shell(minio.env()), f"s3://{minio.bucket()}/k"
    ours.put(uri, b"1", "if_absent")
    assert ours.get(uri) == theirs.get(uri)
    theirs.put(uri, b"2", "if_match")
    for mode in ("if_absent", "if_match"):
        with fails("conflict"):
            ours.put(uri, b"3", mode)
    assert ours.get(uri) == b"2"


def test_wrong_settings(minio, shell):
    bucket = minio.bucket()
    assert shell(minio.env(), NEEDLE_S3_REGION="eu-north-1").list(f"s3://{bucket}") == {}
    assert shell(minio.env(), NEEDLE_OBJECT_STORE="gcs").list(f"gs://{bucket}") == {}
    with fails("store_access_denied", "secret key"):
        shell(minio.env(), NEEDLE_S3_SECRET_KEY="wrong").stat(f"s3://{bucket}/k")
    with fails("io_error", "no such bucket"):
        shell(minio.env()).get("s3://absent/k")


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


@pytest.mark.unsanitized
def test_the_stress_example():
    env = dict(os.environ, FILES="40", FAT_ROWS="50000", QUERIES="30", PYTHON=sys.executable)
    done = subprocess.run([SOURCE_DIR / "examples/minio_stress.sh"], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("p99") == 4
