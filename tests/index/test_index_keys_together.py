"""Digests, derived keys, dimensions and included columns together, on tables and on real services."""

import functools
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import needle
from support import delta, iceberg_by_hand
from support.minio import minio  # noqa: F401
from support.people import COLUMNS, DEFINITIONS, check_dimensions, people
from support.postgres import postgres  # noqa: F401
from support.spark import spark  # noqa: F401

ROWS = 1200


def request_ids(seed):
    rng = random.Random(seed)
    return [rng.randbytes(16).hex() for _ in range(ROWS)]


class Delta:
    def __init__(self, folder):
        self.table = delta.HandTable(folder)
        self.build = functools.partial(needle.build_index, folder)

    def append(self, keys, values):
        action = self.table.write({"k": keys, "v": values})
        self.table.commit(action)
        return action

    def delete(self, action, rows):
        self.table.commit(delta.removal(action), self.table.masked(action, rows))


class Iceberg:
    def __init__(self, folder):
        self.table = iceberg_by_hand.HandTable(folder)
        self.build = functools.partial(needle.index_iceberg, self.table.folder)

    def append(self, keys, values):
        file = self.table.data(keys, values)
        self.table.commit(file)
        return file

    def delete(self, file, rows):
        self.table.commit(self.table.positions((file, rows)))


@pytest.mark.parametrize("kind", [Delta, Iceberg])
@pytest.mark.parametrize("key", ["k", "lower(k) AS id"])
def test_a_table_of_unique_keys(tmp_path, kind, key):
    table, root, ids = kind(tmp_path / "table"), tmp_path / "idx", request_ids(1)
    again = ids[:6] + request_ids(2)[6:]
    rows = dict(enumerate(ids + again))

    def check(digests=True):
        with needle.open(root) as index:
            assert index.stats()["key_digests"] == digests
            for asked in ids[:8] * 2:
                wanted = {v for v, k in rows.items() if k == asked}
                look_up = functools.partial(index.lookup, asked, ["v"])
                assert {row["v"] for row in look_up().to_pylist()} == wanted
                assert len(look_up(where=f"v >= {ROWS}")) == sum(v >= ROWS for v in wanted)
                assert sum(file["value_count"] for file in index.covering(asked)) == len(wanted)
                first = look_up(limit=1, report=True)
                rest = look_up(after=first.report["next"]).to_pylist() if first.report["next"] else []
                assert sorted(row["v"] for row in first.to_pylist() + rest) == sorted(wanted)
            found = index.lookup(1, ["v"], dimension="rest").to_pylist()
            assert sorted(row["v"] for row in found) == [v for v in rows if v % 3 == 1]

    files = [table.append(ids, list(range(ROWS)))]
    table.build(root, key_column=key)
    files.append(table.append(again, list(range(ROWS, 2 * ROWS))))
    table.build(root, dimensions=["v % 3 AS rest"])
    check()
    table.delete(files[0], [0, 1])
    table.delete(files[1], [1, 2])
    table.build(root)
    needle.forget(root, [ids[4]])
    for gone in (0, 1, ROWS + 1, ROWS + 2, 4, ROWS + 4):
        del rows[gone]
    check()
    needle.compact(root)
    check()
    table.build(root, include=["v"])
    check(digests=False)
    needle.compact(root)
    check(digests=False)


def test_the_daemon_confirms_digests(tmp_path, serve):
    ids = request_ids(3)
    pq.write_table(pa.table({"k": ids, "v": range(ROWS)}), tmp_path / "a.parquet")
    assert needle.build_index(tmp_path / "a.parquet", tmp_path / "idx", key_column="k")["key_digests"]
    daemon = serve("--index", tmp_path / "idx")
    for _ in range(2):
        reply = daemon.get("/v1/query", key=ids[5], columns="v").json()
        assert (reply["rows"], reply["covering_values"][0]["value_count"]) == ([{"v": 5}], 1)


@pytest.mark.services
@pytest.mark.java
def test_spark_builds_them_on_a_store(spark, minio, tmp_path):  # noqa: F811
    keys = {"access_key": minio.access_key, "secret_key": minio.secret_key}
    store = needle.Store(s3=needle.Service(endpoint=minio.endpoint, region=minio.region, **keys))
    (tmp_path / "lake").mkdir()
    parts = [people(n, n * ROWS, ROWS).append_column("id", pa.array(request_ids(n))) for n in range(2)]
    for n, part in enumerate(parts):
        pq.write_table(part, tmp_path / f"lake/{n}.parquet")
    table, bucket = pa.concat_tables(parts), minio.bucket()
    lake, root = minio.upload(tmp_path / "lake", bucket, "lake"), f"s3://{bucket}/idx"
    build = functools.partial(needle.spark.build_index, spark, lake, root, store=store, shares=2, ranges=2)
    asked = table.select(["id", "n", "tags"]).to_pylist()[::97]

    for settings in (
        {"key_column": "lower(id)"},
        {"dimensions": DEFINITIONS, "include": ["id", "n", "tags"]},
    ):
        build(**settings)
        with needle.open(root, store=store) as index:
            assert index.stats()["key_digests"] == ("include" not in settings)
            found = index.lookup_many([row["id"] for row in asked], ["id", "n", "tags"], report=True)
            assert found.to_pylist() == asked
            assert (found.report["totals"]["files_touched"] == 0) == ("include" in settings)
            if "dimensions" in settings:
                check_dimensions(index.lookup_many, table)


@pytest.mark.services
def test_dimensions_of_a_table_in_postgres_and_on_a_store(postgres, minio, monkeypatch):  # noqa: F811
    for name, value in minio.env().items():
        monkeypatch.setenv(name, value)
    location = postgres.database()
    needle.init_lake(location, f"s3://{minio.bucket()}/data")
    old, new = people(1, 0, 100), people(2, 100, 100)
    with needle.open_lake(location) as lake:
        lake.create_table("t", COLUMNS, packing_key="org", tenant_scoped=True, dimensions=DEFINITIONS[:2])
        lake.ingest("t", old)
        lake.alter_table("t", add_dimensions=DEFINITIONS[2:])
        lake.ingest("t", new)
        look_up = functools.partial(lake.lookup_many, table="t", scope=needle.Scope(namespace=2))
        for _ in range(2):
            check_dimensions(look_up, pa.concat_tables([old, new]), "org = 2")
            lake.compact("t")
