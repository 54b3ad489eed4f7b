"""Prepared datasets with real Spark, MinIO and nginx."""

import random
import re
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.minio import minio  # noqa: F401
from support.paths import SOURCE_DIR
from support.spark import spark  # noqa: F401
from support.written import MODES, cogrouped, in_order, keyed_table, read_pyarrow, write_reference

pytestmark = pytest.mark.services

# Spark has no time of day, nanoseconds, half floats, UUIDs or decimals above 38 digits, whoever wrote them.
SPARK_TYPES = [
    *(pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint32(), pa.uint64()),
    *(pa.float32(), pa.float64(), pa.decimal128(9, 2), pa.decimal128(18, 0), pa.decimal128(38, 11)),
    *(
        pa.date32(),
        pa.timestamp("ms", "UTC"),
        pa.timestamp("us"),
        pa.string(),
        pa.json_(),
        pa.binary(),
        pa.binary(5),
    ),
]


def spark_rows(session, path, condition="true"):
    frame = session.read.parquet(str(path)).where(condition)
    return [row[0] for row in frame.selectExpr("to_json(struct(*))").collect()]


@pytest.mark.java
@pytest.mark.parametrize("mode", MODES)
def test_spark_reads_random_schemas(spark, tmp_path, mode):  # noqa: F811
    table = keyed_table(f"spark-{mode}", rows=2500, columns=14, types=SPARK_TYPES)
    needle.prepare(table, tmp_path / "out", key_column="key", mode=mode)
    expected = in_order(table, "key", "timestamp")
    if mode in ("cogrouped", "blob"):
        expected = (
            cogrouped(expected) if mode == "cogrouped" else read_pyarrow(tmp_path / "out/part-00000.parquet")
        )
    reference = write_reference(expected, tmp_path / "reference.parquet")
    for condition in ("true", "key = 'k7'"):  # the second goes through the column and offset indexes
        assert spark_rows(spark, tmp_path / "out", condition) == spark_rows(spark, reference, condition) != []


@pytest.mark.java
@pytest.mark.parametrize(
    ("mode", "codec"),
    [
        ("zstd-frames", "zstd"),
        ("aligned", "zstd"),
        *(("sorted", c) for c in ("snappy", "lz4_raw", "gzip", "none")),
    ],
)
def test_spark_reads_many_pages_and_frames(spark, reference_lake, tmp_path, mode, codec):  # noqa: F811
    day = reference_lake("small") / "day=2024-01-01/part-0.parquet"
    needle.prepare(day, tmp_path / "out", key_column="user_id", mode=mode, codec=codec)
    ours = next((tmp_path / "out").rglob("*.parquet"))
    for condition in ("true", "user_id between 'user_00020000' and 'user_00020100'"):
        digests = [
            spark.read.parquet(str(path)).where(condition).selectExpr("count(*)", "sum(hash(*))").first()
            for path in (ours, day)
        ]
        assert digests[0] == digests[1] and digests[0][0] > 0


@pytest.mark.java
def test_spark_reads_what_the_writer_makes_by_default(spark, tmp_path):  # noqa: F811
    table = pa.table({"n": range(5000), "measured": [1000 + n**0.5 / 70 for n in range(5000)]})
    needle.write_parquet(table, tmp_path / "default.parquet")
    rows = spark.read.parquet(str(tmp_path / "default.parquet")).collect()
    assert [row.asDict() for row in rows] == table.to_pylist()

    needle.write_parquet(table, tmp_path / "split.parquet", byte_stream_split=True)
    with pytest.raises(Exception, match="BYTE_STREAM_SPLIT"):
        spark.read.parquet(str(tmp_path / "split.parquet")).collect()


def objects(server, bucket):
    assert server.client.list_multipart_uploads(Bucket=bucket).get("Uploads", []) == []
    return [item["Key"] for item in server.client.list_objects_v2(Bucket=bucket).get("Contents", [])]


def test_prepares_from_and_to_a_store(cli, minio, reference_lake):  # noqa: F811
    bucket, env = minio.bucket(), minio.env()
    lake = minio.upload(reference_lake("small"), bucket, "in")
    command = ["prepare", "--data", lake, "--key-column", "user_id", "--mode", "interleaved", "--out"]
    cli(*command, f"s3://{bucket}/out", "--index", f"s3://{bucket}/a", env=env)
    cli(
        "index",
        "--data",
        f"s3://{bucket}/out",
        "--index",
        f"s3://{bucket}/b",
        "--key-column",
        "user_id",
        env=env,
    )

    written = [key for key in objects(minio, bucket) if key.startswith("out/")]
    assert written == ["out/_SUCCESS", *(f"out/day=2024-01-0{day}/part-00000.parquet" for day in range(1, 7))]
    rows = pq.read_table(reference_lake("small"), filters=[("user_id", "=", "user_00000000")]).num_rows
    for root in "ab":
        totals = cli.json("query", "user_00000000", "--index", f"s3://{bucket}/{root}", env=env)["totals"]
        of_the_lake = totals["requests"] - totals["index_requests"]
        assert (totals["rows"], totals["files_touched"], of_the_lake) == (rows, 6, 6)
    assert "already exists" in cli.fails(*command, f"s3://{bucket}/out", env=env)
    assert "overlaps the input" in cli.fails(*command, f"{lake}/sub", env=env)


def test_a_failure_leaves_no_object_or_upload(minio, monkeypatch):  # noqa: F811
    for name, value in minio.env().items():
        monkeypatch.setenv(name, value)
    bucket, seen = minio.bucket(), []
    rng, rows = random.Random(1), 4000
    table = pa.table(
        {
            "day": [0] + [1] * (rows - 1),
            "id": range(rows),
            "noise": [rng.randbytes(10_000) for _ in range(rows)],
        }
    )

    def stop_in_the_second_file(stage, done, total):
        if minio.client.list_multipart_uploads(Bucket=bucket).get("Uploads"):
            seen.extend(item["Key"] for item in minio.client.list_objects_v2(Bucket=bucket)["Contents"])
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        needle.prepare(
            table,
            f"s3://{bucket}/out",
            key_column="id",
            partition_by="day",
            memory_mb=64,
            progress=stop_in_the_second_file,
        )
    assert seen == ["out/UNFINISHED.parquet", "out/day=0/part-00000.parquet"]
    assert objects(minio, bucket) == []


def test_the_http_example_shows_ranged_reads(cli, tmp_path):
    done = subprocess.run(
        ["env", f"NEEDLE={cli.path}", f"TMPDIR={tmp_path}", SOURCE_DIR / "examples/ranged-reads.sh"],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    reports = re.findall(r"needle: (\d+) requests, (\d+) bytes", done.stdout)
    assert reports == re.findall(r"nginx: +(\d+) requests, (\d+) bytes", done.stdout)
    assert len(reports) == 3 and reports[-1][0] == "2"
    assert re.search(r"GET /interleaved/\S+ bytes=\d+-\d+ 206", done.stdout)
    assert list(tmp_path.iterdir()) == []
