"""Lookups beside Spark's own answer, on tables that Spark and the package deltalake write.

One Spark session serves the whole file. With --long, each kind of table gets a longer random series.
"""

import datetime
import decimal
import json
import random

import pyarrow as pa
import pytest

from support.delta import TableFollower, delta_spark, row_counts

pytestmark = [pytest.mark.services, pytest.mark.java]

KEYS = [f"k{n}" for n in range(6)]
GROUPS = ["a b/c", "x+y%3A", None]
LONG_STEPS = 25
KINDS = {
    "vectors": {
        "enableDeletionVectors": "true",
        "columnMapping.mode": "id",
        "checkpointPolicy": "v2",
        "enableInCommitTimestamps": "true",
    },
    "by-name": {"enableDeletionVectors": "true", "columnMapping.mode": "name", "enableRowTracking": "true"},
    "rewriting": {"enableChangeDataFeed": "true"},
}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with delta_spark(tmp_path_factory.mktemp("delta")) as session:
        yield session


def assert_same_answer(spark, folder, index, note=""):
    theirs, ours = spark.read.format("delta").load(str(folder)).toArrow(), index.table(KEYS)
    assert ours.column_names == theirs.column_names, note
    assert row_counts(ours) == row_counts(theirs), note


class Series:
    """Random changes to one table. Its columns are k, the partition column g, v, and later others."""

    def __init__(self, folder, seed):
        self.folder, self.rng, self.made = folder, random.Random(seed), 0

    def rows(self, count=12):
        self.made += count
        values = range(self.made - count, self.made)
        return [{"k": self.rng.choice(KEYS), "g": self.rng.choice(GROUPS), "v": v} for v in values]

    def condition(self):
        return f"v % 4 = {self.rng.randrange(4)}"

    def check(self, spark, index, steps):
        for number, step in enumerate(steps):
            getattr(self, step)()
            as_of = index.sync()["as_of"]
            assert as_of["version"] == self.version()
            assert_same_answer(spark, self.folder, index, f"after {steps[: number + 1]}")
        fresh = TableFollower(index.cli, index.root.with_name("fresh"), self.folder)
        fresh.sync()
        assert_same_answer(spark, self.folder, fresh, "a new index")

    def version(self):
        return max(int(entry.name[:20]) for entry in (self.folder / "_delta_log").glob("0*.json"))


class SparkSeries(Series):
    STEPS = "append delete update restore add_column merge widen rename optimize drop_column vacuum".split()

    def __init__(self, spark, folder, seed, properties):
        super().__init__(folder, seed)
        self.sql, self.name = spark.sql, f"delta.`{folder}`"
        self.mapped, self.oldest = "columnMapping.mode" in properties, 0
        self.columns = lambda: spark.read.format("delta").load(str(folder)).columns
        settings = {"checkpointInterval": "4", "enableTypeWidening": "true", **properties}
        pairs = ", ".join(f"'delta.{name}'='{value}'" for name, value in settings.items())
        self.definition = f"USING delta PARTITIONED BY (g) TBLPROPERTIES ({pairs})"
        self.sql(f"CREATE TABLE {self.name} (k STRING, g STRING, v INT) {self.definition}")

    def source(self):
        rows = ", ".join(str(tuple(row.values())).replace("None", "NULL") for row in self.rows())
        others = "".join(f", named_struct('n', v) AS {name}" for name in self.columns()[3:])
        return f"SELECT /*+ COALESCE(1) */ *{others} FROM VALUES {rows} AS t(k, g, v)"

    def append(self):
        self.sql(f"INSERT INTO {self.name} {self.source()}")

    def delete(self):
        self.sql(f"DELETE FROM {self.name} WHERE {self.condition()}")

    def update(self):
        self.sql(f"UPDATE {self.name} SET k = '{self.rng.choice(KEYS)}' WHERE {self.condition()}")

    def merge(self):
        self.sql(
            f"MERGE INTO {self.name} t USING ({self.source()}) s ON t.v = s.v - 12 AND s.v % 2 = 0 "
            "WHEN MATCHED THEN UPDATE SET t.k = s.k WHEN NOT MATCHED THEN INSERT *"
        )

    def restore(self):
        self.sql(f"RESTORE TABLE {self.name} TO VERSION AS OF {max(self.oldest, self.version() - 1)}")

    def alter(self, change):
        self.sql(f"ALTER TABLE {self.name} {change}")

    def add_column(self):
        self.alter(f"ADD COLUMN c{self.version()} STRUCT<n: BIGINT>")

    def widen(self):
        self.alter("ALTER COLUMN v TYPE BIGINT")

    def rename(self):
        if self.mapped and self.columns()[3:]:
            self.alter(f"RENAME COLUMN {self.columns()[3]} TO c{self.version()}")

    def drop_column(self):
        if self.mapped and self.columns()[3:]:
            self.alter(f"DROP COLUMN {self.columns()[3]}")

    def optimize(self):
        self.sql(f"OPTIMIZE {self.name}")

    def vacuum(self):
        self.sql(f"VACUUM {self.name} RETAIN 0 HOURS")
        self.oldest = self.version()

    def replace(self):
        self.sql(f"REPLACE TABLE {self.name} {self.definition} AS {self.source()}")
        self.oldest = self.version()


class RustSeries(Series):
    STEPS = "append delete add_column update merge restore optimize checkpoint vacuum overwrite".split()

    def __init__(self, folder, seed):
        import deltalake

        super().__init__(folder, seed)
        self.library, self.oldest = deltalake, 0
        self.schema = pa.schema({"k": pa.string(), "g": pa.string(), "v": pa.int64()})
        deltalake.write_deltalake(folder, self.source(), partition_by=["g"])

    def table(self):
        return self.library.DeltaTable(self.folder)

    def source(self):
        return pa.Table.from_pylist(self.rows(), self.schema)

    def append(self):
        self.library.write_deltalake(self.folder, self.source(), mode="append", schema_mode="merge")

    def delete(self):
        self.table().delete(self.condition())

    def update(self):
        self.table().update({"k": f"'{self.rng.choice(KEYS)}'"}, predicate=self.condition())

    def merge(self):
        merger = self.table().merge(self.source(), "t.v = s.v - 12 AND s.v % 2 = 0", "s", "t")
        merger.when_matched_update({"k": "s.k"}).when_not_matched_insert(
            {c: f"s.{c}" for c in "kgv"}
        ).execute()

    def add_column(self):
        rows = self.source()
        rows = rows.append_column(f"c{self.version()}", pa.array([[v] for v in rows["v"].to_pylist()]))
        self.library.write_deltalake(self.folder, rows, mode="append", schema_mode="merge")

    def restore(self):
        if self.version() > self.oldest:
            self.table().restore(self.version() - 1)

    def optimize(self):
        self.table().optimize.compact()

    def checkpoint(self):
        self.table().create_checkpoint()

    def vacuum(self):
        self.table().vacuum(0, dry_run=False, enforce_retention_duration=False)
        self.oldest = self.version()

    def overwrite(self):
        self.library.write_deltalake(self.folder, self.source(), mode="overwrite", schema_mode="overwrite")


def test_each_change_by_spark(cli, spark, tmp_path):
    series = SparkSeries(spark, tmp_path / "t", 1, KINDS["vectors"])
    series.check(spark, TableFollower(cli, tmp_path / "index", series), [*series.STEPS, "replace"])


def test_each_change_by_deltalake(cli, spark, tmp_path):
    series = RustSeries(tmp_path / "t", 1)
    series.check(spark, TableFollower(cli, tmp_path / "index", series), series.STEPS)


@pytest.mark.long
@pytest.mark.parametrize("kind", [*KINDS, "deltalake"])
def test_a_random_series(cli, spark, tmp_path, kind):
    folder = tmp_path / "t"
    series = SparkSeries(spark, folder, kind, KINDS[kind]) if kind in KINDS else RustSeries(folder, kind)
    steps = ["append", *series.rng.choices(series.STEPS + series.STEPS[:4], k=LONG_STEPS)]
    series.check(spark, TableFollower(cli, tmp_path / "index", series), steps)


def test_types_that_widen_and_variants_through_the_spark_builder(cli, spark, tmp_path):
    import needle.spark

    name = f"delta.`{tmp_path / 't'}`"
    widened = {"b": "DECIMAL(12,2)", "i": "DOUBLE", "f": "DOUBLE", "d": "TIMESTAMP_NTZ", "n": "DECIMAL(22,4)"}
    spark.sql(
        f"CREATE TABLE {name} USING delta PARTITIONED BY (p, t) "
        "TBLPROPERTIES ('delta.enableTypeWidening'='true', "
        "'delta.feature.timestampNtz'='supported', 'delta.enableVariantShredding'='true', "
        "'delta.enableDeletionVectors'='true') AS SELECT /*+ COALESCE(1) */ 'k' || id AS k, 1Y AS b, 2 AS i, "
        "0.5F AS f, DATE'2024-01-31' AS d, 1.25 AS n, parse_json('{\"a\":[1,\"x\"]}') AS j, X'6869' AS p, "
        "TIMESTAMP'2024-01-31 12:00:00.5' AS t FROM range(2)"
    )
    spark.sql(
        f"ALTER TABLE {name} ALTER COLUMN " + ", ".join(f"{c} TYPE {kind}" for c, kind in widened.items())
    )
    spark.sql(f"DELETE FROM {name} WHERE k = 'k0'")
    index = TableFollower(cli, tmp_path / "index", tmp_path / "t")
    needle.spark.build_index(spark, tmp_path / "t", index.root, key_column="k")
    (row,) = index.rows(KEYS)
    assert json.loads(row.pop("j")) == {"a": [1, "x"]}
    assert [row] == spark.sql(f"SELECT * EXCEPT (j) FROM {name}").toArrow().to_pylist()
    assert (row["b"], row["d"]) == (decimal.Decimal("1.00"), datetime.datetime(2024, 1, 31))
    assert not index.sync()["changed"]


def test_a_streaming_sinks_folder(cli, spark, tmp_path):
    spark.sql("SELECT 'k1' AS k, 1 AS v, 'a b' AS g").write.parquet(str(tmp_path / "in"))
    stream = spark.readStream.schema("k STRING, v INT, g STRING").parquet(str(tmp_path / "in"))
    writer = stream.writeStream.partitionBy("g").option("checkpointLocation", str(tmp_path / "offsets"))
    writer.trigger(availableNow=True).start(str(tmp_path / "out")).awaitTermination()
    (committed,) = (tmp_path / "out").glob("*/*.parquet")
    committed.with_name("part-failed.parquet").write_bytes(committed.read_bytes())
    index = TableFollower(cli, tmp_path / "index", tmp_path / "out")
    index.sync()
    assert index.rows(KEYS) == spark.read.parquet(str(tmp_path / "out")).toArrow().to_pylist() != []
