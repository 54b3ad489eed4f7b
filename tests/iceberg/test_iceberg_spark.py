"""Lookups beside Spark's own answer, on tables that Spark and Iceberg's Java library write.

One Spark session, one REST server and one MinIO serve the whole file. The indexer gets no keys to MinIO but
those that the catalog hands out.
"""

import random
from collections import Counter

import pytest

import needle
from support.iceberg_java import delete_by_equality, iceberg_spark, java_table, rest_server
from support.minio import minio  # noqa: F401

pytestmark = [pytest.mark.services, pytest.mark.java]

KEYS = [f"k{n}" for n in range(8)]
GROUPS = ["a b/c", "x+y", None]
MERGE_ON_READ = ", ".join(f"'write.{verb}.mode'='merge-on-read'" for verb in ("delete", "update", "merge"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("iceberg")


@pytest.fixture(scope="module")
def rest_uri(folder, minio):  # noqa: F811
    with rest_server(folder, minio) as uri:
        yield uri


@pytest.fixture(scope="module")
def spark(folder, rest_uri):
    with iceberg_spark(folder, rest_uri) as session:
        session.sql("CREATE NAMESPACE rest.db.sales")
        yield session


@pytest.fixture
def follow_named(follow, folder, rest_uri, minio):  # noqa: F811
    """Gives a Follower for a table's name in Spark."""

    def make(name, **options):
        catalog, *levels, table = name.split(".")
        where = ["--namespace", ".".join(levels), "--table-name", table]
        if catalog == "disk":
            return follow(["--warehouse", folder / "disk", *where], **options)
        where += ["--catalog", "rest", "--rest-uri", rest_uri, "--rest-credential", "id:secret"]
        return follow(where, query_env=minio.env(), **options)

    return make


def assert_same_answer(spark, name, index, keys, note=""):
    theirs = spark.sql(f"SELECT * FROM {name}").toArrow()
    ours = index.table(keys)
    assert ours.column_names == theirs.column_names, note
    ours = ours.cast(theirs.schema)
    assert Counter(map(repr, ours.to_pylist())) == Counter(map(repr, theirs.to_pylist())), note
    return ours


class Series:
    """Table operations, each with random arguments."""

    def __init__(self, spark, name, version, rng):
        self.spark, self.name, self.version, self.rng = spark, name, version, rng
        self.key, self.extras, self.serial, self.specs = "k", [], 0, []
        granularity = f"'write.delete.granularity'='{rng.choice(['file', 'partition'])}'"
        self.sql(
            f"CREATE TABLE {name} (k string, v int, g string) USING iceberg "
            f"TBLPROPERTIES ({granularity}, {self.properties()})"
        )

    def properties(self):
        return f"'format-version'='{self.version}'" + (f", {MERGE_ON_READ}" if self.version > 1 else "")

    def sql(self, text):
        return self.spark.sql(text).collect()

    def call(self, procedure, arguments=""):
        catalog, table = self.name.split(".", 1)
        self.sql(f"CALL {catalog}.system.{procedure}(table => '{table}'{arguments})")

    def new_rows(self, keys):
        rows = []
        for key in keys:
            self.serial += 1
            group = self.rng.choice(GROUPS)
            values = [repr(key), self.serial, "NULL" if group is None else repr(group)]
            rows.append(", ".join(map(str, values + [self.rng.randrange(9) for _ in self.extras])))
        return f"VALUES ({'), ('.join(rows)})"

    def some_rows(self):
        return f"v % 5 = {self.rng.randrange(5)}"

    def insert(self):
        self.sql(f"INSERT INTO {self.name} {self.new_rows(self.rng.choices(KEYS, k=30))}")

    def delete(self):
        self.sql(f"DELETE FROM {self.name} WHERE {self.some_rows()}")

    def update(self):
        self.sql(f"UPDATE {self.name} SET {self.key} = '{self.rng.choice(KEYS)}' WHERE {self.some_rows()}")

    def merge(self):
        self.serial = max(self.serial - 5, 0)  # so that some match
        source = f"{self.new_rows(KEYS)} AS s({', '.join([self.key, 'v', 'g', *self.extras])})"
        self.sql(
            f"MERGE INTO {self.name} t USING (SELECT * FROM {source}) s ON t.v = s.v "
            "WHEN MATCHED AND s.v % 2 = 0 THEN DELETE "
            "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        )

    def equality(self):
        if self.version > 1:
            fields = [field.name() for field in java_table(self.spark, self.name).spec().fields()]
            partition = [self.rng.choice(GROUPS)] if fields == self.specs == ["g"] else None
            delete_by_equality(self.spark, self.name, self.key, self.rng.sample(KEYS, 2), partition)

    def partition(self):
        unused = [field for field in ("g", "bucket(2, v)") if field not in self.specs]
        if unused:
            self.specs.append(unused[0])
            self.sql(f"ALTER TABLE {self.name} ADD PARTITION FIELD {unused[0]}")
        else:
            self.sql(f"ALTER TABLE {self.name} DROP PARTITION FIELD {self.specs.pop(self.rng.randrange(2))}")
        self.insert()

    def evolve(self):
        self.sql(f"ALTER TABLE {self.name} RENAME COLUMN {self.key} TO {self.key}x")
        self.key += "x"
        self.sql(f"ALTER TABLE {self.name} ALTER COLUMN v TYPE bigint")
        if self.extras:
            self.sql(f"ALTER TABLE {self.name} DROP COLUMN e")
        self.extras = ["e"]
        self.sql(f"ALTER TABLE {self.name} ADD COLUMN e int")

    def compact(self):
        self.call("rewrite_data_files", ", options => map('rewrite-all', 'true')")

    def rewrite_deletes(self):
        if self.version == 2:
            self.call("rewrite_position_delete_files", ", options => map('rewrite-all', 'true')")

    def rewrite_manifests(self):
        self.call("rewrite_manifests")

    def jump(self):
        """To any snapshot: back, or forward again."""
        table = java_table(self.spark, self.name)
        ids = [snapshot.snapshotId() for snapshot in table.snapshots()]
        table.manageSnapshots().setCurrentSnapshot(self.rng.choice(ids[-3:-1] or ids)).commit()

    def expire(self):
        java_table(self.spark, self.name).expireSnapshots().expireOlderThan(2**62).commit()

    def upgrade(self):
        self.version = min(self.version + 1, 3)
        self.sql(f"ALTER TABLE {self.name} SET TBLPROPERTIES ({self.properties()})")


OPERATIONS = "delete update merge equality partition evolve compact jump expire".split()
MORE = "insert delete equality rewrite_deletes rewrite_manifests upgrade".split()


def run_series(spark, follow_named, catalog, version, seed, operations):
    name, rng = f"{catalog}.db.sales.series_{version}_{seed}", random.Random(seed)
    series, index = Series(spark, name, version, rng), follow_named(name)
    done = []
    for operation in ["insert", *rng.sample(operations, len(operations))]:
        getattr(series, operation)()
        done.append(operation)
        index.key = series.key
        snapshot = index.sync("--covering")["as_of"]["snapshot_id"]
        assert snapshot == java_table(spark, name).currentSnapshot().snapshotId()
        rows = assert_same_answer(spark, name, index, KEYS, done)
        counted = index.reply("k0", "--covering-only")["covering_values"]
        assert sum(each["value_count"] for each in counted) == rows[series.key].to_pylist().count("k0"), done


@pytest.mark.parametrize(("catalog", "version", "seed"), [("disk", 2, 1), ("rest", 3, 2)])
def test_a_random_series(spark, follow_named, catalog, version, seed):
    run_series(spark, follow_named, catalog, version, seed, OPERATIONS)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(10, 16))
def test_a_long_random_series(spark, follow_named, seed):
    catalog, version = ["disk", "rest"][seed % 2], seed % 3 + 1
    run_series(spark, follow_named, catalog, version, seed, 2 * (OPERATIONS + MORE))


def test_every_type_as_a_column_and_as_a_partition(spark, follow_named):
    name = "disk.db.types"
    scalars = {
        "flag": "true",
        "tiny": "-3Y",
        "big": "9223372036854775807L",
        "ratio": "0.1F",
        "wide": "CAST('NaN' AS double)",
        "`prix_à`": "-1.50BD",
        "twin": "2.25BD",
        "huge": "CAST('-12345678901234567890.123456789' AS decimal(38,9))",
        "day": "DATE '1969-12-31'",
        "instant": "TIMESTAMP '2024-02-29 01:02:03.456789'",
        "wall": "TIMESTAMP_NTZ '1900-01-01 00:00:00.000001'",
        "raw": "X'00ff'",
    }
    nested = {"s": "named_struct('a', array(1, NULL), 'm', map('x', named_struct('y', 2.5D)))"}
    columns = ", ".join(
        f"IF(id < 4, {value}, NULL) AS {column}" for column, value in (scalars | nested).items()
    )
    spark.sql(
        f"CREATE TABLE {name} USING iceberg PARTITIONED BY ({', '.join(scalars)}) "
        f"TBLPROPERTIES ({MERGE_ON_READ}, "
        "'write.delete.granularity'='partition', 'write.metadata.compression-codec'='gzip') "
        f"AS SELECT id % 3 AS k, id, {columns} FROM range(0, 8, 1, 1)"
    )
    spark.sql(f"DELETE FROM {name} WHERE id IN (1, 6)")
    index = follow_named(name)
    index.sync()
    assert len(assert_same_answer(spark, name, index, "012")) == 6


def test_a_migrated_hive_table_with_a_branch(spark, follow_named, folder):
    name, source = "disk.db.migrated", folder / "hive"
    rows = "SELECT id % 3 AS k, TIMESTAMP '2024-01-01 00:00:00.123456' AS at, array(id) AS l, id % 2 AS p"
    spark.sql(f"{rows} FROM range(0, 9, 1, 1)").write.partitionBy("p").parquet(str(source))  # with INT96
    spark.sql(
        f"CREATE TABLE {name} (k long, at timestamp, l array<long>, p int) USING iceberg "
        f"PARTITIONED BY (p) TBLPROPERTIES ({MERGE_ON_READ})"
    )
    spark.sql(f"CALL disk.system.add_files('db.migrated', '`parquet`.`{source}`')").collect()
    spark.sql(f"ALTER TABLE {name} RENAME COLUMN at TO seen")
    spark.sql(f"ALTER TABLE {name} CREATE BRANCH audit")
    spark.sql(f"DELETE FROM {name}.branch_audit WHERE k = 1")
    index = follow_named(name)
    index.sync()
    assert len(assert_same_answer(spark, name, index, "012")) == 9
    assert index.sync("--branch", "audit")["files_scanned"] == 0
    assert len(assert_same_answer(spark, f"{name}.branch_audit", index, "012")) == 6


def test_a_missing_table_avro_files_and_a_replaced_table(spark, follow_named):
    name = "rest.db.sales.replaced"
    index = follow_named(name, key="id")
    assert "no such table" in index.refuses()
    spark.sql(f"CREATE TABLE {name} (id long) USING iceberg TBLPROPERTIES ('write.format.default'='avro')")
    index.sync()
    spark.sql(f"INSERT INTO {name} VALUES (1)")
    assert "AVRO data files are not supported" in index.refuses()
    spark.sql(f"DROP TABLE {name}")
    spark.sql(f"CREATE TABLE {name} (id long) USING iceberg")
    assert "table-uuid" in index.refuses()


def test_the_spark_builder_with_only_the_catalogs_credentials(spark, follow_named, rest_uri):
    name = "rest.db.sales.built_by_spark"
    series, index = Series(spark, name, 3, random.Random(3)), follow_named(name)
    table = needle.IcebergTable(rest_uri=rest_uri, namespace="db.sales", name="built_by_spark")
    settings = dict(key_column="k", covering=True, shares=2, ranges=2, store=needle.IcebergStore(table))
    for operations in (["insert", "partition", "delete"], ["equality", "evolve", "update"]):
        for operation in operations:
            getattr(series, operation)()
        needle.spark.build_index(spark, table, index.root, **settings)
        assert_same_answer(spark, name, index, KEYS, operations)
        assert not index.sync()["changed"]


def test_variants_shredded_and_not(spark, follow_named):
    name = "disk.db.variants"
    columns = "k string, v variant, s struct<v: variant>"
    spark.sql(f"CREATE TABLE {name} ({columns}) USING iceberg TBLPROPERTIES ('format-version'='3')")
    documents = ['{"l":[1,null],"n":1}', '{"n":"two"}', '{"n":3.5}']
    for document, shredded in zip(documents, ["true", "true", "false"], strict=True):
        spark.sql(f"ALTER TABLE {name} SET TBLPROPERTIES ('write.parquet.shred-variants'='{shredded}')")
        value = f"parse_json('{document}')"
        spark.sql(f"INSERT INTO {name} VALUES ('a', {value}, named_struct('v', {value})), ('b', NULL, NULL)")
    index = follow_named(name)
    index.sync()
    assert sorted((row["v"], row["s"]["v"]) for row in index.rows(["a"])) == [
        (text, text) for text in documents
    ]
    assert index.rows(["b"]) == [{"k": "b", "v": None, "s": None}] * 3
