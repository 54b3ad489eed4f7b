"""needle.spark on real Spark, with two executor processes and MinIO."""

import datetime as dt
import functools
import os
import sys
import uuid
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support.iceberg_by_hand import HandTable
from support.minio import minio  # noqa: F401
from support.python_lake import USERS, rows_of, write_day
from support.spark import spark_session

pytestmark = [pytest.mark.services, pytest.mark.java]

SETTINGS = dict(key_column="user_id", covering="sum(duration_ms)", dimensions=["track:sorted"])


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    conf = {"spark.scheduler.minRegisteredResourcesRatio": "1", "spark.cores.max": "2"}
    with spark_session(
        tmp_path_factory.mktemp("spark"), master="local-cluster[2,1,512]", conf=conf
    ) as session:
        from pyspark import cloudpickle

        cloudpickle.register_pickle_by_value(sys.modules[__name__])  # executors cannot import this file
        yield session


@pytest.fixture
def store(minio):  # noqa: F811
    keys = dict(access_key=minio.access_key, secret_key=minio.secret_key)
    return needle.Store(s3=needle.Service(endpoint=minio.endpoint, region=minio.region, **keys))


def answers(root, store=None):
    """All that a reader can see."""
    with needle.open(root, store=store) as index:
        assert index.verify(deep=True)["ok"]
        stats = index.stats()
        return (
            index.lookup_many(USERS).to_pylist(),
            [index.covering(user) for user in USERS],
            index.lookup(5, dimension="track").to_pylist(),
            index.lookup_many([], dimension="track", range_start=90, range_end=200).to_pylist(),
            [stats[name] for name in ("num_keys", "num_entries", "num_files", "num_rows")],
        )


def test_incremental_builds_on_minio_equal_those_of_one_machine(spark, minio, store, tmp_path):  # noqa: F811
    bucket = minio.bucket()
    root, alone = f"s3://{bucket}/index", tmp_path / "alone"

    def add(*days):
        folder = tmp_path / f"from-{days[0]}"
        rows = [row for day in days for row in write_day(folder, day)]
        minio.upload(folder, bucket, "lake")
        return rows

    def build(**settings):
        lake = f"s3://{bucket}/lake"
        report = needle.spark.build_index(spark, lake, root, store=store, shares=3, ranges=2, **settings)
        needle.build_index(lake, alone, store=store, **settings)
        assert answers(root, store) == answers(alone, store)
        return report["changed"], report["files_scanned"], report["files_dropped"]

    rows = add(1, 2, 3, 4)
    assert build(**SETTINGS) == (True, 4, 0)
    assert answers(root, store)[0] == rows_of(rows, *USERS)
    assert build() == (False, 0, 0)
    for place in (root, alone):
        needle.forget(place, [USERS[0]], store=store)
    rows += add(5, 6)
    assert build() == (True, 2, 0)
    minio.client.delete_object(Bucket=bucket, Key="lake/06.parquet")
    assert build() == (True, 0, 1)

    keys = spark.createDataFrame([(user,) for user in (*USERS[:4], USERS[1], None, "nobody")], "who string")
    found = needle.spark.lookup(keys, root, on="who", tasks=2, store=store).toArrow().to_pylist()
    expected = [row for row in rows_of(rows, *USERS[1:4]) if row["timestamp"].day != 6]
    assert sorted(found, key=lambda row: (row["user_id"], row["timestamp"])) == sorted(
        expected, key=lambda row: (row["user_id"], row["timestamp"])
    )


def test_an_iceberg_table(spark, tmp_path):
    table, root = HandTable(tmp_path / "table"), tmp_path / "index"

    def build():
        report = needle.spark.build_index(
            spark, needle.IcebergTable(table.folder), root, key_column="k", shares=2, ranges=2
        )
        rows = needle.open(root).lookup_many(["a", "b"])
        return report["files_scanned"], report["as_of"]["snapshot_id"], sorted(row["v"] for row in rows)

    files = table.data("aab", [1, 2, 3]), table.data("ba", [4, 5])
    table.commit(*files)
    snapshot = table.commit(table.positions((files[0], [1])))
    assert build() == (2, snapshot, [1, 3, 4, 5])
    snapshot = table.commit(table.positions((files[1], [0])))
    assert build() == (0, snapshot, [1, 3, 5])
    snapshot = table.commit(table.data("b", [6]))
    assert build() == (1, snapshot, [1, 3, 5, 6])


def troubled(step, log, number):
    """Task 0 dies once its work is written; the others do theirs twice, as under speculation."""
    from pyspark import TaskContext

    task = TaskContext.get()
    Path(log, f"{task.stageId()}-{number}-{task.attemptNumber()}").write_text(str(os.getppid()))
    first = step(number)
    if number == 0 and task.attemptNumber() == 0:
        os._exit(1)
    return (first, step(number))[number % 2]


def test_retried_and_repeated_tasks_leave_no_trace(spark, tmp_path, monkeypatch):
    for day in range(1, 7):
        write_day(tmp_path / "lake", day)
    build = functools.partial(
        needle.spark.build_index, spark, tmp_path / "lake", shares=4, ranges=4, **SETTINGS
    )
    build(tmp_path / "calm")
    needle.build_index(tmp_path / "lake", tmp_path / "alone", **SETTINGS)

    log = tmp_path / "attempts"
    log.mkdir()
    run_tasks = needle.spark._run_tasks
    monkeypatch.setattr(
        needle.spark,
        "_run_tasks",
        lambda context, step, count: run_tasks(context, functools.partial(troubled, step, log), count),
    )
    build(tmp_path / "troubled")

    assert len(list(log.glob("*-0-1"))) == 2, "a scan and a merge were retried"
    assert len({path.read_text() for path in log.iterdir()}) >= 2, "both executors worked"
    assert answers(tmp_path / "troubled") == answers(tmp_path / "calm") == answers(tmp_path / "alone")
    calm, troubled_files = (
        [p for p in (tmp_path / name).rglob("*") if p.is_file()] for name in ("calm", "troubled")
    )
    assert len(calm) == len(troubled_files)


def test_a_failure_on_an_executor_keeps_its_code_and_the_index(spark, tmp_path):
    lake, root = tmp_path / "lake", tmp_path / "index"
    write_day(lake, 1)
    needle.build_index(lake, root, **SETTINGS)
    before = answers(root)
    write_day(lake, 2)
    write_day(lake, 3)
    with (lake / "03.parquet").open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 100)
    with pytest.raises(needle.CorruptError, match="03.parquet"):
        needle.spark.build_index(spark, lake, root, shares=2)
    assert answers(root) == before


def test_lookups_on_what_spark_wrote_give_sparks_rows(spark, tmp_path):
    lake, root = str(tmp_path / "lake"), tmp_path / "index"
    spark.range(0, 60_000, numPartitions=2).selectExpr(
        "CAST(id * 7919 % 5003 AS int) AS k",
        "CONCAT('u', id % 3) AS part",
        "id",
        "IF(id % 5 = 0, NULL, sha2(CAST(id AS string), 256)) AS text",
        "TIMESTAMP_MICROS(id * 99999999937 - 3000000000000000) AS timestamp",
        "CAST(TIMESTAMP_MICROS(id) AS timestamp_ntz) AS local",
        "DATE_FROM_UNIX_DATE(CAST(id % 20000 AS int)) AS date",
        "CAST(id / 7 AS decimal(9, 2)) AS small",
        "CAST(id * -1.1e19 AS decimal(38, 6)) AS large",
        "id % 2 = 0 AS flag",
        "CAST(id / 3 AS float) AS ratio",
        "CAST(id % 100 AS tinyint) AS tiny",
        "UNHEX(HEX(id)) AS raw",
        "ARRAY_REPEAT(NULLIF(id % 4, 2), CAST(id % 3 AS int)) AS list",
        "MAP('a', id, 'b', NULL) AS map",
        "IF(id % 7 = 0, NULL, NAMED_STRUCT('x', id, 'y', ARRAY(TIMESTAMP_MICROS(id)))) AS struct",
        "CONCAT('d', id % 2) AS day",
    ).write.partitionBy("day").parquet(lake)
    needle.spark.build_index(spark, lake, root, key_column=["k", "part"])

    table = spark.read.parquet(lake)
    keys = table.where("id % 997 = 0").select("k", "part")
    expected = table.join(keys, ["k", "part"], "semi")
    found = needle.spark.lookup(keys, root, on=["k", "part"])
    assert found.dtypes == expected.dtypes
    by_spark = expected.toArrow().sort_by("id").to_pylist()
    assert len(by_spark) > 200
    assert found.toArrow().sort_by("id").to_pylist() == by_spark
    direct = needle.open(root).lookup_many({(row["k"], row["part"]) for row in by_spark}).to_pylist()
    assert sorted(direct, key=lambda row: row["id"]) == by_spark


def test_types_that_spark_lacks_become_the_nearest(spark, tmp_path):
    columns = {
        "k": [float("nan")],
        "big": pa.array([[2**64 - 1]], pa.list_(pa.uint64())),
        "half": pa.array([1.5], pa.float16()),
        "id": pa.array([uuid.UUID(int=1).bytes], pa.uuid()),
        "time": pa.array([1], pa.time32("ms")),
        "fine": pa.array([1001], pa.timestamp("ns")),
        "none": pa.nulls(1),
    }
    pq.write_table(pa.table(columns), tmp_path / "data.parquet")
    needle.build_index(tmp_path / "data.parquet", tmp_path / "index", key_column="k")
    keys = spark.sql("SELECT DOUBLE('NaN') AS k")
    (row,) = needle.spark.lookup(keys, tmp_path / "index", on="k").collect()
    fine = dt.datetime(1970, 1, 1, 0, 0, 0, 1)
    assert tuple(row)[1:] == ([Decimal(2**64 - 1)], 1.5, uuid.UUID(int=1).bytes, "00:00:00.001", fine, None)
    with pytest.raises(needle.BadRequestError, match="1 part"):
        needle.spark.lookup(keys, tmp_path / "index", on=["k", "k"])


def test_a_streaming_sink_gives_the_rows_that_spark_reads(spark, tmp_path):
    out = tmp_path / "out"
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"k": ["x", "x"], "v": [1, 2], "month": [9, 10]}), tmp_path / "in/a.parquet")
    rows = spark.readStream.schema("k string, v long, month long").parquet(str(tmp_path / "in"))
    sink = rows.writeStream.partitionBy("month").option("checkpointLocation", str(tmp_path / "checkpoint"))
    sink.trigger(availableNow=True).start(str(out)).awaitTermination()
    pq.write_table(pa.table({"k": ["x"], "v": [3]}), out / "month=9/part-of-a-failed-task.parquet")
    needle.spark.build_index(spark, out, tmp_path / "idx", key_column="k")
    with needle.open(tmp_path / "idx") as index:
        found = sorted(index.lookup("x").to_pylist(), key=lambda row: row["v"])
    assert found == [row.asDict() for row in spark.read.parquet(str(out)).orderBy("v").collect()]
    assert [row["v"] for row in found] == [1, 2]
